// Cuts a loop into blocks for the CPU: rows along axis 0, stacked along axis 1.
#pragma once

#include "../loop.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Measured on Zen 5 against the cases of strata-bench and their sweep.
struct cpu_tuning {
  index_t short_row = 8;             // elements; such rows are walked along another axis
  index_t panel_length = 256;        // a transposed tile, in elements along the rows
  index_t panel_run = 1024;          // and in bytes across them
  index_t flat_panel_bytes = 16384;  // a tile of few rows, such as channels, grows to this
  index_t gather_bytes = 512;    // staged at a time otherwise: little, so all streams keep moving
  index_t least_gathered = 512;  // elements; smaller loops are not worth a buffer
  index_t panel_elements = 1 << 16;    // at most, so that threads get even shares
  index_t streaming_bytes = 16 << 20;  // outputs this large would leave the cache anyway
  // Bytes of a tile's row; other rows need twice as many. Shorter ones have too many partial
  // cache lines.
  index_t streaming_row = 512;
  index_t subarray_bytes = 512 << 10;  // staged at a time: half of L2
};

inline constexpr cpu_tuning default_cpu_tuning;

/// What a body's vectorised loop asks of a track.
struct cpu_track {
  index_t dense_step;
  bool can_gather;
};

enum class cpu_path {
  strided,   // any steps, one element at a time
  dense,     // vectorised; tracks with other steps go through a buffer
  streaming  // the same, with discarded outputs stored past the cache
};

struct cpu_plan {
  cpu_path path;
  index_t length, rows;  // of a block
  bool gathers;          // on the strided path, parts
  bool transposes;
  index_t piece = length;  // elements of a row that are staged at a time
};

inline bool needs_gather(const track& t, const cpu_track& wish) {
  return t.stride[0] != wish.dense_step && wish.dense_step != any_step;
}

/// Whether the vectorised loop can serve a track whose step is that times `direction`. Outputs are
/// staged only to reverse them.
inline bool suits_vectors(const track& t, const cpu_track& wish, index_t direction) {
  const index_t step = t.stride[0] * direction;
  return step == wish.dense_step || wish.dense_step == any_step ||
         (wish.can_gather && (!t.is_written() || step == -t.size));
}

inline bool suits_vectors(const loop& l, const cpu_track* wishes, index_t direction) {
  for (const track& t : l) {
    if (!suits_vectors(t, *wishes++, direction)) return false;
  }
  return true;
}

/// Whether a part's elements are a cache line apart, but next to those of the next call.
inline bool needs_subarray_gather(const track* t, const cpu_track& wish) {
  return wish.can_gather && t->subarray_bytes() > 0 && t->whole->is_run && t->is_memory() &&
         magnitude(t[1].start) * t->size >= 64 && t->whole->subarray_size >= 8 &&
         (t->stride[0] == t->size || (t->stride[0] == -t->size && !t->is_written()));
}

/// Brings the axis that blocks are stacked along to position 1, and returns whether a track is
/// fastest along it.
inline bool choose_panel_axes(loop& l, const cpu_tuning& tuning) {
  int across = cross_axis(l);
  if (l.extent[0] < tuning.short_row) {
    const int other = across != 0 ? across : 1;
    if (l.extent[other] >= 2 * tuning.short_row) {
      swap_axes(l, 0, other);
      across = other;
    }
  }
  if (across > 1) swap_axes(l, 1, across);
  return across != 0;
}

/// Gives a simplified loop an axis 1 if it has none.
inline void pad_to_two_axes(loop& l) {
  if (l.rank > 1) return;
  l.extent[l.rank++] = 1;
  for (track& t : l) t.stride[1] = 0;
}

/// The most elements in a block that gives every thread an even share.
inline index_t largest_panel(const loop& l, int threads, const cpu_tuning& tuning) {
  const index_t panels_a_thread = 8;
  return clamped<index_t>(l.size() / (threads * panels_a_thread), 1, tuning.panel_elements);
}

