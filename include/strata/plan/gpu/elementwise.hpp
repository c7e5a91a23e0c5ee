// Chooses the GPU kernel for a loop without windows or subarrays, and lays out its threads.
//
// The aligned kernel needs every row of every operand to be contiguous and aligned. The rows kernel
// needs only the lead track to be contiguous. The general kernel takes any strides. Operands that
// disagree on their fastest axis go to the transpose kernel, which transpose.hpp plans.
#pragma once

#include "transpose.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Kernels compute offsets and counts in 32 bits. Returns the axis to halve if those could exceed
/// `limit`, or -1 if the loop fits.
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

/// Halves the loop until each piece fits 32-bit offsets, and calls `launch()` with the loop cut
/// down to each piece. Most loops are one piece.
template <class Launch>
STRATA_PLAIN void for_each_piece(loop& l, const gpu_tuning& tuning, const Launch& launch) {
  const int axis = axis_to_split(l, tuning.offset_limit);
  if (axis < 0) return launch();
  visit_halves(l, axis, [&] { for_each_piece(l, tuning, launch); });
}

/// Whether the rows divide into complete packs, which are contiguous and aligned in every track.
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

/// Whether a simplified loop is one aligned row and one piece. This is the commonest launch, and
/// the time for a full plan would show in it.
inline bool is_flat(const loop& l, int pack, const gpu_tuning& tuning) {
  bool flat = l.rank == 1 && l.extent[0] <= tuning.offset_limit / pack_bytes;
  for (const track& t : l) flat = flat && magnitude(t.stride[0]) <= pack_bytes;
  return flat && is_aligned(l, pack);
}

/// The parameters of the aligned kernel for a loop that `is_flat`.
template <int Rank, int Tracks>
elementwise_params<Rank, Tracks> plan_flat(const loop& l, int pack) {
  elementwise_params<Rank, Tracks> params{};
  params.grid.rank = 1;
  params.grid.items = static_cast<unsigned>(l.extent[0] / pack);
  for (int k = 0; k < Tracks; ++k) {
    const track& t = l.tracks[k];
    params.tracks[k] = {t.is_memory() ? t.data + t.start : nullptr,
                        t.is_memory() ? 0 : t.start,
                        {},
                        static_cast<unsigned>(t.stride[0]),
                        {}};
  }
  return params;
}

/// Plans one piece of a simplified loop, filling `grid` and one of `tracks` for each track.
STRATA_PLAIN gpu_plan plan_gpu(const loop& l, const gpu_kernels& kernels, const gpu_tuning& tuning,
                               gpu_grid& grid, gpu_track* tracks) {
  if (kernels.transposes) {
    int across = cross_axis(l);
    // Rows of narrow elements that are too short for packs, such as the channels of pixels, also go
    // through patches. For wider elements, the general kernel is faster.
    const bool has_short_rows =
        l.rank > 1 && l.extent[0] < 2 * index_t{kernels.pack} && kernels.pack > 4;
    if (across == 0 && has_short_rows && !is_aligned(l, kernels.pack)) across = 1;
    if (across != 0) {
      const gpu_plan transposing = plan_transpose(l, across, kernels.pack, tuning, grid, tracks);
      if (transposing.blocks > 0) return transposing;
    }
  }
  const track* lead = lead_track(l);
  const int pack = kernels.pack;
  gpu_path path = gpu_path::general;
  index_t row_items = l.extent[0];
  grid.align_mask = 0;
  if (pack > 1 && is_aligned(l, pack)) {
    path = gpu_path::aligned;
    row_items /= pack;
  } else if (pack > 1 && lead->stride[0] == lead->size && l.extent[0] >= 2 * index_t{pack}) {
    path = gpu_path::rows;
    // Packs start where the lead track is aligned to a pack. Aligning to a sector or a cache line
    // gained nothing: warps then touch fewer lines, but more threads idle at the ends of each row.
    const index_t alignment = index_t{pack} * lead->size;
    grid.align_mask = static_cast<unsigned>(alignment - 1);
    row_items = divide_up(l.extent[0] + phases_of(l, *lead, 0, alignment).most, pack);
  }

  describe_rows(l, pack, row_items, grid, tracks);
  const int per_thread = path == gpu_path::general ? kernels.general_count : 1;
  const index_t blocks = divide_up(grid.items, index_t{thread_block_size} * per_thread);
  return {path, static_cast<unsigned>(blocks), 0};
}

}  // namespace strata::inline STRATA_ABI::detail
