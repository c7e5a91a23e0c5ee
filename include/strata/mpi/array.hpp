// mpi::array: an array of which each rank holds one subdomain, with a halo around it.
#pragma once

#include "../ranks/exchange.hpp"
#include "../reduce/named.hpp"
#include "collective.hpp"

namespace strata::inline STRATA_ABI {
namespace mpi {

struct options {
  detail::extent_list halo{};      ///< One width for all axes, or one for each.
  detail::extent_list periodic{};  ///< Likewise.
  detail::extent_list grid{};      ///< The ranks along each axis; Strata chooses where it is 0.
};

/// A box of cells in a rank's subdomain, with the members `coords<N> offset` and `shape<N> shape`.
template <int N>
using part = detail::index_box<N>;

using strata::pending_exchange;

}  // namespace mpi

namespace detail {

/// All that a rank holds of an mpi::array. A pending exchange shares it, so that the array may be
/// moved or destroyed meanwhile.
template <class T, int N, class Space>
struct subdomain_state : non_copyable {
  subdomain_state(const collective& all, const decomposition<N>& whole)
      : partition(whole),
        bounds(partition.subdomain_of(all.rank)),
        cells(with_halo(bounds.shape)),
        exchange(all,
                 ghost_plan<N>(partition, all.rank, partition.halo, {{sizeof(T), cells.strides()}}),
                 default_executor<Space>::on_gpu),
        grid(new grid_in_use{{partition.extents.begin(), partition.extents.end()},
                             {partition.grid.begin(), partition.grid.end()}}) {}
  ~subdomain_state() {
    if (comm != MPI_COMM_NULL && !stamp.is_inherited() && mpi_is_running()) MPI_Comm_free(&comm);
  }

  shape<N> with_halo(shape<N> extents) const {
    for (int k = 0; k != N; ++k) extents[k] += 2 * partition.halo[k];
    return extents;
  }

  /// The cells of the subdomain, without the halo.
  view<T, N, Space> own_cells() {
    index_box<N> own{{}, bounds.shape};
    std::ranges::copy(partition.halo, own.offset.values);
    return cropped(cells.view(), own);
  }

  const decomposition<N> partition;
  const index_box<N> bounds;
  array<T, N, Space> cells;
  ghost_exchange exchange;
  MPI_Comm comm = MPI_COMM_NULL;
  const std::shared_ptr<const grid_in_use> grid;
  index_t number = 0;  // among the arrays of its rank_group, from 1
  process_stamp stamp;
};

/// Lets the collective functions reach an array's subdomain_state.
struct array_access {
  template <class Array>
  static auto& of(const Array& a) {
    return a.state();
  }
};

/// The arguments of an array's constructor as text, for the ranks to compare.
template <class T, int N>
std::string describe_array(const shape<N>& extents, const mpi::options& given) {
  return message("shape ", extents, " of ").c_str() + type_name<T>() +
         message(" with .halo ", given.halo.text(), ", .periodic ", given.periodic.text(),
                 " and .grid ", given.grid.text())
             .c_str();
}

/// The grid of the oldest existing array of this shape, or zeros if there is none. Rank 0 answers
/// for all, since the ranks may have destroyed different arrays. Collective.
template <int N>
shape<N> grid_of_earlier_array(const mpi_collective& all, rank_group& group,
                               const shape<N>& extents) {
  shape<N> grid;
  std::erase_if(group.grids, [](const auto& g) { return g.expired(); });
  for (const auto& candidate : group.grids) {
    const auto earlier = candidate.lock();
    if (!earlier || !std::ranges::equal(earlier->extents, extents.values)) continue;
    std::ranges::copy(earlier->grid, grid.values);
    break;
  }
  all.check(MPI_Bcast(grid.values, sizeof grid.values, MPI_BYTE, 0, all.comm));
  return grid;
}

/// A collective call on an array. It throws error on all ranks unless all make that call, on that
/// array.
struct call_on_array : mpi_collective {
  template <class Array>
  call_on_array(const char* name, const Array& u) : mpi_collective(name, u.communicator()) {
    mpi_collective::expect_same_call(" on array number " +
                                     std::to_string(array_access::of(u).number));
  }
};

}  // namespace detail

namespace mpi {

/// An array that is divided into one subdomain for each rank of a Cartesian communicator. It starts
/// as zeros, and can be moved but not copied.
template <class T, int N, class Space = host>
class array {
  static_assert(N >= 1, "A distributed array needs at least one axis.");
  using cells = view<T, N, Space>;
  using const_cells = view<const T, N, Space>;

 public:
  using value_type = T;
  using space = Space;

  /// Collective. Throws shape_error or memory_error, on all ranks or none.
  array(MPI_Comm comm, const strata::shape<N>& extents, const options& given = {}) {
    const detail::mpi_collective all("mpi::array", comm);
    all.expect_same_call("");
    detail::rank_group& group = all.group();
    all.expect_same<shape_error>(detail::describe_array<T>(extents, given));
    const strata::shape<N> earlier = detail::grid_of_earlier_array(all, group, extents);
    all.all_or_none([&] {
      own_ = std::make_shared<detail::subdomain_state<T, N, Space>>(
          all, detail::decomposition<N>(all.call, extents, {given.halo, given.periodic, given.grid},
                                        all.size, earlier));
    });
    int counts[N];
    int wraps[N];
    for (int k = 0; k != N; ++k) {
      counts[k] = static_cast<int>(own_->partition.grid[k]);
      wraps[k] = own_->partition.periodic[k] != 0 ? 1 : 0;
    }
    all.check(MPI_Cart_create(comm, N, counts, wraps, 0, &own_->comm));
    group.attach_to(all.call, own_->comm);
    own_->number = ++group.arrays_made;
    group.grids.push_back(own_->grid);
  }

