// One thread's work in the aligned, rows and general kernels: it loads its packs, calls the
// function on each element and stores the results. Needs no standard header.
#pragma once

#include "pack.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Runs the body on Count packs of P elements. A thread's packs are a thread block apart, so that
/// the threads of a warp access neighbouring packs.
template <int Rank, int P, int Count, pack_kind Kind, class Body, int Tracks>
STRATA_DEVICE void run_elementwise(const Body& b, const elementwise_params<Rank, Tracks>& launch,
                                   unsigned thread_block, unsigned thread) {
  pack_set<Body, P, Kind> packs[Count];
  STRATA_UNROLL
  for (int u = 0; u < Count; ++u) {
    const unsigned item = (thread_block * Count + u) * thread_block_size + thread;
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
