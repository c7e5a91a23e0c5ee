// Plans the pencil kernels, for a loop with windows whose last axis is contiguous.
//
// They use the bricks of stencil.hpp. At each stage, a thread takes a *pencil*: a pack along axis 0
// in each of its rows. It makes those calls together, with no edge rules and no tests of bounds, so
// only a pencil that lies wholly in the interior is run. The cells that remain are the brick's
// *rim*. Its threads share those out afterwards, and make their calls one at a time.
//
// Pencils have three forms:
// - *Aligned*: the packs of all operands are whole vectors. This needs all rows to have one phase.
// - *Skewed*, for other rows of 1- and 2-byte elements: the pack of each row is moved back until it
//   is aligned in the lead track, and windows are cut from aligned words.
// - *Single*, for other rows of wider elements: a pack is one element.
#pragma once

#include "stencil.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Whether every track in memory is contiguous along axis 0, and all their rows have this phase.
inline bool has_one_phase(const loop& l, int pack, int phase) {
  bool same = true;
  for (const track& t : l) {
    if (!t.is_memory()) continue;
    index_t bits = t.address() - index_t{phase} * t.size;
    for (int d = 1; d < l.rank; ++d) bits |= t.stride[d];
    same = same && t.stride[0] == t.size && (bits & (pack * t.size - 1)) == 0;
  }
  return same;
}

/// Whether pencils can read all windows if their rows lie along `axis` of the loop.
inline bool can_read(const loop& l, const stencil_loop& stencil, const pencil_shape& pencil,
                     int axis) {
  const index_t longest = 1 << 24;  // keeps a kernel's sums of columns within 32 bits
  bool can = true;
  for (const window_facts& w : stencil) {
    const track& t = l.tracks[w.track];
    const int row_axis = pencil.row_axis(w.rank);
    can = can && t.stride[0] == t.size && (w.rank == 0 || w.stride[w.rank - 1] == t.size) &&
          (row_axis < 0 || (axis != 0 && w.stride[row_axis] == t.stride[axis]));
    for (int a = 0; a < w.rank; ++a) {
      can = can && w.reach(a) <= longest && magnitude(w.stride[a]) < index_t{1} << 31;
      // The loop may have merged or dropped this axis, so its own strides do not vouch for it.
      if (pencil.form == pencil_form::aligned && a + 1 < w.rank && w.reach(a) != 0)
        can = can && w.stride[a] % (index_t{pencil.pack} * t.size) == 0;
    }
  }
  return can;
}

/// Sets a brick's phase or skew, and the grid's `align_mask`. Returns false if pencils of that form
/// do not fit the loop's rows.
inline bool align_pencils(const loop& l, pencil_form form, brick_shape& brick, gpu_grid& grid) {
  grid.align_mask = 0;
  if (form == pencil_form::aligned) {
    const track& lead = *lead_track(l);
    brick.phase = static_cast<int>(lead.address() / lead.size % brick.pack);
    return has_one_phase(l, brick.pack, brick.phase);
  }
  if (form == pencil_form::single) {
    brick.phase = warp_phase(l);
  } else if (const track* lead = lead_element(l); lead != nullptr) {
    if (lead->stride[0] != lead->size) return false;
    grid.align_mask = static_cast<unsigned>(brick.pack * lead->size - 1);
    brick.skew = phases_of(l, *lead, 0, grid.align_mask + 1).most;
  }
  return true;
}

/// The least share of a loop's cells that would lie in pencils.
inline double covered_share(const loop& l, const span* inside, const brick_shape& brick) {
  double share = 1;
  for (int d = 0; d < l.rank; ++d) {
    const index_t lost = d == 0                ? brick.pack - 1 + brick.skew
                         : d == brick.row_axis ? brick.rows - 1
                                               : 0;
    share *= static_cast<double>(greater<index_t>(inside[d].length() - lost, 0)) /
             static_cast<double>(l.extent[d]);
  }
  return share;
}

/// What the planner needs to know of a compiled pencil kernel.
struct pencil_kernel {
  pencil_shape shape;
  int registers;  // of each thread
  bool reduces;   // whether each thread block ends by combining its accumulators
};

