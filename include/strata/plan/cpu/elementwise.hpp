// Plans a loop for the CPU: cuts it into panels and chooses the inner loop that runs them.
//
// A *panel* is a 2-D piece of the loop: some rows along axis 0, stacked along axis 1. Threads take
// even shares of the panels. The vectorised inner loop is compiled for unit strides, so an operand
// with any other stride is first *gathered* into a small dense buffer.
#pragma once

#include "../loop.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Measured on Zen 5 against the cases of strata-bench and their sweep.
struct cpu_tuning {
  index_t short_row = 8;             // elements; with shorter rows, another axis is innermost
  index_t panel_length = 256;        // elements along a row of a transposing panel
  index_t panel_run = 1024;          // bytes across the rows of a transposing panel
  index_t flat_panel_bytes = 16384;  // one with few rows, such as channels, grows to this
  /// Gathered at a time from a long row in memory: little, so that all operands keep streaming in.
  index_t gather_bytes = 1024;
  /// The same from the cache, where the cost of starting a piece matters more.
  index_t cached_gather_bytes = 4096;
  index_t cached_bytes = 8 << 20;  // of one operand; a smaller loop is likely to be in the cache
  index_t reversed_row_bytes = 16384;     // reversed rows up to this long are gathered whole
  index_t repeated_row_bytes = 64 << 10;  // of a row that all the rows of a panel share
  index_t least_gathered = 512;           // elements; smaller loops are not worth a buffer
  index_t panel_elements = 1 << 16;       // at most, so that threads get even shares
  index_t streaming_bytes = 16 << 20;     // outputs this large would leave the cache anyway
  /// The fewest bytes in a row of a transposing panel that streams; other panels need twice as
  /// many. Shorter rows have too many partial cache lines.
  index_t streaming_row = 512;
  index_t subarray_bytes = 512 << 10;  // of subarrays gathered at a time: half of L2

  // A reduction prefetches if its planes are short and its tasks large. Small tasks belong to
  // small reductions, which are likely to be in the cache.
  index_t short_plane_bytes = 128 << 10;
  index_t large_task_bytes = 256 << 10;
  index_t prefetched_bytes = 4096;  // of each operand in a panel of such a reduction
};

inline constexpr cpu_tuning default_cpu_tuning;

/// What the vectorised loop of a body needs from one track.
struct track_needs {
  index_t dense_step;  // the step along a row that it was compiled for, or `any_step`
  bool can_gather;     // whether a track with another step can go through a buffer
};

enum class cpu_path {
  strided,   // any steps, one element at a time
  dense,     // vectorised; tracks with other steps go through a buffer
  streaming  // the same, with discarded outputs stored past the cache
};

struct cpu_plan {
  cpu_path path;
  index_t length, rows;  // of a panel
  bool gathers;          // whether some track, or on the strided path some subarray, is gathered
  bool transposes;       // whether some track is fastest across the rows
  index_t gather_length = length;  // elements of a row that are gathered at a time
  bool gathers_outputs = false;
  bool prefetches = false;  // for the tracks that are one stream
};

inline bool needs_gather(const track& t, const track_needs& need) {
  return t.stride[0] != need.dense_step && need.dense_step != any_step;
}

/// Whether the vectorised loop can serve a track if axis 0 is walked in `direction`, 1 or -1. An
/// output goes through a buffer only if it is contiguous and reversed.
inline bool can_vectorise(const track& t, const track_needs& need, index_t direction) {
  const index_t step = t.stride[0] * direction;
  return step == need.dense_step || need.dense_step == any_step ||
         (need.can_gather && (!t.is_written() || step == -t.size));
}

inline bool can_vectorise(const loop& l, const track_needs* needs, index_t direction) {
  for (const track& t : l) {
    if (!can_vectorise(t, *needs++, direction)) return false;
  }
  return true;
}

/// Whether gathering a subarray pays: its elements are at least a cache line apart, but each lies
/// beside the same element of the next call. `t` points to the subarray's two tracks.
inline bool needs_subarray_gather(const track* t, const track_needs& need) {
  return need.can_gather && t->subarray_bytes() > 0 && t->whole->is_evenly_spaced &&
         t->is_memory() && magnitude(t[1].start) * t->size >= 64 && t->whole->subarray_size >= 8 &&
         (t->stride[0] == t->size || (t->stride[0] == -t->size && !t->is_written()));
}

