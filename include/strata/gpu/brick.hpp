// One thread's calls in a brick: the kernel for functions that read neighbours. Needs no standard
// header.
#pragma once

#include "rows.hpp"

namespace strata::inline STRATA_ABI::detail {

template <int Rank, class Body, int Tracks>
STRATA_DEVICE void run_brick(const Body& b, const gpu_launch<Tracks>& launch, unsigned block,
                             unsigned thread) {
  constexpr int axis_count = lesser(Rank, 3);
  const brick_axis* axes = launch.grid.brick;
  const gpu_track* tracks = launch.tracks;
  const int layer = static_cast<int>(thread >> launch.grid.group_shift);
  const int column =
      static_cast<int>(thread) - (layer << launch.grid.group_shift) - launch.grid.least_phase;

  unsigned at[Tracks];
  int index[3] = {column, layer * axes[1].layer, layer * axes[2].layer};
  locate<Rank>(launch, block, at, [&](int d, int brick) {
    if (d < axis_count) index[d] += brick * axes[d].size;
  });
  const auto exists = [&](int call) {
    bool within = true;
    STRATA_UNROLL
    for (int d = 0; d < axis_count; ++d) {
      within &= static_cast<unsigned>(index[d] + call * axes[d].march) <
                static_cast<unsigned>(axes[d].extent);
    }
    return within;
  };
  using held_call = packs<Body, 1, pack_kind::masked>;
  const auto place_at = [&](held_call& held, int call) {
    STRATA_UNROLL
    for (int k = 0; k < Tracks; ++k) {
      const gpu_track& t = tracks[k];
      held.where.at[k] = at[k] + column * t.along + layer * t.layer + call * t.across;
    }
  };

  // With no branch and no store between them, the loads of all the calls are in flight together.
  const auto run_all = [&](held_call* held, bool inside) {
    STRATA_UNROLL
    for (int u = 0; u < brick_calls; ++u) held[u].settle(tracks);
    STRATA_UNROLL
    for (int u = 0; u < brick_calls; ++u) held[u].call(b, tracks, 0, inside);
    STRATA_UNROLL
    for (int u = 0; u < brick_calls; ++u) held[u].store(tracks);
  };
  if (exists(0) && exists(brick_calls - 1)) {
    held_call held[brick_calls];
    STRATA_UNROLL
    for (int u = 0; u < brick_calls; ++u) place_at(held[u], u);
    if (!Body::has_edges || holds_for_warp(held[0].is_inside(b, tracks) &&
                                           held[brick_calls - 1].is_inside(b, tracks))) {
      return run_all(held, true);
    }
  }
  STRATA_ROLLED
  for (int u = 0; u < brick_calls; ++u) {
    if (!exists(u)) continue;
    held_call held;
    place_at(held, u);
    held.settle(tracks);
    held.call(b, tracks, 0);
    held.store(tracks);
  }
}

}  // namespace strata::inline STRATA_ABI::detail
