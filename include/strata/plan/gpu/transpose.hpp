// Plans the transpose kernel, for a loop whose operands disagree on their fastest axis.
//
// Each thread block takes a *patch*: a rectangle of the loop. Its threads take packs *along* one
// axis, and load and store most tracks directly. A track that is contiguous *across* that axis
// would not coalesce that way, so the thread block copies it through shared memory, in *runs* that
// are contiguous in global memory. gpu/transpose.hpp has the kernel.
#pragma once

#include "grid.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr index_t shared_bytes_limit = 48 << 10;  // for a thread block, without opting in

struct patch_shape {
  int along, across;      // axes of the loop
  index_t length, width;  // elements along and across
  index_t steps;          // indices along: the length, plus the spread of the rows' phases
  int pack;
  bool shifted;  // whether alignment moves any row's packs
};

/// Whether a track goes through shared memory. A written track does so only if its runs have no
/// gaps, since runs are stored whole.
inline bool goes_through_shared(const track& t, int along, int across) {
  return runs_across(t, along, across) &&
         (!t.is_written() || magnitude(t.stride[across]) == t.size);
}

/// Lays out a track's elements of a patch from `offset` bytes into shared memory. Fills in `out`,
/// and returns the offset at which they end.
STRATA_RARE index_t place_in_shared(const loop& l, const track& t, const patch_shape& patch,
                                    index_t offset, shared_layout& out) {
  const index_t along = t.stride[patch.along];
  const index_t across = t.stride[patch.across];
  // The bytes that one step covers across the patch, and the gap from there to the next step.
  const index_t step_bytes = (patch.width - 1) * magnitude(across) + t.size;
  const index_t gap = magnitude(along) - step_bytes;
  // Usually each step is a run of its own. Short steps that follow each other in memory, such as
  // the channels of an image's pixels, are joined into longer runs.
  const bool joined = patch.width == l.extent[patch.across] &&
                      step_bytes < 4 * index_t{pack_bytes} &&
                      (gap == 0 || (gap > 0 && gap <= pack_bytes && !t.is_written()));
  // The low bits of `bits` are 0 only if every patch starts at an aligned address.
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
    // A misaligned run needs a spare vector, and a pitch that preserves addresses modulo a vector.
    pitch =
        round_up(step_bytes, pack_bytes) + (aligned ? 0 : pack_bytes + (along & (pack_bytes - 1)));
  }
  const index_t run = (run_steps - 1) * magnitude(along) + step_bytes;
  // Neighbouring threads are a pack's steps apart. If that is an even number of vectors they
  // collide in the banks, so add one vector after each pack's steps, where no run crosses.
  const bool skewed = run_steps <= patch.pack && (!joined || aligned) &&
                      pitch * patch.pack % (2 * index_t{pack_bytes}) == 0;
  const index_t skew = skewed ? pack_bytes : 0;
  // Negative strides put elements before the origin.
  const index_t to_last = (patch.steps - 1) * magnitude(pitch);
  const index_t before =
      round_up((pitch < 0 ? to_last : 0) + (across < 0 ? step_bytes : 0), pack_bytes);
  const index_t after = (pitch < 0 ? 0 : to_last) + patch.steps / patch.pack * skew +
                        (across < 0 ? t.size : step_bytes);
  out.origin = static_cast<int>(offset + before);
  out.pitch = static_cast<int>(pitch);
  out.skew = static_cast<int>(skew);
  out.run_steps = static_cast<int>(run_steps);
  out.run_vectors = make_divider(divide_up(run + (aligned ? 0 : pack_bytes - 1), pack_bytes));
  return offset + before + round_up(after, pack_bytes) + pack_bytes;
}

