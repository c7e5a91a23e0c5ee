// A loop as the planners see it: extents and tracks (see body.hpp), with no types. Also the
// functions that reorder, merge and cut its axes, which both back ends start from.
#pragma once

#include "../core/checks.hpp"
#include "body.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The exponents of the powers of two at or below, and at or above, a number; 0 for less than 1.
constexpr int log2_down(index_t a) { return a <= 1 ? 0 : 63 - __builtin_clzl(a); }
constexpr int log2_up(index_t a) { return a <= 1 ? 0 : log2_down(a - 1) + 1; }

/// All the memory of an operand whose calls reach more than one element: a window or a subarray.
struct footprint {
  int rank;
  index_t extent[max_rank], stride[max_rank];  // strides in bytes
  index_t origin;         // bytes from the track's first position to index zero
  index_t subarray_size;  // the elements of one call's subarray; 0 for a window
  bool is_evenly_spaced;  // whether a subarray's elements are evenly spaced
  int alignment;          // of an element
};

/// A position that moves with the loop's indices, as `start + sum of index[d] * stride[d]`. It is
/// an offset in bytes from `data`, or for a *count track* a plain number.
struct track {
  char* data;
  index_t start;
  index_t stride[max_rank];
  int size;  // of an element; 0 for a count
  access mode;
  bool aliased;                      // read-only, and may share memory with a written track
  int operand;                       // counted from 1, for messages
  const footprint* whole = nullptr;  // null unless the operand is a window or a subarray
  bool is_managed = false;

  bool is_memory() const { return mode != access::count && mode != access::scratch; }
  index_t subarray_bytes() const { return whole == nullptr ? 0 : whole->subarray_size * size; }
  bool is_written() const { return mode == access::write || mode == access::discard; }
  index_t address() const { return reinterpret_cast<index_t>(data) + start; }
};

/// The extents of a loop and its tracks. Axis 0 is the innermost. The loop does not own the tracks,
/// so a copy of it shares them.
struct loop {
  int rank;
  index_t extent[max_rank];
  track* tracks;
  int track_count;

  track* begin() const { return tracks; }
  track* end() const { return tracks + track_count; }

  index_t size() const {
    index_t count = 1;
    for (int d = 0; d < rank; ++d) count *= extent[d];
    return count;
  }
};

/// Elements of `size` bytes at `address + sum of index[d] * stride[d]`.
struct region {
  index_t address;
  int size, rank;
  const index_t *extent, *stride;
};

/// The elements at the positions that a track visits.
inline region positions_of(const loop& l, const track& t) {
  return {t.address(), t.size, l.rank, l.extent, t.stride};
}

/// All that the calls may touch through a track. The loop must not have been rearranged.
inline region memory_of(const loop& l, const track& t) {
  if (t.whole == nullptr) return positions_of(l, t);
  return {t.address() + t.whole->origin, t.size, t.whole->rank, t.whole->extent, t.whole->stride};
}

/// The bytes of a region's elements, counting repeated ones once.
inline index_t distinct_bytes(const region& r) {
  index_t bytes = r.size;
  for (int d = 0; d < r.rank; ++d) {
    if (r.stride[d] != 0 && __builtin_mul_overflow(bytes, r.extent[d], &bytes)) return max_index;
  }
  return bytes;
}

/// The bytes from a region's lowest to its highest, as offsets from its `address`.
inline span span_of(const region& r) {
  span result{0, r.size};
  for (int d = 0; d < r.rank; ++d) {
    const index_t reach = (r.extent[d] - 1) * r.stride[d];
    (reach < 0 ? result.low : result.high) += reach;
  }
  return result;
}

inline span span_of(const loop& l, const track& t) { return span_of(positions_of(l, t)); }

/// A count track that starts at `start` and does not yet move on any axis.
inline track count_from(index_t start) { return {nullptr, start, {}, 0, access::count, false, 0}; }

/// The *lead track*, whose memory order the loop follows: the first written track, or else the
/// first in memory. Null if no track is in memory.
inline const track* lead_track(const loop& l) {
  const track* first = nullptr;
  for (const track& t : l) {
    if (t.is_written()) return &t;
    if (first == nullptr && t.is_memory()) first = &t;
  }
  return first;
}

/// Like `lead_track`, but among the tracks of elements only, which leaves out windows and
/// subarrays.
inline const track* lead_element(const loop& l) {
  const track* first = nullptr;
  for (const track& t : l) {
    if (!t.is_memory() || t.whole != nullptr) continue;
    if (t.is_written()) return &t;
    if (first == nullptr) first = &t;
  }
  return first;
}

