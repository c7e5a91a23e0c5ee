// Shapes the bricks for a loop whose calls read each other's neighbours.
//
// A block's threads form rows along axis 0, layered along axis 2, and each makes a few calls along
// axis 1. So most of what a call reads is in the block's L1 cache.
#pragma once

#include "gpu_grid.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The calls by which every row starts after a multiple of a warp. Without a lead, captured views
/// are taken to be aligned where the position is.
inline int brick_phase(const loop& l) {
  constexpr index_t warp = 32;
  if (l.extent[0] < 4 * warp) return 0;
  if (const track* lead = lead_of(l); lead != nullptr) {
    if (lead->stride[0] != lead->size || !is_power_of_two(lead->size)) return 0;
    return phases_of(l, *lead, 0, warp * lead->size).least;
  }
  for (const track& t : l) {
    if (t.stride[0] == 1) return static_cast<int>(t.start & (warp - 1));
  }
  return 0;
}

/// Plans one piece of a simplified loop.
STRATA_RARE gpu_plan plan_bricks(const loop& l, const gpu_tuning& tuning, gpu_grid& grid,
                                 gpu_track* tracks) {
  grid.least_phase = brick_phase(l);
  const index_t length = l.extent[0] + grid.least_phase;
  grid.group_shift = log2_up(l.rank == 1 ? block_threads : lesser(length, tuning.brick_length));
  const int row = 1 << grid.group_shift;
  const int layers = block_threads / row;
  const auto extent = [&](int d) { return d < l.rank ? static_cast<int>(l.extent[d]) : 1; };
  brick_axis* const axes = grid.brick;
  axes[0] = {extent(0), row, 0, 0};
  axes[1] = {extent(1), 1, 0, 0};
  axes[2] = {extent(2), 1, 0, 0};
  if (l.rank == 1) {
    axes[0] = {extent(0), row * brick_calls, 0, row};
  } else if (row >= 32 && extent(2) >= layers) {
    axes[1] = {extent(1), brick_calls, 0, 1};
    axes[2] = {extent(2), layers, 1, 0};
  } else {
    axes[1] = {extent(1), layers * brick_calls, 1, layers};
  }

  describe_tracks(l, 0, 0, 1, tracks);
  grid.rank = 0;
  grid.items = 1;
  for (int d = 0; d < l.rank; ++d) {
    add_grid_axis(l, d, divide_up(d == 0 ? length : l.extent[d], d < 3 ? axes[d].size : 1), grid,
                  tracks);
  }
  for (gpu_track* t = tracks; t != tracks + l.track_count; ++t) {
    t->across = t->layer = 0;
    for (int d = 0; d < lesser(l.rank, 3); ++d) {
      t->across += t->stride[d] * axes[d].march;
      t->layer += t->stride[d] * axes[d].layer;
      t->stride[d] *= axes[d].size;
    }
  }
  return {gpu_path::bricks, grid.items, 0};
}

}  // namespace strata::inline STRATA_ABI::detail
