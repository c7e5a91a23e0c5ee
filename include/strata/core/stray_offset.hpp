// An offset that a function gave to a window, and that lies outside the window's reach.
#pragma once

#include "error.hpp"

namespace strata::inline STRATA_ABI::detail {

[[noreturn]] __attribute__((cold)) STRATA_RARE void fail_for_offset(index_t axis, index_t offset,
                                                                    index_t before, index_t after) {
  fail<index_error>("window: the offset ", offset, " on axis ", axis,
                    " of the window is outside its reach, which ", offset < 0 ? "starts" : "ends",
                    " at ", offset < 0 ? -before : after);
}

/// Stray offsets in a form that costs a loop almost nothing to gather.
///
/// Each *near* offset, from -4 to 4 on one of the first four axes, has a bit. So the offsets of a
/// usual stencil fold into one constant, and one AND tests them all. Of the *far* offsets only one
/// is kept, as a code.
struct alignas(8) stray_set {
  static constexpr int near_axes = 4;
  static constexpr index_t near_reach = 4;
  static constexpr index_t longest = (1 << 27) - 1;  // stands for all longer offsets too

  STRATA_HD static constexpr bool is_near(int axis, index_t offset) {
    return axis < near_axes && static_cast<unsigned long>(offset) + near_reach <= 2 * near_reach;
  }
  /// The bits for one axis, from a word that has bit `offset + near_reach` set for each offset. An
  /// offset of 0 never strays, so its bit is left out.
  STRATA_HD static constexpr unsigned bits_on(int axis, unsigned offsets) {
    return axis < near_axes ? ((offsets & 0xfU) | (offsets >> 1 & 0xf0U)) << 8 * axis : 0;
  }
  STRATA_HD static constexpr unsigned bit_of(int axis, index_t near_offset) {
    return bits_on(axis, 1U << (near_offset + near_reach));
  }
  STRATA_HD static constexpr int code_of(int axis, index_t far_offset) {
    const index_t length = magnitude(clamped(far_offset, -longest, +longest));
    return static_cast<int>(length) << 4 | int{far_offset < 0} << 3 | axis;
  }

  constexpr int far_axis() const { return far & 7; }
  constexpr index_t far_offset() const { return (far & 8) != 0 ? -(far >> 4) : far >> 4; }

  unsigned near;
  int far;
};

/// Where a kernel leaves a stray offset for the host. One store writes a whole report, so those of
/// different threads cannot mix. `near` and `far` are both 0 if there is none.
struct alignas(16) stray_report {
  stray_set strays;
  // With `near`, `before` has the bits of all near offsets outside the reach, from which the host
  // works out the reach as far as it is near. With `far`, these are the reach on that axis.
  unsigned before, after;
};

[[noreturn]] STRATA_RARE void fail_for_report(const stray_report& report) {
  const stray_set& strays = report.strays;
  if (strays.near == 0) {
    fail_for_offset(strays.far_axis(), strays.far_offset(), report.before, report.after);
  }
  const int bit = __builtin_ctz(strays.near);
  const int axis = bit / 8;
  const bool is_below = bit % 8 < stray_set::near_reach;
  const unsigned side = report.before >> (bit / 4 * 4) & 0xfU;
  const index_t reach = stray_set::near_reach - __builtin_popcount(side);
  fail_for_offset(axis, bit % 8 - (is_below ? 4 : 3), reach, reach);
}

#ifdef __CUDACC__
/// Fills in a report and ends this thread. Unlike a trap, that leaves CUDA usable.
STRATA_DEVICE void report_and_exit(stray_report* to, unsigned near, int far, index_t before,
                                   index_t after) {
  asm volatile("st.volatile.v4.b32 [%0], {%1, %2, %3, %4}; exit;" ::"l"(to), "r"(near), "r"(far),
               "r"(static_cast<unsigned>(before)), "r"(static_cast<unsigned>(after)));
  __builtin_unreachable();
}
#endif

}  // namespace strata::inline STRATA_ABI::detail