/// Moves the two axes that panels should span to positions 0 and 1. Returns whether the panels
/// transpose, which means that some track is fastest along axis 1.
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

/// The most elements that a panel may have if every thread is to get an even share.
inline index_t largest_panel(const loop& l, int threads, const cpu_tuning& tuning) {
  const index_t panels_per_thread = 8;
  return clamped<index_t>(l.size() / (threads * panels_per_thread), 1, tuning.panel_elements);
}

/// Whether a track runs backwards along each row, but forwards from row to row. Unless its rows are
/// read from their last elements, the processor's prefetcher loses it at the end of each.
inline bool has_reversed_rows(const track& t) { return t.stride[0] == -t.size && t.stride[1] > 0; }

inline bool repeats_its_row(const loop& l, const track& t) {
  return t.stride[1] == 0 && l.extent[1] > 1;
}

/// Whether all rows update the same elements, as they do in most tasks of a reduction.
inline bool accumulates(const loop& l) {
  for (const track& t : l) {
    if (t.is_written() && repeats_its_row(l, t)) return true;
  }
  return false;
}

/// Whether a track goes forwards through memory from row to row and from plane to plane, with few
/// gaps.
inline bool is_one_stream(const loop& l, const track& t) {
  const index_t plane = t.stride[1] * l.extent[1];
  return t.is_memory() && t.stride[0] == t.size && t.stride[1] == t.size * l.extent[0] &&
         l.rank > 2 && t.stride[2] >= plane && t.stride[2] < 2 * plane;
}

/// A reduction takes rows from several parts of a panel at once. If each plane of the loop is
/// short, those parts are too short for the processor's prefetcher. Such a loop gets small panels,
/// and the walker prefetches for it.
STRATA_RARE void plan_prefetching(const loop& l, cpu_plan& plan, const cpu_tuning& tuning) {
  for (const track& t : l) {
    if (!is_one_stream(l, t) || t.stride[2] > tuning.short_plane_bytes) continue;
    if (l.size() < tuning.large_task_bytes / t.size) continue;
    const index_t rows = greater<index_t>(4, tuning.prefetched_bytes / t.stride[1]);
    plan.rows = lesser(plan.rows, rows);
    plan.prefetches = true;
  }
}

/// How many elements of a row to gather at a time, if nothing is transposed. A row of up to twice
/// as many is gathered whole.
STRATA_RARE index_t elements_to_gather(const loop& l, const track_needs* needs,
                                       const cpu_tuning& tuning) {
  index_t widest = 1;
  bool reverses_rows = false;
  for (const track& t : l) {
    const bool is_gathered = needs_gather(t, *needs++);
    if (repeats_its_row(l, t)) continue;  // it stays in the cache
    widest = greater<index_t>(widest, t.size);
    reverses_rows = reverses_rows || (is_gathered && has_reversed_rows(t));
  }
  // The size of a reduction's task says nothing about the cache.
  const bool is_cached = !accumulates(l) && l.size() <= tuning.cached_bytes / widest;
  const index_t bytes = is_cached ? tuning.cached_gather_bytes : tuning.gather_bytes;
  const index_t count = greater<index_t>(64, bytes / widest);
  if (!reverses_rows || l.extent[0] > tuning.reversed_row_bytes / widest) return count;
  return greater(count, divide_up(l.extent[0], 2));
}