/// The rows that a thread should go through in all its stages. More of them spread the cost of
/// finding the brick. But the bricks that run at one time then cover more memory, and share less in
/// the L2 cache. A thread with more registers leaves room for fewer others, so it may take more.
inline index_t rows_in_all_stages(const loop& l, const stencil_loop& stencil,
                                  const pencil_kernel& kernel, const gpu_tuning& tuning) {
  const index_t size = l.tracks[stencil.windows->track].size;
  if (size < 4) return tuning.narrow_pencil_rows;
  const index_t blocks = resident_blocks(thread_block_size, kernel.registers);
  return (kernel.reduces ? 2 : 1) * tuning.pencil_bytes / (blocks * kernel.shape.pack * size);
}

/// The offsets at which a layer may start if all that it loads is to lie within a window's view. A
/// vector may reach beyond the elements that a call needs, and so may a short stray offset.
inline index_range starts_with_margin(const loop& l, const span* inside, const window_facts& w,
                                      const brick_shape& brick) {
  const track& t = l.tracks[w.track];
  span starts{0, 0};
  for (int d = 0; d < l.rank; ++d) {
    const index_t first = inside[d].low * t.stride[d];
    const index_t last = (inside[d].high - 1) * t.stride[d];
    starts.low += lesser(first, last);
    starts.high += greater(first, last);
  }
  const index_t reach = greater<index_t>(pencil_margin, w.rank > 0 ? w.reach(w.rank - 1) : 0);
  const index_t margin = (reach + 2 * index_t{brick.pack}) * t.size;
  const index_t to_last_row = (brick.rows - 1) * t.stride[brick.row_axis] *
                              (brick.row_axis == 0 ? brick.layer_length() : 1);
  starts.low += margin - lesser<index_t>(to_last_row, 0);
  starts.high -= margin + greater<index_t>(to_last_row, 0) + brick.layer_length() * t.size;
  return range_of(starts);
}

/// Plans one piece of a simplified loop. Returns false if the kernel's pencils cannot read the
/// loop's layout, or would not pay.
STRATA_RARE bool plan_pencils(const loop& l, const stencil_loop& stencil,
                              const pencil_kernel& kernel, const gpu_tuning& tuning, gpu_grid& grid,
                              gpu_track* tracks) {
  const pencil_shape& pencil = kernel.shape;
  const index_t stage_cells = index_t{thread_block_size} * pencil.pack * pencil.rows;
  if (l.size() < stage_cells * tuning.least_pencil_blocks || l.extent[0] < warp_threads)
    return false;
  brick_shape brick{pencil.pack, pencil.rows};
  const bool is_single = pencil.form == pencil_form::single;
  // The rows lie along axis 1 or 2, whichever the windows need.
  const int preferred = lesser(l.rank - 1, is_single ? 1 : 2);
  const int other = l.rank > 2 ? 3 - preferred : preferred;
  const bool is_long = l.extent[preferred] >= 2 * index_t{pencil.rows};
  brick.row_axis = is_long && can_read(l, stencil, pencil, preferred) ? preferred : other;
  if (!can_read(l, stencil, pencil, brick.row_axis) ||
      !align_pencils(l, pencil.form, brick, grid) ||
      covered_share(l, stencil.inside, brick) <= tuning.least_covered) {
    return false;
  }
  brick.fit_layer(l, is_single ? tuning.brick_length : tuning.pencil_length);
  if (l.rank > 1) {
    const index_t rows = rows_in_all_stages(l, stencil, kernel, tuning);
    brick.most_stages = greater<index_t>(
        1, lesser(l.size() / (stage_cells * tuning.staged_blocks), rows / pencil.rows));
  }

  shape_bricks(l, stencil.inside, brick, grid, tracks);
  order_in_bands(l, stencil, tuning, grid);
  // A deep stencil needs the L2 cache for its planes, and prefetching would push those out.
  grid.prefetches = planes_read(stencil) <= 3;
  for (const window_facts& w : stencil) {
    tracks[w.track].with_margin = starts_with_margin(l, stencil.inside, w, brick);
    tracks[w.track].ahead = furthest_read(l, w);
  }
  return true;
}

}  // namespace strata::inline STRATA_ABI::detail