/// Builds the grid, whose order decides which patches run at the same time. The axis along comes
/// first. The axis across usually comes last, so that concurrent thread blocks write one long range
/// of memory. It comes second if neighbours across gain more from running together, because their
/// runs are short or share the sectors at their ends.
STRATA_RARE void order_patches(const loop& l, const patch_shape& patch, index_t patches_along,
                               const gpu_tuning& tuning, gpu_grid& grid, gpu_track* tracks) {
  bool across_next = false;
  for (const track& t : l) {
    if (!goes_through_shared(t, patch.along, patch.across)) continue;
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
  add_grid_axis(l, -1, patches_along, grid, tracks);
  if (across_next) add_across();
  for (int d = 0; d < l.rank; ++d) {
    if (d != patch.along && d != patch.across) add_grid_axis(l, d, l.extent[d], grid, tracks);
  }
  if (!across_next) add_across();
}

/// Plans one piece of a simplified loop in which some track is fastest on axis `across`. Returns a
/// plan with no thread blocks if patches would not pay, or would not fit in shared memory.
STRATA_RARE gpu_plan plan_transpose(const loop& l, int across, int pack, const gpu_tuning& tuning,
                                    gpu_grid& grid, gpu_track* tracks) {
  const gpu_plan none{gpu_path::transpose, 0, 0};
  const track& lead = *lead_track(l);
  int along = 0;
  // If the lead's rows are too short for packs, as when channels are written last, the axes swap
  // roles and the lead goes through shared memory.
  if (l.extent[0] * lead.size < 4 * index_t{pack_bytes} && l.extent[across] > l.extent[0]) {
    swap_values(along, across);
  }
  index_t bytes_per_index = 0;  // of shared memory for each index of a patch
  index_t widest = 0;
  bool shares_output = false;
  for (const track& t : l) {
    if (!goes_through_shared(t, along, across)) continue;
    bytes_per_index += magnitude(t.stride[across]);
    widest = greater(widest, magnitude(t.stride[across]));
    shares_output = shares_output || t.is_written();
  }
  if (bytes_per_index == 0) return none;

  // Aligning each row's packs makes a patch ragged, and runs can be stored only from a rectangle.
  const bool aligns = pack > 1 && !shares_output && lead.stride[along] == lead.size;
  const index_t alignment = aligns ? greater<index_t>(tuning.patch_alignment, pack * lead.size) : 1;
  const phases phase = aligns ? phases_of(l, lead, along, alignment) : phases{0, 0};
  const index_t length = l.extent[along] + phase.most;
  // Up to sixteen neighbouring threads share a row, and take up to 128 elements. In rows that are
  // short or ragged they take only 64, since more threads would idle.
  const index_t group_elements = phase.most != 0 || length < 512 ? 64 : 128;
  const int group_shift = lesser(4, log2_down(group_elements / pack));
  const index_t group = greater<index_t>(index_t{pack} << group_shift, alignment / lead.size);

  // Ragged patches take more instructions for each byte. Smaller ones let more thread blocks share
  // a multiprocessor, so that some load while the others compute.
  const index_t patch_bytes = tuning.patch_bytes / (phase.most != 0 ? 2 : 1);

  // Widen the patch until its runs are long enough. Then lengthen it to fill the shared memory. The
  // patches are evened out in both directions.
  patch_shape patch{along, across, 0, 1, 0, pack, phase.most != 0};
  while (2 * patch.width * widest <= tuning.patch_run &&
         2 * patch.width * bytes_per_index * group <= patch_bytes) {
    patch.width *= 2;
  }
  const index_t even_width = divide_up(l.extent[across], divide_up(l.extent[across], patch.width));
  patch.width =
      lesser(patch.width, round_up(even_width, divide_up(tuning.patch_alignment, widest)));
  patch.width = lesser(patch.width, l.extent[across]);
  index_t groups = greater<index_t>(1, patch_bytes / (patch.width * bytes_per_index * group));
  describe_tracks(l, along, across, pack, tracks);
  index_t shared_bytes = 0;
  for (;;) {
    patch.length = round_up(divide_up(length, divide_up(length, groups * group)), group);
    patch.steps = patch.length + phase.most - phase.least;
    shared_bytes = 0;
    for (int k = 0; k < l.track_count; ++k) {
      if (!goes_through_shared(l.tracks[k], along, across)) continue;
      shared_bytes = place_in_shared(l, l.tracks[k], patch, shared_bytes, tracks[k].patch);
    }
    if (shared_bytes <= shared_bytes_limit) break;
    // With its padding, the patch does not fit. Shorten it, or else narrow it.
    if (groups == 1 && patch.width == 1) return none;
    (groups > 1 ? groups : patch.width) /= 2;
  }
  if (lesser(patch.length, l.extent[along]) * patch.width < tuning.least_patch) return none;

  grid.length = static_cast<int>(l.extent[along]);
  grid.width = static_cast<int>(l.extent[across]);
  grid.align_mask = static_cast<unsigned>(alignment - 1);
  grid.patch_length = static_cast<int>(patch.length);
  grid.patch_width = make_divider(patch.width);
  grid.least_phase = phase.least;
  grid.most_phase = phase.most;
  grid.group_shift = group_shift;
  grid.patch_packs = static_cast<unsigned>(patch.length / pack * patch.width);
  order_patches(l, patch, divide_up(length, patch.length), tuning, grid, tracks);
  return {gpu_path::transpose, grid.items, static_cast<int>(shared_bytes)};
}

}  // namespace strata::inline STRATA_ABI::detail