/// Plans a simplified loop whose body has no vectorised loop, as when it has subarrays. Keeps the
/// order of the axes.
STRATA_RARE cpu_plan plan_subarrays_on_cpu(loop& l, const track_needs* needs, int threads,
                                           const cpu_tuning& tuning) {
  pad_to_two_axes(l);
  index_t gathered_bytes = 0;
  for (int k = 0; k < l.track_count; ++k) {
    if (needs_subarray_gather(l.tracks + k, needs[k]))
      gathered_bytes += l.tracks[k].subarray_bytes();
  }
  const index_t most = largest_panel(l, threads, tuning);
  const index_t fewest = 16;  // calls gathered together; fewer would waste most of a cache line
  if (gathered_bytes > 0 && gathered_bytes <= 16 * tuning.subarray_bytes / fewest &&
      l.extent[0] >= fewest / 4) {
    const index_t calls = lesser(most, tuning.subarray_bytes / gathered_bytes) / fewest * fewest;
    return {cpu_path::strided, lesser(l.extent[0], clamped<index_t>(calls, fewest, 1024)), 1, true,
            true};
  }
  const index_t length = lesser(l.extent[0], most);
  return {cpu_path::strided, length, lesser(l.extent[1], most / length), false, false};
}

/// Plans a simplified loop, whose axes it may reorder. `needs` has an entry for each track.
STRATA_RARE cpu_plan plan_cpu(loop& l, const track_needs* needs, int threads,
                              const cpu_tuning& tuning) {
  pad_to_two_axes(l);
  const bool transposes = choose_panel_axes(l, tuning);
  const index_t size = l.size();
  // Windows cannot be gathered, so the loop runs in their direction.
  if (!can_vectorise(l, needs, 1) && can_vectorise(l, needs, -1)) reverse_axis(l, 0);
  cpu_plan plan{cpu_path::dense, l.extent[0], l.extent[1], false, transposes};

  index_t widest = 1;
  index_t discarded = 0;
  bool gathers_each_row = false;
  for (int k = 0; k < l.track_count; ++k) {
    const track& t = l.tracks[k];
    widest = greater<index_t>(widest, t.size);
    if (t.mode == access::discard) discarded = greater<index_t>(discarded, t.size);
    if (!needs_gather(t, needs[k])) continue;
    plan.gathers = true;
    gathers_each_row = gathers_each_row || t.is_written() || !repeats_its_row(l, t);
    plan.gathers_outputs = plan.gathers_outputs || t.is_written();
  }
  const bool vectorises =
      can_vectorise(l, needs, 1) && (!plan.gathers || size >= tuning.least_gathered);
  if (!vectorises) {
    plan.path = cpu_path::strided;
    plan.gathers = false;
  }

  // Size the panel: for the cache if it transposes or gathers, and then for the threads.
  index_t at_a_time = elements_to_gather(l, needs, tuning);
  if (transposes) {
    // Without a buffer, the cache lines of a panel must stay in L1 from one row to the next.
    const index_t shrink = plan.gathers ? 1 : 8;
    plan.rows = lesser(plan.rows, greater<index_t>(1, tuning.panel_run / shrink / widest));
    const index_t length =
        greater(tuning.panel_length / shrink,
                tuning.flat_panel_bytes / (widest * plan.rows) / shrink / 64 * 64);
    plan.length = lesser(plan.length, length);
  } else if (plan.gathers && !gathers_each_row) {
    // A repeated row is gathered once for all the rows of a panel.
    at_a_time = plan.length = lesser(plan.length, tuning.repeated_row_bytes / widest);
  } else if (plan.gathers) {
    plan.rows = lesser(plan.rows, greater<index_t>(1, 2 * at_a_time / plan.length));
  } else if (accumulates(l)) {
    plan_prefetching(l, plan, tuning);
  }
  if (threads > 1) {
    const index_t most = largest_panel(l, threads, tuning);
    plan.length = lesser(plan.length, most > 64 ? most / 64 * 64 : most);
    plan.rows = lesser(plan.rows, most / plan.length);
  }
  plan.gather_length = transposes || plan.length <= 2 * at_a_time ? plan.length : at_a_time;
  // Stores past the cache are slower than plain ones if they alternate with short gathers.
  const bool gathers_pieces = plan.gathers && plan.gather_length < plan.length;
  if (vectorises && !plan.gathers_outputs && !gathers_pieces && discarded != 0 &&
      size >= tuning.streaming_bytes / discarded &&
      plan.length * discarded >= tuning.streaming_row * (transposes ? 1 : 2)) {
    plan.path = cpu_path::streaming;
  }
  return plan;
}

}  // namespace strata::inline STRATA_ABI::detail
