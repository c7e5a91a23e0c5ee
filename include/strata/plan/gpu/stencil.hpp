// Plans the stencil kernel, for a loop whose calls read neighbouring elements.
//
// Each thread block takes a *brick*: a 3-D box of the loop, so that most of what a call reads is
// already in the L1 cache. Its threads form rows along axis 0, called *layers*, which are stacked
// along axis 2. Each thread makes a few calls along axis 1. In a loop with fewer or shorter axes,
// the layers or the calls move to a lower axis.
#pragma once

#include "../interior.hpp"
#include "grid.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The one axis that a window's count track moves on, or the last axis if it stands still.
STRATA_RARE int moving_axis(const loop& l, const track& t) {
  int d = 0;
  while (d + 1 < l.rank && t.stride[d] == 0) ++d;
  return d;
}

/// Narrows `inside`, which has a range for each axis, to where a slot meets no edge.
template <class Slot>
void narrow_for([[maybe_unused]] const Slot& slot, [[maybe_unused]] const loop& l,
                [[maybe_unused]] span* inside) {
  if constexpr (Slot::kind == role::edged_window) {
    for (int k = 1; k != Slot::tracks; ++k) {
      const track& t = l.tracks[Slot::track + k];
      const int d = moving_axis(l, t);
      narrow_to_interior(inside[d], slot, k, t.start, t.stride[d]);
    }
  }
}

/// Lays out the bricks for threads that make `calls` calls each. `inside` has the loop's interior
/// on each axis.
STRATA_RARE gpu_plan shape_bricks(const loop& l, const span* inside, int calls,
                                  const gpu_tuning& tuning, gpu_grid& grid, gpu_track* tracks) {
  grid.calls = calls;
  grid.least_phase = warp_phase(l);
  const index_t length = l.extent[0] + grid.least_phase;
  grid.group_shift = log2_up(l.rank == 1 ? thread_block_size : lesser(length, tuning.brick_length));
  const int row_threads = 1 << grid.group_shift;
  const int layers = thread_block_size / row_threads;
  const auto extent = [&](int d) { return d < l.rank ? static_cast<int>(l.extent[d]) : 1; };
  brick_axis* const axes = grid.brick;
  axes[0] = {extent(0), row_threads, 0, 0};
  axes[1] = {extent(1), 1, 0, 0};
  axes[2] = {extent(2), 1, 0, 0};
  if (l.rank == 1) {
    axes[0] = {extent(0), row_threads * calls, 0, row_threads};
  } else if (row_threads >= 32 && extent(2) >= layers) {
    axes[1] = {extent(1), calls, 0, 1};
    axes[2] = {extent(2), layers, 1, 0};
  } else {
    axes[1] = {extent(1), layers * calls, 1, layers};
  }

  describe_tracks(l, 0, 0, 1, tracks);
  grid.rank = 0;
  grid.items = 1;
  for (int d = 0; d < l.rank; ++d) {
    add_grid_axis(l, d, divide_up(d == 0 ? length : l.extent[d], d < 3 ? axes[d].size : 1), grid,
                  tracks);
    const index_t count = inside[d].length() - (d < 3 ? axes[d].call_step * (calls - 1) : 0);
    grid.interior[d] = {count > 0 ? static_cast<int>(inside[d].low) : 0,
                        static_cast<unsigned>(greater<index_t>(count, 0))};
  }
  for (int d = l.rank; d < 3; ++d) grid.interior[d] = {0, 1};
  // So far the strides are for one index. Turn them into strides between calls, layers and bricks.
  for (gpu_track* t = tracks; t != tracks + l.track_count; ++t) {
    t->across = t->layer = 0;
    for (int d = 0; d < lesser(l.rank, 3); ++d) {
      t->across += t->stride[d] * axes[d].call_step;
      t->layer += t->stride[d] * axes[d].layer_step;
      t->stride[d] *= axes[d].size;
    }
  }
  return {gpu_path::stencil, grid.items, 0};
}

/// Plans one piece of a simplified loop.
template <class Function, class... Slots>
gpu_plan plan_stencil(const body<Function, Slots...>& b, const loop& l, const gpu_tuning& tuning,
                      gpu_grid& grid, gpu_track* tracks) {
  span inside[max_rank];
  for (int d = 0; d < l.rank; ++d) inside[d] = {0, l.extent[d]};
  (narrow_for(argument_of<Slots>(b), l, inside), ...);
  const index_t position_calls =
      clamped<index_t>(l.size() / tuning.enough_threads, 1, tuning.most_position_calls);
  // With windows, a thread makes several calls together. But a small loop is done sooner with one
  // call a thread.
  const int window_calls = l.size() * brick_calls >= tuning.enough_threads ? brick_calls : 1;
  return shape_bricks(
      l, inside,
      body<Function, Slots...>::has_windows ? window_calls : static_cast<int>(position_calls),
      tuning, grid, tracks);
}

}  // namespace strata::inline STRATA_ABI::detail