/// Plans a simplified loop that has no vectorised form, keeping its axes.
STRATA_RARE cpu_plan plan_subarrays_on_cpu(loop& l, const cpu_track* wishes, int threads,
                                           const cpu_tuning& tuning) {
  pad_to_two_axes(l);
  index_t staged = 0;
  for (int k = 0; k < l.track_count; ++k) {
    if (needs_subarray_gather(l.tracks + k, wishes[k])) staged += l.tracks[k].subarray_bytes();
  }
  const index_t most = largest_panel(l, threads, tuning);
  const index_t fewest = 16;  // calls staged together; fewer would use little of each cache line
  if (staged > 0 && staged <= 16 * tuning.subarray_bytes / fewest && l.extent[0] >= fewest / 4) {
    const index_t calls = lesser(most, tuning.subarray_bytes / staged) / fewest * fewest;
    return {cpu_path::strided, lesser(l.extent[0], clamped<index_t>(calls, fewest, 1024)), 1, true,
            true};
  }
  const index_t length = lesser(l.extent[0], most);
  return {cpu_path::strided, length, lesser(l.extent[1], most / length), false, false};
}

/// Plans a simplified loop, whose axes it may reorder.
STRATA_RARE cpu_plan plan_cpu(loop& l, const cpu_track* wishes, int threads,
                              const cpu_tuning& tuning) {
  pad_to_two_axes(l);
  const bool transposes = choose_panel_axes(l, tuning);
  const index_t size = l.size();
  // Windows cannot be staged, so the loop takes their direction.
  if (!suits_vectors(l, wishes, 1) && suits_vectors(l, wishes, -1)) reverse_axis(l, 0);
  cpu_plan plan{cpu_path::dense, l.extent[0], l.extent[1], false, transposes};

  index_t widest = 1;
  index_t discarded = 0;
  bool gathers_outputs = false;
  for (int k = 0; k < l.track_count; ++k) {
    const track& t = l.tracks[k];
    widest = greater<index_t>(widest, t.size);
    if (t.mode == access::discard) discarded = greater<index_t>(discarded, t.size);
    if (!needs_gather(t, wishes[k])) continue;
    plan.gathers = true;
    gathers_outputs = gathers_outputs || t.is_written();
  }
  const bool vectorises =
      suits_vectors(l, wishes, 1) && (!plan.gathers || size >= tuning.least_gathered);
  if (!vectorises) {
    plan.path = cpu_path::strided;
    plan.gathers = false;
  }

  const index_t piece = greater<index_t>(64, tuning.gather_bytes / widest);
  if (transposes) {
    // Unstaged, a tile's cache lines must stay in L1 from one row to the next.
    const index_t shrink = plan.gathers ? 1 : 8;
    plan.rows = lesser(plan.rows, greater<index_t>(1, tuning.panel_run / shrink / widest));
    const index_t length =
        greater(tuning.panel_length / shrink,
                tuning.flat_panel_bytes / (widest * plan.rows) / shrink / 64 * 64);
    plan.length = lesser(plan.length, length);
  } else if (plan.gathers) {
    plan.rows = lesser(plan.rows, greater<index_t>(1, 2 * piece / plan.length));
  }
  if (threads > 1) {
    const index_t most = largest_panel(l, threads, tuning);
    plan.length = lesser(plan.length, most > 64 ? most / 64 * 64 : most);
    plan.rows = lesser(plan.rows, most / plan.length);
  }
  plan.piece = transposes || plan.length <= 2 * piece ? plan.length : piece;
  if (vectorises && !gathers_outputs && discarded != 0 &&
      size >= tuning.streaming_bytes / discarded &&
      plan.length * discarded >= tuning.streaming_row * (transposes ? 1 : 2)) {
    plan.path = cpu_path::streaming;
  }
  return plan;
}

}  // namespace strata::inline STRATA_ABI::detail
