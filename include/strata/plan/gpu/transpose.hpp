// Shapes the tiles for a loop whose operands disagree on their fastest axis.
//
// Threads take packs *along* one axis. Tracks that are close together *across* it go through shared
// memory; the others are loaded and stored directly.
#pragma once

#include "grid.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr index_t shared_bytes_limit = 48 << 10;  // what a block gets without asking

struct tile_shape {
  int along, across;      // axes of the loop
  index_t length, width;  // elements along and across
  index_t steps;          // the length with the elements that alignment adds
  int pack;
  bool shifted;  // whether alignment moves any row's packs
};

/// A written track is staged only if its runs have no gaps, since they are stored whole.
inline bool is_staged(const track& t, int along, int across) {
  return runs_across(t, along, across) &&
         (!t.is_written() || magnitude(t.stride[across]) == t.size);
}

/// Places a track's part of a tile `offset` bytes into shared memory, and returns where it ends.
STRATA_RARE index_t place_in_shared(const loop& l, const track& t, const tile_shape& patch,
                                    index_t offset, shared_layout& out) {
  const index_t along = t.stride[patch.along];
  const index_t across = t.stride[patch.across];
  const index_t row = (patch.width - 1) * magnitude(across) + t.size;
  const index_t gap = magnitude(along) - row;
  // Short rows that follow each other, such as an image's channels, are copied as one run.
  const bool joined = patch.width == l.extent[patch.across] && row < 4 * index_t{pack_bytes} &&
                      (gap == 0 || (gap > 0 && gap <= pack_bytes && !t.is_written()));
  index_t bits = t.address() | (across < 0 ? 1 : 0);
  for (int d = 0; d < l.rank; ++d) bits |= d == patch.along || d == patch.across ? 0 : t.stride[d];

  index_t pitch = along;
  index_t run_steps = 1;
  bool aligned = false;
  if (joined) {
    const index_t pack_stride = along * patch.pack;
    aligned = (bits | pack_stride) % pack_bytes == 0 && along > 0 && !patch.shifted;
    const bool banks_collide = pack_stride % (2 * index_t{pack_bytes}) == 0;
    run_steps = aligned && banks_collide ? patch.pack : patch.steps;
  } else {
    aligned = (bits | along | (patch.width * across)) % pack_bytes == 0;
    pitch = round_up(row, pack_bytes) + (aligned ? 0 : pack_bytes + (along & (pack_bytes - 1)));
  }
  const index_t run = (run_steps - 1) * magnitude(along) + row;
  const bool skewed = run_steps <= patch.pack && (!joined || aligned) &&
                      pitch * patch.pack % (2 * index_t{pack_bytes}) == 0;
  const index_t skew = skewed ? pack_bytes : 0;
  const index_t reach = (patch.steps - 1) * magnitude(pitch);
  const index_t before = round_up((pitch < 0 ? reach : 0) + (across < 0 ? row : 0), pack_bytes);
  const index_t after =
      (pitch < 0 ? 0 : reach) + patch.steps / patch.pack * skew + (across < 0 ? t.size : row);
  out.origin = static_cast<int>(offset + before);
  out.pitch = static_cast<int>(pitch);
  out.skew = static_cast<int>(skew);
  out.run_steps = static_cast<int>(run_steps);
  out.chunks = make_divider(divide_up(run + (aligned ? 0 : pack_bytes - 1), pack_bytes));
  return offset + before + round_up(after, pack_bytes) + pack_bytes;
}

/// Blocks go along first. Then they take the other axes before moving across, so that those running
/// together write one long stretch of memory; unless neighbours across gain more from running
/// together, because their runs are short or share the sectors at their ends.
STRATA_RARE void order_tiles(const loop& l, const tile_shape& patch, index_t tiles_along,
                             const gpu_tuning& tuning, gpu_grid& grid, gpu_track* tracks) {
  bool across_next = false;
  for (const track& t : l) {
    if (!is_staged(t, patch.along, patch.across)) continue;
    const index_t across = t.stride[patch.across];
    const index_t edges = (t.address() + (across < 0 ? t.size : 0)) | t.stride[patch.along];
    across_next =
        across_next || edges % 32 != 0 || patch.width * magnitude(across) < tuning.patch_run;
  }
  const auto add_across = [&] {
    grid.across_axis = grid.rank;
    add_grid_axis(l, -1, divide_up(l.extent[patch.across], patch.width), grid, tracks);
  };
  grid.rank = 0;
  grid.items = 1;
  add_grid_axis(l, -1, tiles_along, grid, tracks);
  if (across_next) add_across();
  for (int d = 0; d < l.rank; ++d) {
    if (d != patch.along && d != patch.across) add_grid_axis(l, d, l.extent[d], grid, tracks);
  }
  if (!across_next) add_across();
}

