// Records and reports *stray* offsets: those that a function gives to a window, as in `w(-3, 0)`,
// although they lie outside the window's reach. Each ends as an index_error.
#pragma once

#include "error.hpp"

namespace strata::inline STRATA_ABI::detail {

[[noreturn]] __attribute__((cold)) STRATA_RARE void fail_for_offset(index_t axis, index_t offset,
                                                                    index_t before, index_t after) {
  fail<index_error>("window: the offset ", offset, " on axis ", axis,
                    " of the window is outside its reach, which ", offset < 0 ? "starts" : "ends",
                    " at ", offset < 0 ? -before : after);
}

/// Stray offsets, in a form that a loop can record at almost no cost.
///
/// An offset is *near* if it is from -4 to 4 and on one of the first four axes. Each near offset
/// has a bit in `near`, 8 bits for each axis. So the compiler turns the offsets of a usual stencil
/// into one constant, and one AND tests them all. Any other offset is *far*. Only one far offset is
/// kept, in `far`, as encoded by `code_of`.
struct alignas(8) stray_set {
  static constexpr int near_axes = 4;
  static constexpr index_t near_reach = 4;
  static constexpr index_t longest = (1 << 27) - 1;  // stands for all longer offsets too
  static constexpr unsigned unknown_near = ~0U;      // some near offset, or all of them

  STRATA_HD static constexpr bool is_near(int axis, index_t offset) {
    return axis < near_axes && static_cast<unsigned long>(offset) + near_reach <= 2 * near_reach;
  }
  /// The bits of `near` for one axis. `offsets` has bit `offset + near_reach` set for each offset.
  /// An offset of 0 never strays, so its bit is left out.
  STRATA_HD static constexpr unsigned bits_on(int axis, unsigned offsets) {
    return axis < near_axes ? ((offsets & 0xfU) | (offsets >> 1 & 0xf0U)) << 8 * axis : 0;
  }
  /// The bits of the near offsets on one axis that lie outside a reach.
  static constexpr unsigned bits_outside(int axis, index_t before, index_t after) {
    return bits_on(axis, 0xfU >> lesser(before, near_reach) | 0x1e0U << lesser(after, near_reach));
  }
  /// Bits 0 to 2 hold the axis, bit 3 the sign, and the higher bits the magnitude.
  STRATA_HD static constexpr int code_of(int axis, index_t far_offset) {
    const index_t length = magnitude(clamped(far_offset, -longest, +longest));
    return static_cast<int>(length) << 4 | int{far_offset < 0} << 3 | axis;
  }

  constexpr int far_axis() const { return far & 7; }
  constexpr index_t far_offset() const { return (far & 8) != 0 ? -(far >> 4) : far >> 4; }

  unsigned near;
  int far;
};

[[noreturn]] __attribute__((cold)) STRATA_RARE void fail_for_long_offset(index_t axis) {
  fail<index_error>("window: an offset of ", stray_set::longest, " or more on axis ", axis,
                    " of the window is outside its reach");
}

/// Throws index_error for the lowest bit of `near`. `refused` has the bits of all near offsets
/// outside the reach, from which the message works out the reach.
[[noreturn]] STRATA_RARE void fail_for_near_offset(unsigned near, unsigned refused) {
  const int bit = __builtin_ctz(near);
  const int place = bit % 8;
  const unsigned same_side = refused >> (bit / 4 * 4) & 0xfU;
  const index_t reach = stray_set::near_reach - __builtin_popcount(same_side);
  fail_for_offset(bit / 8, place < 4 ? place - 4 : place - 3, reach, reach);
}

/// The memory in which a kernel reports a stray offset to the host. One store writes a whole
/// report, so the reports of different threads cannot mix. `strays` is all zeros if no offset
/// strayed.
struct alignas(16) stray_report {
  stray_set strays;
  // For a far offset, these are the reach on its axis. For near offsets, `before` has the bits of
  // all near offsets outside the reach.
  unsigned before, after;
};

[[noreturn]] STRATA_RARE void fail_for_report(const stray_report& report) {
  const stray_set& strays = report.strays;
  if (strays.near != 0) fail_for_near_offset(strays.near, report.before);
  if (magnitude(strays.far_offset()) == stray_set::longest) fail_for_long_offset(strays.far_axis());
  fail_for_offset(strays.far_axis(), strays.far_offset(), report.before, report.after);
}

#ifdef __CUDACC__
// Kernels report and do not trap, since CUDA cannot be used again after a trap.

STRATA_DEVICE void report_near(stray_report* to, unsigned near, unsigned refused) {
  *reinterpret_cast<uint4*>(to) = make_uint4(near, 0, refused, 0);
}

/// Also ends the thread, because a read at a far offset could leave the array.
STRATA_DEVICE void report_far_and_exit(stray_report* to, int far, index_t before, index_t after) {
  asm volatile("st.volatile.v4.b32 [%0], {%1, %2, %3, %4}; exit;" ::"l"(to), "r"(0), "r"(far),
               "r"(static_cast<unsigned>(before)), "r"(static_cast<unsigned>(after)));
  __builtin_unreachable();
}
#endif

/// Reports an offset outside the reach of one axis of a window, and ends the thread.
STRATA_DEVICE void refuse_offset([[maybe_unused]] stray_report* report, int axis, index_t offset,
                                 index_t before, index_t after) {
#ifdef __CUDA_ARCH__
  report_far_and_exit(report, stray_set::code_of(axis, offset), before, after);
#elif !defined(__CUDACC__)  // tests run kernels on the CPU
  fail_for_offset(axis, offset, before, after);
#endif
}

}  // namespace strata::inline STRATA_ABI::detail
