// cumsum: running sums along an axis. Long lanes are cut into segments that are summed in parallel.
#pragma once

#include "../cpu/sort_select.hpp"
#include "common.hpp"

#ifdef __CUDACC__
#include "../gpu/cub.hpp"
#endif

namespace strata::inline STRATA_ABI {
namespace detail {

/// Writes the running sums of one segment, starting from `total`. If `has_next`, `next` is the
/// total from which the following segment starts.
struct running_sum {
  template <class To, class From, class Total>
  STRATA_HD void operator()(const To& to, const From& from, Total total,
                            [[maybe_unused]] Total next, [[maybe_unused]] bool has_next) const {
    using R = typename To::value_type;
    constexpr bool rounds = std::is_floating_point_v<Total>;
    [[maybe_unused]] bool rises = has_next;
    [[maybe_unused]] bool falls = has_next;
    for (index_t i = 0; i < from.size(); ++i) {
      const auto term = static_cast<Total>(from(i));
      total = total + term;
      to(i) = static_cast<R>(total);
      if constexpr (rounds) {
        rises = rises && term >= 0;
        falls = falls && term <= 0;
      }
    }
    // `next` was summed in another order, and so rounded differently. Clamp the last sums to it, so
    // that terms of one sign give monotonic sums across segments.
    if constexpr (rounds) {
      const auto limit = static_cast<R>(next);
      for (index_t i = from.size() - 1;
           i >= 0 && ((rises && limit < to(i)) || (falls && to(i) < limit)); --i)
        to(i) = limit;
    }
  }
};

struct running_sum_in_place {
  template <class Lane, class Total>
  STRATA_HD void operator()(const Lane& lane, Total total, Total next, bool has_next) const {
    running_sum{}(lane, lane, total, next, has_next);
  }
};

/// Splits axis 1, from index `first` on, into `count` segments (axis 1 of the result) of `length`
/// elements (axis 2).
template <class T, class Space>
view<T, 4, Space> segments(const view<T, 3, Space>& v, index_t first, index_t count,
                           index_t length) {
  const coords<3> s = v.strides();
  return {v.data() + first * s[1],
          {v.extent(0), count, length, v.extent(2)},
          {s[0], length * s[1], s[1], s[2]}};
}

inline namespace STRATA_BUILD {

/// Writes the running sums along axis 1. It first finds the total of each segment, and then, by
/// recursion, the running sums of those totals, from which the segments start. The segments depend
/// on the shape alone, so results are reproducible. With InPlace, `from` is `to`.
template <bool InPlace = false, class Executor, class R, class T, class Space>
void cumsum_lanes(const Executor& on, const view<R, 3, Space>& to,
                  const view<const T, 3, Space>& from) {
  using A = total_t<T>;
  const auto [outer, n, inner] = from.shape();
  const index_t enough_lanes = 1 << 16;
  const index_t length = inner >= enough_lanes ? n : lesser<index_t>(n, 128);
  const index_t count = (n - 1) / length;  // the segments before the last one
  working_array<Executor, A, 3> memory(count > 0 ? shape{outer, count + 1, inner} : shape{1, 1, 1});
  const auto starts = memory.view();
  if (count > 0) {
    working_array<Executor, A, 3> totals({outer, count, inner}, uninitialized);
    checked_reduction("cumsum", on, segments(totals.view(), 0, count, 1), reducer_of<A>(A(), plus),
                      identity_function{},
                      make_view_operand<false>(segments(from, 0, count, length)));
    cumsum_lanes(on, starts.slice(all, range(1, none)), totals.as_const());
  }
  const auto sum_segments = [&](index_t first, index_t how_many, index_t size) {
    const auto sums = lanes(segments(to, first * length, how_many, size), 2);
    const auto own_starts = starts.as_const().slice(all, range(first, first + how_many));
    const auto next = starts.as_const().slice(all, range(-how_many, none));
    const bool has_next = first == 0 && count > 0;
    if constexpr (InPlace) {
      loop_as("cumsum", on, running_sum_in_place{}, sums, own_starts, next, has_next);
    } else {
      loop_as("cumsum", on, running_sum{}, discard(sums),
              lanes(segments(from, first * length, how_many, size), 2), own_starts, next, has_next);
    }
  };
  if (count > 0) sum_segments(0, count, length);
  sum_segments(count, 1, n - count * length);
}

/// The running sums of a contiguous view along an axis.
template <class Executor, class T, int N, class Space>
auto cumsum_dense(const Executor& on, const view<const T, N, Space>& x, int axis) {
  array<sum_t<T>, N, Space> result(x.shape(), uninitialized);
  if (x.empty()) return result;
#ifdef __CUDACC__
  if constexpr (Executor::on_gpu && std::is_integral_v<T>) {
    if (gpu_in_use() && x.size() == x.extent(axis)) {
      cumsum_on_gpu("cumsum", reinterpret_cast<total_t<T>*>(result.data()), x.data(), x.size());
      wait_if_visible<Space>("cumsum");
      return result;
    }
  }
#endif
  const shape<3> as_3d{-1, x.extent(axis), result.strides()[axis]};
  cumsum_lanes(in_any_order(on), result.reshaped(as_3d), x.reshaped(as_3d));
  return result;
}

}  // namespace STRATA_BUILD
}  // namespace detail

inline namespace STRATA_BUILD {

/// The running sums along an axis, in the type that `sum` gives. Throws index_error for a bad axis.
template <detail::executor Executor, detail::array_like X, detail::integer I>
auto cumsum(const Executor& on, X&& x, I axis) {
  const int along = detail::checked_axis("cumsum", detail::saturated(axis), detail::rank_of<X>);
  const detail::call_scope scope("cumsum", on);
  if constexpr (detail::out_of_core<X>) {
    return cumsum_tiered(detail::in_any_order(on), detail::operand_for(x), x.shape(), along);
  } else {
    return detail::cumsum_dense(on, detail::dense_input("cumsum", on, x).elements, along);
  }
}
/// The running sums of all elements in C order, with rank 1.
template <detail::executor Executor, detail::array_like X>
auto cumsum(const Executor& on, X&& x) {
  const detail::call_scope scope("cumsum", on);
  if constexpr (detail::out_of_core<X>) {
    return cumsum_tiered(detail::in_any_order(on), detail::operand_for(x), shape{x.size()}, 0);
  } else {
    const detail::dense_input input("cumsum", on, x);
    return detail::cumsum_dense(on, detail::flat(input.elements), 0);
  }
}
STRATA_DEFAULT_EXECUTOR_OVERLOAD(cumsum, detail::array_like<First>)

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI
