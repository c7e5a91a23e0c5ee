// Lowers a loop over a region to an ordinary one: each field becomes the view of its points in this
// rank's part of the region, and the region itself is left out.
#pragma once

#include "../ranks/reduce.hpp"
#include "field.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

template <class T, int N, class Space>
struct discarded_field {
  using space = Space;
  std::shared_ptr<field_storage<T, N, Space>> of;
};

template <class T, int N, class Space, int K>
struct field_windows {
  using space = Space;
  std::shared_ptr<field_storage<T, N, Space>> of;
  axes<K> along;
  reach<shape<K>, shape<K>> radius;
};

template <class T, int N, class Space>
inline constexpr bool is_grid_operand<discarded_field<T, N, Space>> = true;
template <class T, int N, class Space, int K>
inline constexpr bool is_grid_operand<field_windows<T, N, Space, K>> = true;

template <class A>
inline constexpr bool is_region = false;
template <int N>
inline constexpr bool is_region<strata::region<N>> = true;

/// Makes the operands of an ordinary loop from those of a loop over a region.
template <int N>
class lowering {
 public:
  lowering(const char* call, const region_state<N>& over)
      : call_(call), over_(over), part_(over.part()) {}

  template <class T, class Space>
  view<T, N, Space> operator()(field<T, N, Space>& f) const {
    return crop(*field_access::of(f), {});
  }
  template <class T, class Space>
  view<const T, N, Space> operator()(const field<T, N, Space>& f) const {
    return crop(*field_access::of(f), {});
  }
  template <class T, class Space>
  auto operator()(const discarded_field<T, N, Space>& d) const {
    return strata::discard(crop(*d.of, {}));
  }
  template <class T, class Space, int K>
  auto operator()(const field_windows<T, N, Space, K>& w) const {
    const axis_set<K> along = checked_axes("windows", w.along, N);
    reach<shape<N>, shape<N>> margin;
    for (int k = 0; k != K; ++k) {
      margin.before[along.axis[k]] = w.radius.before[k];
      margin.after[along.axis[k]] = w.radius.after[k];
    }
    return strata::windows(crop(*w.of, margin), w.along, w.radius);
  }
  box_operand<N> operator()(const indices_operand&) const { return {{}, part_}; }

  template <class A>
    requires(!on_grid<A> && !std::is_same_v<std::remove_const_t<A>, indices_operand>)
  A& operator()(A& other) const {
    return other;
  }

 private:
  template <class T, class Space>
  view<T, N, Space> crop(const field_storage<T, N, Space>& f,
                         const reach<shape<N>, shape<N>>& margin) const {
    check_points(f, margin);
    index_box<N> box;
    for (int k = 0; k != N; ++k)
      set_on(box, k, part_.offset[k] - margin.before[k], end_on(part_, k) + margin.after[k]);
    const bool is_empty = cells_in(part_.shape) == 0;
    if (f.pending != nullptr && !is_empty && intersection(box, f.own).shape != box.shape)
      f.pending->complete(true);
    return f.at(box, is_empty);
  }

  /// Throws if the field lacks a point on any rank, so that all ranks throw without communicating.
  void check_points(const field_state<N>& f, const reach<shape<N>, shape<N>>& margin) const {
    if (f.grid != over_.grid)
      fail<shape_error>(f.in(call_).c_str(), " is on another grid than the loop's region");
    const decomposition<N>& d = f.grid->partition;
    for (int k = 0; k != N && cells_in(over_.box.shape) > 0; ++k) {
      const index_t growth = greater(over_.overlap.before[k] + margin.before[k],
                                     over_.overlap.after[k] + margin.after[k]);
      if (growth <= d.halo[k] &&
          end_on(over_.box, k) <= d.points_along(k, f.layout.faces) + over_.overlap.after[k])
        continue;
      for (index_t position = 0; position != d.grid[k]; ++position) {
        const auto [first, end] = over_.span_at(k, position);
        if (first >= end) continue;
        const index_t has_first = d.start_of(k, position) - d.halo[k];
        const index_t has_end = d.end_of(k, position, f.layout.faces) + d.halo[k];
        if (first - margin.before[k] >= has_first && end + margin.after[k] <= has_end) continue;
        fail<index_error>(f.in(call_).c_str(), " lacks points that the loop reaches: on axis ", k,
                          ", it needs ", first - margin.before[k], " to ",
                          end + margin.after[k] - 1, " where the field has ", has_first, " to ",
                          has_end - 1, ", with its ", d.halo[k], " ghosts on each side");
      }
    }
  }

