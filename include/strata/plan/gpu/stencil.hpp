// Plans the bricks of a loop whose calls read neighbouring elements, and the stencil kernel.
//
// Each thread block takes a *brick*: a 3-D box of the loop, so that most of what a call reads is
// already in the L1 cache. Its threads form *layers* along axis 0, which are stacked along another
// axis. Each thread works in a few *rows*, which follow each other along one axis. In the pencil
// kernels, the thread block then moves on along that axis, in several *stages*.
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

/// What the planners need to know of a window.
struct window_facts {
  int track, rank;
  bool has_edges;
  index_t stride[max_rank], before[max_rank], after[max_rank];  // strides in bytes

  index_t reach(int axis) const { return greater(before[axis], after[axis]); }
};

/// What the planners need to know of a body, with no types: the loop's interior, and its windows.
struct stencil_loop {
  const window_facts* begin() const { return windows; }
  const window_facts* end() const { return windows + window_count; }

  const span* inside;
  const window_facts* windows;
  int window_count;
};

/// Collects a body's stencil_loop, and holds its tables.
template <class Body>
struct stencil_facts;

template <class Function, class... Slots>
struct stencil_facts<body<Function, Slots...>> {
  stencil_facts(const body<Function, Slots...>& b, const loop& l) {
    for (int d = 0; d < l.rank; ++d) inside[d] = {0, l.extent[d]};
    (add(argument_of<Slots>(b), l), ...);
  }

  stencil_loop untyped() const { return {inside, windows, window_count}; }

  span inside[max_rank];  // the loop's interior on each axis
  window_facts windows[(1 + ... + int{is_window<Slots>})];
  int window_count = 0;

 private:
  template <class Slot>
  void add([[maybe_unused]] const Slot& slot, [[maybe_unused]] const loop& l) {
    if constexpr (is_window<Slot>) {
      window_facts& w = windows[window_count++];
      w.track = Slot::track;
      w.rank = Slot::made::rank;
      w.has_edges = Slot::kind == role::edged_window;
      for (int a = 0; a < w.rank; ++a) {
        w.stride[a] = slot.axes[a].stride;
        w.before[a] = slot.axes[a].before;
        w.after[a] = slot.axes[a].after;
      }
    }
    if constexpr (Slot::kind == role::edged_window) {
      for (int k = 1; k != Slot::tracks; ++k) {
        const track& t = l.tracks[Slot::track + k];
        const int d = moving_axis(l, t);
        narrow_to_interior(inside[d], slot, k, t.start, t.stride[d]);
      }
    }
  }
};

/// The bytes from a window's centre to the end of its reach, in the direction of the loop's slowest
/// axis that it has. No earlier call has read there. It is 0 if it needs more than 32 bits.
STRATA_RARE int furthest_read(const loop& l, const window_facts& w) {
  for (int d = l.rank - 1; d > 0; --d) {
    const index_t step = l.tracks[w.track].stride[d];
    for (int a = 0; a < w.rank; ++a) {
      if (magnitude(w.stride[a]) != magnitude(step) || w.reach(a) == 0) continue;
      const index_t count = w.stride[a] == step ? w.after[a] : w.before[a];
      return magnitude(step) < (index_t{1} << 28) / (count + 1) ? static_cast<int>(count * step)
                                                                : 0;
    }
  }
  return 0;
}

inline index_range range_of(const span& indices) {
  if (indices.length() <= 0) return {0, 0};
  return {static_cast<int>(indices.low), static_cast<unsigned>(indices.length())};
}

/// The choices that decide the layout of a brick.
struct brick_shape {
  index_t layer_length() const { return index_t{pack} << layer_shift; }

  /// Gives a layer up to `most` threads, and fewer if that leaves fewer of them idle.
  void fit_layer(const loop& l, index_t most) {
    const index_t packs = divide_up(l.extent[0] + phase + skew, pack);
    layer_shift = log2_up(l.rank == 1 ? thread_block_size : lesser(packs, most));
    const auto is_wasteful = [&] { return round_up(packs, 1 << layer_shift) * 4 > packs * 5; };
    while (l.rank > 1 && layer_shift > 3 && layer_length() > warp_threads && is_wasteful())
      --layer_shift;
  }

  int pack, rows;           // for each thread
  int row_axis = 0;         // of the loop; 0 only if it has no other
  int layer_shift = 0;      // log2 of the threads in a layer
  int phase = 0;            // idle columns before each row
  int skew = 0;             // the most further columns by which the packs of one row move back
  index_t most_stages = 1;  // fewer are taken if that evens out the bricks
  /// Whether the layers follow each other directly, and the rows of a thread lie further apart.
  bool has_adjacent_layers = false;
};

