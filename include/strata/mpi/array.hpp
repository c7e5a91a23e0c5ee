// mpi::array: an array of which each rank holds one subdomain, with a halo around it.
#pragma once

#include "exchange.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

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
  const auto list = [](const extent_list& l) {
    return tuple_text{l.extents.data(), static_cast<int>(l.extents.size())};
  };
  return message("shape ", extents, " of ").c_str() + type_name<T>() +
         message(" with .halo ", list(given.halo), ", .periodic ", list(given.periodic),
                 " and .grid ", list(given.grid))
             .c_str();
}

/// The grid of the oldest existing array of this shape, or zeros if there is none. Rank 0 answers
/// for all, since the ranks may have destroyed different arrays. Collective.
template <int N>
shape<N> grid_of_earlier_array(const collective& all, rank_group& group, const shape<N>& extents) {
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

/// Starts a collective call on an array. Throws error on all ranks unless all make that call, on
/// that array.
template <class Array>
collective begin_collective(const char* call, const Array& u, const std::string& details = "") {
  const collective all(call, u.communicator());
  all.expect_same_call(" on array number " + std::to_string(array_access::of(u).number) + details);
  return all;
}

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
    const detail::collective all("mpi::array", comm);
    detail::rank_group& group = all.expect_same_call();
    all.expect_same<shape_error>(detail::describe_array<T>(extents, given));
    const strata::shape<N> earlier = detail::grid_of_earlier_array(all, group, extents);
    all.all_or_none([&] {
      own_ = std::make_shared<detail::subdomain_state<T, N, Space>>(
          detail::decomposition<N>(all.call, extents, given, all.size, earlier), all.rank);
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
    const part<N> inner = interior();
    std::vector<part<N>> parts;
    part<N> rest = whole();
    for (int k = 0; k != N; ++k) {
      parts.push_back(rest);
      parts.back().shape[k] = inner.offset[k];
      parts.push_back(rest);
      parts.back().offset[k] = inner.offset[k] + inner.shape[k];
      parts.back().shape[k] -= parts.back().offset[k];
      rest.offset[k] = inner.offset[k];
      rest.shape[k] = inner.shape[k];
    }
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
    state();
    return detail::exchange_starter::start(on, own_);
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
    if (with_halo && !is_interior && detail::cells_in(p.shape) > 0) subdomain.complete_exchange();
    if (with_halo) p.shape = subdomain.with_halo(p.shape);
    return detail::cropped(own_->cells.view(), p, origin);
  }

  std::shared_ptr<detail::subdomain_state<T, N, Space>> own_;
};

}  // namespace mpi
}  // namespace strata::inline STRATA_ABI
