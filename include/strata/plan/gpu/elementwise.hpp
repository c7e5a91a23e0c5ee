// Picks the kernel for a loop and lays its threads out.
#pragma once

#include "transpose.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The axis to halve before 32-bit offsets and counts can serve, or -1 if they already do.
STRATA_PLAIN int axis_to_split(const loop& l, index_t limit) {
  int widest = 0;
  for (const track& t : l) {
    if (span_of(l, t).length() - t.size <= limit) continue;
    const auto reach = [&](int d) { return magnitude(t.stride[d]) * (l.extent[d] - 1); };
    for (int d = 1; d < l.rank; ++d) widest = reach(d) > reach(widest) ? d : widest;
    return widest;
  }
  if (l.size() <= limit) return -1;
  for (int d = 1; d < l.rank; ++d) widest = l.extent[d] > l.extent[widest] ? d : widest;
  return widest;
}

/// Calls `launch` with the loop cut down to each of its pieces; most loops are one piece.
template <class Launch>
STRATA_PLAIN void for_each_piece(loop& l, const gpu_tuning& tuning, const Launch& launch) {
  const int axis = axis_to_split(l, tuning.offset_limit);
  if (axis < 0) return launch();
  visit_halves(l, axis, [&] { for_each_piece(l, tuning, launch); });
}

/// Whether every pack is whole and aligned for every track.
inline bool is_aligned(const loop& l, int pack) {
  bool aligned = (l.extent[0] & (pack - 1)) == 0;
  for (const track& t : l) {
    if (!t.is_memory()) continue;
    index_t bits = t.address();
    for (int d = 1; d < l.rank; ++d) bits |= t.stride[d];
    aligned = aligned && t.stride[0] == t.size && (bits & (pack * t.size - 1)) == 0;
  }
  return aligned;
}

/// Whether a simplified loop is one aligned row and one piece. The time to plan would show in
/// those.
inline bool is_flat(const loop& l, int pack, const gpu_tuning& tuning) {
  bool flat = l.rank == 1 && l.extent[0] <= tuning.offset_limit / pack_bytes;
  for (const track& t : l) flat = flat && magnitude(t.stride[0]) <= pack_bytes;
  return flat && is_aligned(l, pack);
}

/// What the aligned kernel needs for such a loop.
template <int Rank, int Tracks>
elementwise_params<Rank, Tracks> plan_flat(const loop& l, int pack) {
  elementwise_params<Rank, Tracks> launch{};
  launch.grid.rank = 1;
  launch.grid.items = static_cast<unsigned>(l.extent[0] / pack);
  for (int k = 0; k < Tracks; ++k) {
    const track& t = l.tracks[k];
    launch.tracks[k] = {t.is_memory() ? t.data + t.start : nullptr,
                        t.is_memory() ? 0 : t.start,
                        {},
                        static_cast<unsigned>(t.stride[0]),
                        {}};
  }
  return launch;
}

/// Plans one piece of a simplified loop, filling `grid` and one of `tracks` for each track.
STRATA_PLAIN gpu_plan plan_gpu(const loop& l, const gpu_kernels& kernels, const gpu_tuning& tuning,
                               gpu_grid& grid, gpu_track* tracks) {
  if (kernels.transposes) {
    if (const int across = cross_axis(l); across != 0) {
      const gpu_plan tiled = plan_transpose(l, across, kernels.pack, tuning, grid, tracks);
      if (tiled.blocks > 0) return tiled;
    }
  }
  const track* lead = lead_of(l);
  const int pack = kernels.pack;
  gpu_path path = gpu_path::general;
  index_t row_items = l.extent[0];
  grid.align_mask = 0;
  if (pack > 1 && is_aligned(l, pack)) {
    path = gpu_path::aligned;
    row_items /= pack;
  } else if (pack > 1 && lead->stride[0] == lead->size && l.extent[0] >= 2 * index_t{pack}) {
    path = gpu_path::rows;
    // Warps that start on a cache line touch fewer of them, but threads idle at each row's ends.
    const index_t alignment = index_t{pack} * lead->size;  // a sector or a line gained nothing
    grid.align_mask = static_cast<unsigned>(alignment - 1);
    row_items = divide_up(l.extent[0] + phases_of(l, *lead, 0, alignment).most, pack);
  }

  describe_rows(l, pack, row_items, grid, tracks);
  const int per_thread = path == gpu_path::general ? kernels.general_count : 1;
  const index_t blocks = divide_up(grid.items, index_t{block_threads} * per_thread);
  return {path, static_cast<unsigned>(blocks), 0};
}

}  // namespace strata::inline STRATA_ABI::detail