/// Lays out the bricks. `inside` has the loop's interior on each axis.
STRATA_RARE void shape_bricks(const loop& l, const span* inside, const brick_shape& brick,
                              gpu_grid& grid, gpu_track* tracks) {
  grid.calls = brick.rows;
  grid.bands.bricks = 0;
  grid.least_phase = brick.phase;
  grid.group_shift = brick.layer_shift;
  grid.length = static_cast<int>(l.extent[0] + brick.skew);
  brick_axis* const axes = grid.brick;
  for (int d = 0; d < 3; ++d)
    axes[d] = {d < l.rank ? static_cast<int>(l.extent[d]) : 1, 1, 0, 0, 0};
  axes[0].size = static_cast<int>(brick.layer_length());
  // The layers take whichever axis the rows leave free, unless it is too short for them.
  const int layers = thread_block_size >> brick.layer_shift;
  const int free_axis = brick.row_axis == 1 ? 2 : 1;
  const bool takes_free_axis =
      l.rank == 1 || (axes[free_axis].extent >= layers && !brick.has_adjacent_layers);
  brick_axis& layered = axes[takes_free_axis ? free_axis : brick.row_axis];
  const auto stack = [](brick_axis& axis, int& step, int count) {
    step = axis.size;
    axis.size *= count;
  };
  if (brick.has_adjacent_layers) stack(layered, layered.layer_step, layers);
  stack(axes[brick.row_axis], axes[brick.row_axis].row_step, brick.rows);
  if (!brick.has_adjacent_layers) stack(layered, layered.layer_step, layers);
  brick_axis& staged = axes[brick.row_axis];
  const index_t all_stages = divide_up(staged.extent, staged.size);
  grid.stages = static_cast<int>(divide_up(all_stages, divide_up(all_stages, brick.most_stages)));
  stack(staged, staged.stage_step, grid.stages);

  describe_tracks(l, 0, 0, brick.pack, tracks);
  grid.rank = 0;
  grid.items = 1;
  for (int d = 0; d < l.rank; ++d) {
    const index_t length = d == 0 ? grid.length + brick.phase : l.extent[d];
    add_grid_axis(l, d, divide_up(length, d < 3 ? axes[d].size : 1), grid, tracks);
    span firsts = inside[d];
    if (d < 3) firsts.high -= index_t{axes[d].row_step} * (brick.rows - 1);
    if (d == 0) firsts = {firsts.low + brick.skew, firsts.high - (brick.pack - 1)};
    grid.interior[d] = range_of(firsts);
  }
  for (int d = l.rank; d < 3; ++d) grid.interior[d] = {0, 1};
  // So far the strides are for one index. Turn them into strides between rows, layers and bricks.
  for (gpu_track* t = tracks; t != tracks + l.track_count; ++t) {
    t->across = t->layer = t->stage = t->ahead = 0;
    for (int d = 0; d < lesser(l.rank, 3); ++d) {
      t->across += t->stride[d] * axes[d].row_step;
      t->layer += t->stride[d] * axes[d].layer_step;
      t->stage += t->stride[d] * axes[d].stage_step;
      t->stride[d] *= axes[d].size;
    }
  }
}

/// The most planes that one call reads from a window, if its last two axes make a plane.
inline index_t planes_read(const stencil_loop& stencil) {
  index_t planes = 1;
  for (const window_facts& w : stencil) {
    if (w.rank > 2) planes = greater(planes, w.before[w.rank - 3] + 1 + w.after[w.rank - 3]);
  }
  return planes;
}

/// Bricks usually run in the order of memory, one *sheet* after the other: all those that differ
/// only on axes 0 and 1. So the planes that a sheet shares with the next must stay in the L2
/// cache meanwhile. If they would not, this cuts axis 1 into *bands*, and all the bricks of one
/// band run before those of the next.
STRATA_RARE void order_in_bands(const loop& l, const stencil_loop& stencil,
                                const gpu_tuning& tuning, gpu_grid& grid) {
  const index_t shared_planes = planes_read(stencil) - 1;
  if (l.rank < 3 || shared_planes == 0) return;
  index_t column_bytes = 0;  // that a sheet touches, for one index on axes 0 and 1
  for (const track& t : l) column_bytes += t.is_memory() ? t.size * grid.brick[2].size : 0;
  for (const window_facts& w : stencil) column_bytes += l.tracks[w.track].size * shared_planes;
  const index_t sheet_bytes = column_bytes * l.extent[0] * l.extent[1];
  if (sheet_bytes <= tuning.unbanded_bytes) return;

  const index_t along = grid.extent[0].divisor;
  const index_t across = grid.extent[1].divisor;
  // The rows beside a band are read twice, so it should be much wider than the stencil.
  const index_t least_width = divide_up(8 * shared_planes, grid.brick[1].size);
  const index_t width =
      greater(divide_up(across, divide_up(sheet_bytes, tuning.band_bytes)), least_width);
  if (width >= across) return;
  const index_t sheets = grid.items / (along * across);
  grid.bands = {static_cast<unsigned>(across / width * width * along * sheets),
                static_cast<unsigned>(along * across), make_divider(sheets),
                make_divider(width * along),
                make_divider(greater<index_t>(across % width, 1) * along)};
}

/// Plans the stencil kernel for one piece of a simplified loop.
STRATA_RARE void plan_stencil(const loop& l, const stencil_loop& stencil, const gpu_tuning& tuning,
                              gpu_grid& grid, gpu_track* tracks) {
  // Several rows for each thread spread the cost of finding the brick. But a small loop is done
  // sooner with one.
  index_t rows = clamped<index_t>(l.size() / tuning.enough_threads, 1, tuning.most_position_rows);
  if (stencil.window_count > 0) {
    index_t bytes = 0;
    for (const track& t : l) bytes += t.size;
    rows = clamped<index_t>(4 * l.size() / tuning.enough_threads, 1,
                            clamped<index_t>(tuning.window_bytes / bytes, 4, 12));
  }
  brick_shape brick{1, static_cast<int>(rows), lesser(l.rank - 1, 1)};
  // A thread's first row must lie within the loop if any does, so rows along axis 0 have no phase.
  if (l.rank > 1) brick.phase = warp_phase(l);
  brick.fit_layer(l, tuning.brick_length);
  // A warp that spans several short rows should find them next to each other in memory.
  brick.has_adjacent_layers = brick.layer_length() < warp_threads;
  shape_bricks(l, stencil.inside, brick, grid, tracks);
  order_in_bands(l, stencil, tuning, grid);
  for (const window_facts& w : stencil) {
    if (!w.has_edges) tracks[w.track].ahead = furthest_read(l, w);
  }
}

}  // namespace strata::inline STRATA_ABI::detail