  const char* call_;
  const region_state<N>& over_;
  index_box<N> part_;
};

/// Whether an operand that is not on the grid is the same at every point.
template <class A>
constexpr bool is_uniform() {
  if constexpr (operand_source<A>) {
    return std::remove_cvref_t<decltype(as_operand(std::declval<A&>()))>::rank == 0;
  } else {
    return true;  // the function, or something that the ordinary loop refuses
  }
}

template <class A, int N>
inline constexpr bool suits_region = !on_grid<A> || is_region<std::remove_const_t<A>> ||
                                     requires(const lowering<N>& lower, A& a) { lower(a); };

/// The arguments of a loop over a region: its operands, and then its function.
template <class... Args>
struct region_arguments {
  static constexpr int region_number = first_set<is_region<std::remove_const_t<Args>>...> - 1;

  static constexpr bool check() {
    if constexpr ((0 + ... + int{is_region<std::remove_const_t<Args>>}) != 1) {
      static_assert(
          never<region_arguments>,
          "A loop over fields needs exactly one region among its operands, such as g.cells().");
    } else if constexpr (!(is_uniform<Args>() && ...)) {
      static_assert(never<region_arguments>,
                    "A loop over a region broadcasts nothing: capture a view of an array, and "
                    "index it with st::indices.");
    } else if constexpr ((0 + ... +
                          int{on_grid<Args> ||
                              std::is_same_v<std::remove_const_t<Args>, indices_operand>}) == 1) {
      static_assert(never<region_arguments>,
                    "A loop over a region needs a field or st::indices too.");
    } else if constexpr (!(suits_region<Args, decltype(region_in(std::declval<Args&>()...)
                                                           .box.shape)::size()> &&
                           ...)) {
      static_assert(never<region_arguments>,
                    "The fields of a loop must have as many axes as its region.");
    } else {
      return true;
    }
    return false;
  }

  static const auto& region_in(Args&... args) {
    return internals::of(detail::nth<region_number>(args...));
  }

  /// Calls `run` with the arguments of the ordinary loop.
  template <class Run>
  static auto lowered(const char* call, const Run& run, Args&... args) {
    return run_without_region(lowering(call, region_in(args...)), run,
                              std::make_integer_sequence<int, sizeof...(Args) - 1>(), args...);
  }

 private:
  template <int N, class Run, int... I>
  static auto run_without_region(const lowering<N>& lower, const Run& run,
                                 std::integer_sequence<int, I...>, Args&... args) {
    return run(lower(detail::nth<(I < region_number ? I : I + 1)>(args...))...);
  }
};

