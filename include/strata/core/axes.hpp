// `st::axes`, the list of axes that reductions, windows and subviews take, and its validation.
#pragma once

#include "checks.hpp"

namespace strata::inline STRATA_ABI {

/// A list of axes, as in `st::axes{0, -1}`. A negative axis counts from the last.
template <int N>
struct axes : detail::integers<N> {
  template <detail::integer... I>
    requires(sizeof...(I) == N)
  STRATA_HD constexpr explicit axes(I... axis)
      : detail::integers<N>{{static_cast<index_t>(axis)...}} {}
};

template <detail::integer... I>
axes(I...) -> axes<sizeof...(I)>;

namespace detail {

/// A validated list of axes, none of which is negative. Bit k of `bits` is set if axis k is listed.
template <int N>
struct axis_set {
  int axis[N + 1];
  unsigned bits;

  bool has(int k) const { return (bits >> k & 1U) != 0; }
};

/// Throws index_error for an axis that is out of range or repeated.
template <int N>
axis_set<N> checked_axes(const char* call, const axes<N>& named, int rank) {
  axis_set<N> set{};
  for (int k = 0; k != N; ++k) {
    set.axis[k] = checked_axis(call, named[k], rank);
    if (set.has(set.axis[k]))
      fail<index_error>(call, ": axes ", named, " repeat axis ", set.axis[k]);
    set.bits |= 1U << set.axis[k];
  }
  return set;
}

template <int N>
axes<N> every_axis() {
  return []<int... K>(std::integer_sequence<int, K...>) {
    return axes<N>(K...);
  }(std::make_integer_sequence<int, N>());
}

}  // namespace detail
}  // namespace strata::inline STRATA_ABI
