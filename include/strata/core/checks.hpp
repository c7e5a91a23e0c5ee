// Validates shapes, axes and indices. Also has the checks that STRATA_CHECKS adds to each access to
// an element.
#pragma once

#include "error.hpp"
#include "space.hpp"

namespace strata::inline STRATA_ABI::detail {

#ifdef STRATA_CHECKS
inline constexpr bool checks_enabled = true;
#else
inline constexpr bool checks_enabled = false;
#endif

/// The number of elements of a shape. Throws shape_error for a negative extent or, as in NumPy, if
/// the product of the extents other than zero overflows.
STRATA_HD inline index_t checked_count(const char* call, tuple_text shape) {
  constexpr index_t safe_factor = index_t{1} << 31;  // spares small shapes the division
  index_t count = 1;
  bool empty = false;
  for (int k = 0; k < shape.count; ++k) {
    const index_t extent = shape.values[k];
    if (extent < 0) fail<shape_error>(call, ": shape ", shape, " has a negative extent");
    if ((count | extent) >= safe_factor && extent > max_index / count) {
      fail<shape_error>(call, ": shape ", shape, " has more elements than 64 bits can count");
    }
    empty = empty || extent == 0;
    count *= greater<index_t>(extent, 1);
  }
  return empty ? 0 : count;
}

template <int N>
STRATA_HD index_t checked_count(const char* call, const shape<N>& extents) {
  return checked_count(call, tuple_text{extents.values, N});
}

/// Turns a negative axis into one that counts from the first. Throws index_error if it is out of
/// range.
STRATA_HD constexpr int checked_axis(const char* call, index_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail<index_error>(call, ": axis ", axis, " is out of range for rank ", rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

template <int N>
STRATA_HD void check_inside(const char* call, const coords<N>& at, const shape<N>& extents) {
  for (int k = 0; k != N; ++k) {
    if (at[k] < 0 || at[k] >= extents[k]) {
      fail<index_error>(call, ": index ", at, " is outside shape ", extents);
    }
  }
}

/// Set, under STRATA_CHECKS, while this CPU thread runs a function given to the `gpu` executor.
inline thread_local bool standing_in_for_gpu = false;

/// Throws device_error if the processor that runs this code may not access memory in Space.
template <class Space>
STRATA_HD void check_side() {
#ifdef __CUDA_ARCH__
  const bool on_gpu = true;
#else
  const bool on_gpu = standing_in_for_gpu;
#endif
  if (std::is_same_v<Space, host> && on_gpu) {
    fail<device_error>("view: host memory was accessed by a function on the gpu executor");
  }
  if (std::is_same_v<Space, device> && !on_gpu) {
    fail<device_error>("view: device memory was accessed from the host; use at() or st::copy");
  }
}

}  // namespace strata::inline STRATA_ABI::detail