/// A plan with no blocks means that tiles would not pay or not fit.
STRATA_RARE gpu_plan plan_transpose(const loop& l, int across, int pack, const gpu_tuning& tuning,
                                    gpu_grid& grid, gpu_track* tracks) {
  const gpu_plan none{gpu_path::transpose, 0, 0};
  const track& lead = *lead_of(l);
  int along = 0;
  // Rows too short for packs, such as channels written last, are better staged.
  if (l.extent[0] * lead.size < 4 * index_t{pack_bytes} && l.extent[across] > l.extent[0]) {
    swap_values(along, across);
  }
  index_t staged_bytes = 0;
  index_t widest = 0;
  bool stages_written = false;
  for (const track& t : l) {
    if (!is_staged(t, along, across)) continue;
    staged_bytes += magnitude(t.stride[across]);
    widest = greater(widest, magnitude(t.stride[across]));
    stages_written = stages_written || t.is_written();
  }
  if (staged_bytes == 0) return none;

  // Aligning each row makes a tile ragged, and runs are stored only from rectangular ones.
  const bool aligns = pack > 1 && !stages_written && lead.stride[along] == lead.size;
  const index_t alignment = aligns ? greater<index_t>(tuning.patch_alignment, pack * lead.size) : 1;
  const phases phase = aligns ? phases_of(l, lead, along, alignment) : phases{0, 0};
  const index_t length = l.extent[along] + phase.most;
  // Sixteen neighbouring threads share a row; with bytes eight, or the tile would be too narrow.
  const int group_shift = pack == pack_bytes ? 3 : 4;
  const index_t group = greater<index_t>(index_t{pack} << group_shift, alignment / lead.size);

  tile_shape patch{along, across, 0, 1, 0, pack, phase.most != 0};
  while (2 * patch.width * widest <= tuning.patch_run &&
         2 * patch.width * staged_bytes * group <= tuning.patch_bytes) {
    patch.width *= 2;
  }
  patch.width = lesser(patch.width, l.extent[across]);
  patch.length =
      greater<index_t>(1, tuning.patch_bytes / (patch.width * staged_bytes * group)) * group;
  patch.length = round_up(divide_up(length, divide_up(length, patch.length)), group);
  patch.steps = patch.length + phase.most - phase.least;
  if (lesser(patch.length, l.extent[along]) * patch.width < tuning.least_patch) return none;

  describe_tracks(l, along, across, pack, tracks);
  index_t shared_bytes = 0;
  for (int k = 0; k < l.track_count; ++k) {
    if (!is_staged(l.tracks[k], along, across)) continue;
    shared_bytes = place_in_shared(l, l.tracks[k], patch, shared_bytes, tracks[k].patch);
  }
  if (shared_bytes > shared_bytes_limit) return none;

  grid.length = static_cast<int>(l.extent[along]);
  grid.width = static_cast<int>(l.extent[across]);
  grid.align_mask = static_cast<unsigned>(alignment - 1);
  grid.patch_length = static_cast<int>(patch.length);
  grid.patch_width = make_divider(patch.width);
  grid.least_phase = phase.least;
  grid.most_phase = phase.most;
  grid.group_shift = group_shift;
  grid.patch_packs = static_cast<unsigned>(patch.length / pack * patch.width);
  order_tiles(l, patch, divide_up(length, patch.length), tuning, grid, tracks);
  return {gpu_path::transpose, grid.items, static_cast<int>(shared_bytes)};
}

}  // namespace strata::inline STRATA_ABI::detail