STRATA_PLAIN void swap_axes(loop& l, int a, int b) {
  swap_values(l.extent[a], l.extent[b]);
  for (track& t : l) swap_values(t.stride[a], t.stride[b]);
}

/// Moves the first position of every track by `count` steps along an axis.
inline void advance(const loop& l, int axis, index_t count) {
  for (track& t : l) t.start += count * t.stride[axis];
}

inline void reverse_axis(const loop& l, int axis) {
  advance(l, axis, l.extent[axis] - 1);
  for (track& t : l) t.stride[axis] = -t.stride[axis];
}

/// Drops axes of extent 1, and joins neighbouring axes where every track steps evenly across both.
/// Keeps the order of the calls, and at least one axis.
STRATA_PLAIN void merge_axes(loop& l) {
  int kept = 0;
  for (int d = 0; d < l.rank; ++d) {
    if (l.extent[d] == 1) continue;
    bool continues = kept > 0;
    for (const track& t : l) {
      continues = continues && t.stride[d] == t.stride[kept - 1] * l.extent[kept - 1];
    }
    if (continues) {
      l.extent[kept - 1] *= l.extent[d];
    } else {
      if (kept != d) swap_axes(l, kept, d);
      ++kept;
    }
  }
  if (kept == 0) {
    l.extent[kept++] = 1;
    for (track& t : l) t.stride[0] = 0;
  }
  l.rank = kept;
}

/// Whether axis `a` should be nested inside axis `b`, because it has the smaller stride. The lead
/// track decides if it moves on both axes. Otherwise the first track in memory that does so
/// decides.
inline bool belongs_inside(const loop& l, const track& lead, int a, int b) {
  const auto decides = [&](const track& t) {
    return t.is_memory() && t.stride[a] != 0 && t.stride[b] != 0;
  };
  const track* decider = &lead;
  for (const track& t : l) {
    if (!decides(*decider)) decider = &t;
  }
  return decides(*decider) && magnitude(decider->stride[a]) < magnitude(decider->stride[b]);
}

/// Reverses, sorts and merges the axes, so that `lead` walks forwards through memory on as few axes
/// as possible. This changes the order of the calls.
STRATA_PLAIN void order_axes_by(loop& l, const track* lead) {
  merge_axes(l);
  if (lead == nullptr) return;
  for (int d = 0; d < l.rank; ++d) {
    if (lead->stride[d] < 0) reverse_axis(l, d);
    for (int e = d; e > 0 && belongs_inside(l, *lead, e, e - 1); --e) swap_axes(l, e, e - 1);
  }
  if (l.rank > 1) merge_axes(l);
}

/// Puts a loop's axes in the order of its lead track. The planners expect such a *simplified* loop.
inline void simplify(loop& l) {
  const track* lead = lead_track(l);
  if (l.rank != 1 || (lead != nullptr && lead->stride[0] < 0)) order_axes_by(l, lead);
}

/// Whether a track is transposed for a loop that walks axis `along`: its elements are contiguous or
/// nearly so on axis `across`, and further apart on `along`.
inline bool runs_across(const track& t, int along, int across) {
  const index_t step = magnitude(t.stride[across]);
  const index_t sector = 32;  // bytes; the least that memory delivers
  return t.is_memory() && step != 0 && step < magnitude(t.stride[along]) &&
         (step == t.size || 2 * step <= sector);
}

/// The fastest axis of the first track that is transposed for axis 0, or 0 if no track is.
STRATA_RARE int cross_axis(const loop& l) {
  for (const track& t : l) {
    int best = 0;
    for (int d = 1; d < l.rank; ++d) {
      if (l.extent[d] > 1 && runs_across(t, best, d)) best = d;
    }
    if (best != 0) return best;
  }
  return 0;
}

/// Cuts the loop down to each half of an axis in turn and calls `visit()`. Then restores the loop.
template <class Visit>
void visit_halves(loop& l, int axis, const Visit& visit) {
  const index_t whole = l.extent[axis];
  const index_t aligned = 256;  // elements; the second half then starts as aligned as the first
  const index_t half = whole > 2 * aligned ? round_up(whole / 2, aligned) : whole / 2;
  l.extent[axis] = half;
  visit();
  l.extent[axis] = whole - half;
  advance(l, axis, half);
  visit();
  advance(l, axis, -half);
  l.extent[axis] = whole;
}

}  // namespace strata::inline STRATA_ABI::detail
