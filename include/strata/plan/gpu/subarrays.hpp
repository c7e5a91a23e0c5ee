// Plans the subarrays kernel, for a loop with lanes, sub-views or scratch. Each thread makes one
// call at a time.
//
// If the subarrays of neighbouring calls interleave in memory, as the columns of a matrix do, the
// threads' accesses coalesce as they are. If each subarray is compact, as a row is, they would not,
// so the thread block copies the subarrays through shared memory.
#pragma once

#include "grid.hpp"

namespace strata::inline STRATA_ABI::detail {

inline bool is_subarray(const track& t) { return t.is_memory() && t.subarray_bytes() > 0; }

/// Whether a subarray's elements are closer to each other than to those of the next call. `t`
/// points to the subarray's two tracks.
inline bool is_compact(const track* t) {
  const index_t apart = magnitude(t->stride[0]);
  return apart > pack_bytes && magnitude(t[1].start) * t->size < apart;
}

/// The bytes from one call's subarray to the next in shared memory. An odd number of vectors
/// spreads the threads of a warp over the banks.
inline index_t shared_pitch(const track& t) {
  return (divide_up(t.subarray_bytes(), pack_bytes) | 1) * pack_bytes;
}

/// The shared memory that one call needs, or 0 if its subarrays stay in global memory. Either all
/// of them are copied or none is, so that the compiler knows which memory the function's loads go
/// to.
inline index_t shared_bytes_per_call(const loop& l, const gpu_tuning& tuning) {
  bool pays = false;
  index_t bytes = 0;
  for (const track& t : l) {
    if (!is_subarray(t)) continue;
    if (!t.whole->is_evenly_spaced || t.whole->alignment > pack_bytes) return 0;
    pays = pays || is_compact(&t);
    bytes += shared_pitch(t);
    if (bytes > tuning.longest_subarray) return 0;
  }
  return pays ? bytes : 0;
}

/// Whether there are several operands with subarrays, and all of one size. An empty one has no
/// track in memory, so the kernel must say how many it has.
inline bool has_even_subarrays(const loop& l, int operands) {
  const track* first = nullptr;
  int count = 0;
  for (const track& t : l) {
    if (!is_subarray(t)) continue;
    if (first == nullptr) first = &t;
    if (t.subarray_bytes() != first->subarray_bytes()) return false;
    ++count;
  }
  return count > 1 && count == operands;
}

/// Plans one piece of a simplified loop. It has that many `operands` with lanes or sub-views.
STRATA_RARE gpu_plan plan_subarrays(const loop& l, int operands, const gpu_tuning& tuning,
                                    gpu_grid& grid, gpu_track* tracks) {
  const index_t shared = shared_bytes_per_call(l, tuning);
  // Without shared memory, long rows are aligned and padded to whole warps. A warp that stores
  // whole sectors need not wait for its neighbours to complete them.
  grid.least_phase = shared > 0 ? 0 : warp_phase(l);
  const bool pads = shared == 0 && l.extent[0] >= 4 * warp_threads;
  describe_rows(l, 1, round_up(l.extent[0] + grid.least_phase, pads ? warp_threads : 1), grid,
                tracks);

  // Limit the calls of a thread block, and the number of thread blocks, to the memory allowed. If
  // there are fewer threads than calls, the kernel loops.
  index_t scratch = 0;
  for (const track& t : l) scratch += t.mode == access::scratch ? t.subarray_bytes() : 0;
  index_t calls = lesser<index_t>(subarray_threads, grid.items);
  if (shared > 0) calls = clamped<index_t>(subarray_bytes / shared, 1, calls);
  if (scratch > 0) calls = clamped<index_t>(tuning.scratch_bytes / scratch, 1, calls);
  index_t blocks = divide_up(grid.items, calls);
  if (scratch > 0) {
    blocks = clamped<index_t>(tuning.scratch_bytes / (scratch * calls), 1,
                              lesser(blocks, tuning.scratch_blocks));
  }
  grid.calls = static_cast<unsigned>(calls);
  const bool is_even = shared > 0 && has_even_subarrays(l, operands);
  grid.even_pitch = is_even ? static_cast<unsigned>(shared / operands) : 0;

  gpu_plan plan{shared > 0 ? gpu_path::shared_subarrays : gpu_path::subarrays,
                static_cast<unsigned>(blocks), 0};
  for (int k = 0; k < l.track_count; ++k) {
    const track& t = l.tracks[k];
    tracks[k].subarray = {};
    if (is_subarray(t) && !t.is_written()) {
      if (plan.inputs == nullptr) plan.inputs = tracks[k].data;
      tracks[k].start = t.address() - reinterpret_cast<index_t>(plan.inputs);
    }
    if (t.mode == access::scratch) {
      tracks[k].start = plan.scratch_bytes;
      plan.scratch_bytes += round_up(blocks * calls * t.subarray_bytes(), 256);
    } else if (shared > 0 && is_subarray(t)) {
      const index_t size = t.whole->subarray_size;
      if (is_even)
        plan.shared_bytes = static_cast<int>(round_up(plan.shared_bytes, region_bytes(operands)));
      // The threads that copy one compact subarray together: one for each 64 bytes, within limits.
      const index_t group =
          clamped<index_t>(t.subarray_bytes() / 64, lesser<index_t>(size, 8), subarray_threads);
      tracks[k].subarray = {plan.shared_bytes / pack_bytes,
                            static_cast<int>(shared_pitch(t) / pack_bytes), static_cast<int>(size),
                            is_compact(&t) ? log2_up(group) : 0};
      plan.shared_bytes += static_cast<int>(calls * shared_pitch(t));
    }
  }
  return plan;
}

}  // namespace strata::inline STRATA_ABI::detail
