// Lays out a loop whose calls have parts: one call a thread.
//
// Where neighbouring calls' parts interleave in memory, their threads' accesses coalesce as they
// are. Where each part is a stretch of its own, a block copies them through shared memory.
#pragma once

#include "grid.hpp"

namespace strata::inline STRATA_ABI::detail {

inline bool is_part(const track& t) { return t.is_memory() && t.subarray_bytes() > 0; }

/// Whether a part's elements are closer to each other than to the next call's.
inline bool is_a_stretch(const track* t) {
  const index_t apart = magnitude(t->stride[0]);
  return apart > pack_bytes && magnitude(t[1].start) * t->size < apart;
}

/// An odd number of packs spreads the threads of a warp over the banks.
inline index_t shared_pitch(const track& t) {
  return (divide_up(t.subarray_bytes(), pack_bytes) | 1) * pack_bytes;
}

/// The shared memory that a call needs, or 0 if its parts stay where they are. All are staged or
/// none, so that the compiler knows which memory the function's loads go to.
inline index_t staged_bytes_a_call(const loop& l, const gpu_tuning& tuning) {
  bool pays = false;
  index_t bytes = 0;
  for (const track& t : l) {
    if (!is_part(t)) continue;
    if (!t.whole->is_run || t.whole->alignment > pack_bytes) return 0;
    pays = pays || is_a_stretch(&t);
    bytes += shared_pitch(t);
    if (bytes > tuning.longest_subarray) return 0;
  }
  return pays ? bytes : 0;
}

/// Plans one piece of a simplified loop.
STRATA_RARE gpu_plan plan_subarrays(const loop& l, const gpu_tuning& tuning, gpu_grid& grid,
                                    gpu_track* tracks) {
  const index_t staged = staged_bytes_a_call(l, tuning);
  // Warps that store whole sectors need not wait for their neighbours to complete them.
  grid.least_phase = staged > 0 ? 0 : warp_phase(l);
  const bool pads = staged == 0 && l.extent[0] >= 4 * warp_threads;
  describe_rows(l, 1, round_up(l.extent[0] + grid.least_phase, pads ? warp_threads : 1), grid,
                tracks);

  index_t scratch = 0;
  for (const track& t : l) scratch += t.mode == access::scratch ? t.subarray_bytes() : 0;
  index_t calls = lesser<index_t>(subarray_threads, grid.items);
  if (staged > 0) calls = clamped<index_t>(tuning.subarray_bytes / staged, 1, calls);
  if (scratch > 0) calls = clamped<index_t>(tuning.scratch_bytes / scratch, 1, calls);
  index_t blocks = divide_up(grid.items, calls);
  if (scratch > 0) {
    blocks = clamped<index_t>(tuning.scratch_bytes / (scratch * calls), 1,
                              lesser(blocks, tuning.scratch_blocks));
  }
  grid.calls = static_cast<unsigned>(calls);

  gpu_plan plan{staged > 0 ? gpu_path::shared_subarrays : gpu_path::subarrays,
                static_cast<unsigned>(blocks), 0};
  for (int k = 0; k < l.track_count; ++k) {
    const track& t = l.tracks[k];
    tracks[k].subarray = {};
    if (is_part(t) && !t.is_written()) {
      if (plan.inputs == nullptr) plan.inputs = tracks[k].data;
      tracks[k].start = t.address() - reinterpret_cast<index_t>(plan.inputs);
    }
    if (t.mode == access::scratch) {
      tracks[k].start = plan.scratch_bytes;
      plan.scratch_bytes += round_up(blocks * calls * t.subarray_bytes(), 256);
    } else if (staged > 0 && is_part(t)) {
      const index_t size = t.whole->subarray_size;
      const index_t group =
          clamped<index_t>(t.subarray_bytes() / 64, lesser<index_t>(size, 8), subarray_threads);
      tracks[k].subarray = {plan.shared_bytes / pack_bytes,
                            static_cast<int>(shared_pitch(t) / pack_bytes), static_cast<int>(size),
                            is_a_stretch(&t) ? log2_up(group) : 0};
      plan.shared_bytes += static_cast<int>(calls * shared_pitch(t));
    }
  }
  return plan;
}

}  // namespace strata::inline STRATA_ABI::detail
