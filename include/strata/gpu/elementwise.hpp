// One thread's work when packs lie along the rows of a loop: the aligned, rows and general kernels.
// Needs no standard header.
#pragma once

#include "pack.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Splits `item` into an index for each axis of the grid, calls `on_axis(axis, index)` with each,
/// and sets `at` to the tracks' offsets there.
template <int Rank, int Tracks, class OnAxis>
STRATA_DEVICE void locate(const auto& launch, unsigned item, unsigned (&at)[Tracks],
                          const OnAxis& on_axis) {
  STRATA_UNROLL
  for (int k = 0; k < Tracks; ++k) at[k] = 0;
  STRATA_UNROLL
  for (int d = 0; d < Rank; ++d) {
    const bool last = d == Rank - 1 || d == launch.grid.rank - 1;
    const unsigned rest = last ? 0 : launch.grid.extent[d].quotient(item);
    const unsigned index = item - rest * launch.grid.extent[d].divisor;
    on_axis(d, static_cast<int>(index));
    STRATA_UNROLL
    for (int k = 0; k < Tracks; ++k) at[k] += index * launch.tracks[k].stride[d];
    if (last) break;
    item = rest;
  }
}

/// Finds pack number `item`; its mask is empty if there is no such pack.
template <class Body, int Rank, int P, pack_kind Kind, int Tracks>
STRATA_DEVICE void find_pack(const auto& launch, unsigned item, place<Tracks>& where) {
  int first = 0;
  locate<Rank>(launch, item, where.at, [&](int axis, int index) {
    if (axis == 0) first = index * P;
  });
  where.mask = item < launch.grid.items ? 1 : 0;
  if constexpr (P > 1 && Kind != pack_kind::whole) {
    first -= phase_at<Body>(launch, where.at);
    where.mask *= mask_of<P>(first, launch.grid.length);
  }
  STRATA_UNROLL
  for (int k = 0; k < Tracks; ++k) where.at[k] += first * launch.tracks[k].along;
}

/// Runs the body on Count packs, spaced so that a warp's accesses are neighbours.
template <int Rank, int P, int Count, pack_kind Kind, class Body, int Tracks>
STRATA_DEVICE void run_elementwise(const Body& b, const elementwise_params<Rank, Tracks>& launch,
                                   unsigned block, unsigned thread) {
  packs<Body, P, Kind> held[Count];
  STRATA_UNROLL
  for (int u = 0; u < Count; ++u) {
    const unsigned item = (block * Count + u) * block_threads + thread;
    find_pack<Body, Rank, P, Kind>(launch, item, held[u].where);
    if (held[u].where.mask != 0) held[u].fetch(launch.tracks);
  }
  STRATA_UNROLL
  for (int u = 0; u < Count; ++u) {
    if (held[u].where.mask != 0) held[u].settle(launch.tracks);
  }
  STRATA_UNROLL
  for (int u = 0; u < Count; ++u) {
    if (held[u].where.mask != 0) held[u].apply(b, launch.tracks);
  }
}

}  // namespace strata::inline STRATA_ABI::detail
