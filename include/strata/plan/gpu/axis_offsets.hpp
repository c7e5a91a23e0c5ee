// Turns a number that counts through some of a loop's axes into 64-bit offsets of its tracks, for
// kernels that are not given their work in packs.
#pragma once

#include "grid.hpp"

namespace strata::inline STRATA_ABI::detail {

/// At most Axes axes, with fewer than 2^31 indices together. The lowest axis is the fastest.
template <int Axes, int Tracks>
struct axis_offsets {
  /// For the axes from `first` up to `last` of a loop, and its tracks from `first_track` on.
  static axis_offsets of(const loop& l, int first, int last, int first_track = 0) {
    axis_offsets made{};
    for (int d = 0; d < count; ++d) {
      const bool exists = first + d < last;
      made.extent[d] = make_divider(exists ? l.extent[first + d] : 1);
      for (int k = 0; k < Tracks && exists; ++k)
        made.stride[d][k] = l.tracks[first_track + k].stride[first + d];
    }
    return made;
  }

  /// Adds the offsets of index number `item` to `at`.
  STRATA_HD void add_to(index_t* at, unsigned item) const {
    STRATA_UNROLL
    for (int d = 0; d < Axes; ++d) {
      const unsigned rest = d == Axes - 1 ? 0 : extent[d].quotient(item);
      const unsigned index = item - rest * extent[d].divisor;
      STRATA_UNROLL
      for (int k = 0; k < Tracks; ++k) at[k] += index * stride[d][k];
      item = rest;
    }
  }

  static constexpr int count = greater(Axes, 1);
  divider extent[count];
  index_t stride[count][greater(Tracks, 1)];
};

}  // namespace strata::inline STRATA_ABI::detail