inline namespace STRATA_BUILD {

template <class Given, class... Args>
auto foreach_in_region(grid_tag, const Given& given, Args&... args) {
  using arguments = region_arguments<Args...>;
  if constexpr (arguments::check()) {
    return arguments::lowered(
        "foreach",
        [&](auto&&... ordinary) {
          return split_and_loop(given, std::make_integer_sequence<int, sizeof...(ordinary) - 1>(),
                                ordinary...);
        },
        args...);
  }
}

template <class Given, class T, class Op, class... Args>
T reduce_in_region(grid_tag, const Given& given, const T& identity, const Op& op, Args&... args) {
  using arguments = region_arguments<Args...>;
  if constexpr (arguments::check()) {
    const auto& grid = *arguments::region_in(args...).grid;
    return arguments::lowered(
        "reduce",
        [&](auto&&... ordinary) {
          // One process goes this way too, so that a program compiles one kernel for both.
          return reduce_ranks(
              *grid.begin_checked("reduce", grid.uses_mpi() ? describe_reduction<T, Op>() : ""),
              identity, op,
              [&](const auto& start) { return reduce_to_value(given, start, op, ordinary...); });
        },
        args...);
  } else {
    return identity;
  }
}

/// Throws shape_error unless each extent of `out` is 1 or that of the whole region. Returns the box
/// of `out` that this rank's part contributes to, which is empty on an axis where the part is.
template <int N, int OutRank>
index_box<OutRank> share_of_results(const region_state<N>& over, const shape<OutRank>& out) {
  index_box<OutRank> share{{}, out};
  if constexpr (OutRank == N) {
    const index_box<N>& whole = over.box;
    const index_box<N> part = over.part();
    for (int k = 0; k != N; ++k) {
      if (out[k] == 1) continue;
      if (out[k] != whole.shape[k])
        fail<shape_error>("reduce_into: out has shape ", out,
                          ", but each extent must be 1 or that of the region's shape ",
                          whole.shape);
      share.offset[k] = part.offset[k] - whole.offset[k];
      share.shape[k] = part.shape[k];
    }
  }
  return share;
}

template <class Given, class Out, class T, class Op, class... Args>
void reduce_region_into(grid_tag, const Given& given, const Out& out, const T& identity,
                        const Op& op, Args&... args) {
  using arguments = region_arguments<Args...>;
  if constexpr (tiered<Out>) {
    static_assert(never<Out>, "The results of a reduction over a region must be in memory.");
  } else if constexpr (arguments::check()) {
    const auto& over = arguments::region_in(args...);
    const auto on = executor_or<
        chosen_executor<Given, typename Out::space, typename space_or_void<Args>::type...>>(given);
    arguments::lowered(
        "reduce_into",
        [&](auto&&... ordinary) {
          if (!over.grid->uses_mpi() && share_of_results(over, out.shape()).shape == out.shape())
            return reduce_to_array(on, out, identity, op, ordinary...);
          reduce_ranks_into(*over.grid->begin_checked("reduce_into", describe_reduction<T, Op>()),
                            on, out, identity, op, [&](const auto& own, const auto& start) {
                              const auto results =
                                  cropped(own, share_of_results(over, out.shape()));
                              reduce_to_array(on, results, start, op, ordinary...);
                            });
        },
        args...);
  }
}

}  // namespace STRATA_BUILD
}  // namespace detail

/// In a loop over a region, promises that the function writes each of its points and reads none.
template <class T, int N, class Space>
detail::discarded_field<T, N, Space> discard(field<T, N, Space>& f) {
  return {detail::field_access::of(f)};
}

/// In a loop over a region, the windows around its points. They reach into the field's ghosts.
/// Throws shape_error for a negative radius.
template <class T, int N, class Space, int K, class Radius>
detail::field_windows<T, N, Space, K> windows(const field<T, N, Space>& f, const axes<K>& along,
                                              const Radius& radius) {
  return {detail::field_access::of(f), along, detail::checked_widths<K>("windows", radius)};
}

template <class T, int N, class Space, class Radius>
auto windows(const field<T, N, Space>& f, const Radius& radius) {
  return strata::windows(f, detail::every_axis<N>(), radius);
}

template <class T, int N, class Space, class Radius, detail::edge_kind Edge>
void windows(const field<T, N, Space>&, const Radius&, const Edge&) {
  static_assert(detail::never<T>,
                "The windows of a field read its ghosts, and take no edge rule: use set_wall.");
}

}  // namespace strata::inline STRATA_ABI
