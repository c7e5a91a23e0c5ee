// One thread's work in the aligned, rows and general kernels: it loads its packs, calls the
// function on each element and stores the results. Needs no standard header.
#pragma once

#include "pack.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Splits the number `item` into an index for each axis of the grid, and calls `on_axis(axis,
/// index)` with each. Sets `at` to the tracks' offsets at those indices.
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

/// Sets `where` to the position of pack number `item` in a grid of rows. The mask is 0 if there is
/// no such pack.
template <class Body, int Rank, int P, pack_kind Kind, int Tracks>
STRATA_DEVICE void find_pack(const auto& launch, unsigned item, pack_position<Tracks>& where) {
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

/// Runs the body on Count packs of P elements. A thread's packs are a thread block apart, so that
/// the threads of a warp access neighbouring packs.
template <int Rank, int P, int Count, pack_kind Kind, class Body, int Tracks>
STRATA_DEVICE void run_elementwise(const Body& b, const elementwise_params<Rank, Tracks>& launch,
                                   unsigned thread_block, unsigned thread) {
  pack_set<Body, P, Kind> packs[Count];
  STRATA_UNROLL
  for (int u = 0; u < Count; ++u) {
    const unsigned item = (thread_block * Count + u) * block_threads + thread;
    find_pack<Body, Rank, P, Kind>(launch, item, packs[u].where);
    if (packs[u].where.mask != 0) packs[u].start_loads(launch.tracks);
  }
  STRATA_UNROLL
  for (int u = 0; u < Count; ++u) {
    if (packs[u].where.mask != 0) packs[u].finish_loads(launch.tracks);
  }
  STRATA_UNROLL
  for (int u = 0; u < Count; ++u) {
    if (packs[u].where.mask != 0) packs[u].call_and_store(b, launch.tracks);
  }
}

}  // namespace strata::inline STRATA_ABI::detail