  /// Leaves `other` fit only to be assigned to or destroyed.
  array(array&&) noexcept = default;
  array& operator=(array&&) & noexcept = default;
  array(const array&) = delete;
  array& operator=(const array&) = delete;
  ~array() = default;

  /// The shape of the whole array.
  strata::shape<N> shape() const { return state().partition.extents; }
  strata::shape<N> halo() const { return state().partition.halo; }
  /// The ranks along each axis.
  strata::shape<N> grid() const { return state().partition.grid; }
  /// Where this rank's subdomain starts in the whole array.
  coords<N> offset() const { return state().bounds.offset; }
  /// The Cartesian communicator, whose ranks are those of the constructor's. Strata uses tags 0 and
  /// 1.
  MPI_Comm communicator() const { return state().comm; }

  /// This array, as an operand that `evolve` only reads.
  const array& as_const() const& { return *this; }

  // Views of this rank's subdomain or of a part of it: `local` without the halo around it, and
  // `padded` with. They throw index_error for a part that is not in the subdomain. A view that
  // reaches into the halo first completes any pending exchange.

  cells local() & { return select(whole(), false); }
  cells padded() & { return select(whole(), true); }
  cells local(const part<N>& p) & { return select(p, false); }
  cells padded(const part<N>& p) & { return select(p, true); }
  const_cells local() const& { return select(whole(), false); }
  const_cells padded() const& { return select(whole(), true); }
  const_cells local(const part<N>& p) const& { return select(p, false); }
  const_cells padded(const part<N>& p) const& { return select(p, true); }
  template <class... Part>
  void local(const Part&...) const&& {
    detail::refuse_view_of_temporary<T>();
  }
  template <class... Part>
  void padded(const Part&...) const&& {
    detail::refuse_view_of_temporary<T>();
  }

  /// The cells of the subdomain whose stencils do not reach the halo.
  part<N> interior() const {
    part<N> p = whole();
    for (int k = 0; k != N; ++k) {
      p.offset[k] = halo()[k];
      p.shape[k] = detail::greater<index_t>(p.shape[k] - 2 * halo()[k], 0);
    }
    return p;
  }
  /// All other cells of the subdomain, in at most two parts for each axis.
  std::vector<part<N>> border() const {
    std::vector<part<N>> parts = detail::boxes_around(interior(), whole());
    std::erase_if(parts, [](const part<N>& p) { return detail::cells_in(p.shape) == 0; });
    return parts;
  }

  /// Fills the halo from the neighbours, corners included, after the executor's earlier work. The
  /// halo beyond an edge that is not periodic keeps its values. Collective.
  template <detail::executor Executor = detail::default_executor<Space>, class = detail::this_build>
  void exchange(const Executor& on = {}) {
    begin_exchange(on).wait();
  }

  /// Sends the edges as they are now. The halo is filled by `wait`, or by asking for a view of it.
  template <detail::executor Executor = detail::default_executor<Space>, class = detail::this_build>
  [[nodiscard]] pending_exchange begin_exchange(const Executor& on = {}) {
    const detail::mpi_collective all("mpi::array::exchange", communicator());
    if (own_->exchange.is_pending())
      detail::fail<error>(all.call, ": the last exchange has not been waited for");
    detail::move_addresses arrays{};
    arrays.of[detail::ghosted_array<N>::points_address(0)] =
        reinterpret_cast<char*>(own_->own_cells().data());
    return own_->exchange.template start<Space>(all, on, arrays, [kept = own_] {});
  }

 private:
  friend struct detail::array_access;

  detail::subdomain_state<T, N, Space>& state() const {
    if (!own_) detail::fail<error>("mpi::array: it was moved from");
    return *own_;
  }
  part<N> whole() const { return {{}, state().bounds.shape}; }

  cells select(part<N> p, bool with_halo) const {
    auto& subdomain = state();
    coords<N> origin;
    bool is_interior = true;
    for (int k = 0; k != N; ++k) {
      if (p.offset[k] < 0 || p.shape[k] < 0 ||
          p.shape[k] > subdomain.bounds.shape[k] - p.offset[k]) {
        detail::fail<index_error>("mpi::array: a part of shape ", p.shape, " at ", p.offset,
                                  " is not in the subdomain of shape ", subdomain.bounds.shape);
      }
      origin[k] = with_halo ? 0 : -subdomain.partition.halo[k];
      is_interior =
          is_interior && p.offset[k] >= subdomain.partition.halo[k] &&
          p.offset[k] + p.shape[k] + subdomain.partition.halo[k] <= subdomain.bounds.shape[k];
    }
    if (with_halo && !is_interior && detail::cells_in(p.shape) > 0) subdomain.exchange.complete();
    if (with_halo) p.shape = subdomain.with_halo(p.shape);
    return detail::cropped(own_->cells.view(), p, origin);
  }

  std::shared_ptr<detail::subdomain_state<T, N, Space>> own_;
};

}  // namespace mpi
}  // namespace strata::inline STRATA_ABI
