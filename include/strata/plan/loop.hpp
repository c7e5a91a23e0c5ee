// A loop with its types erased, and the reordering that both back ends start from.
#pragma once

#include "../core/checks.hpp"
#include "body.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The exponents of the powers of two at or below, and at or above, a number; 0 for less than 1.
constexpr int log2_down(index_t a) { return a <= 1 ? 0 : 63 - __builtin_clzl(a); }
constexpr int log2_up(index_t a) { return a <= 1 ? 0 : log2_down(a - 1) + 1; }

/// All the memory behind a track whose calls reach more than the element at its position.
struct footprint {
  int rank;
  index_t extent[max_rank], stride[max_rank];  // strides in bytes
  index_t origin;                              // of index zero, from the track's first position
  index_t subarray_size;                       // the elements of one call; 0 unless it is a part
  bool is_run;                                 // whether those are evenly spaced
  int alignment;
};

/// The position `start + sum of index[d] * stride[d]`: bytes from `data`, or a plain count.
struct track {
  char* data;
  index_t start;
  index_t stride[max_rank];
  int size;  // of an element; 0 for a count
  access mode;
  bool aliased;  // read-only, and may share memory with a written track
  int operand;   // counted from 1, for messages
  const footprint* whole = nullptr;
  bool is_managed = false;

  bool is_memory() const { return mode != access::count && mode != access::scratch; }
  index_t subarray_bytes() const { return whole == nullptr ? 0 : whole->subarray_size * size; }
  bool is_written() const { return mode == access::write || mode == access::discard; }
  index_t address() const { return reinterpret_cast<index_t>(data) + start; }
};

/// Axis 0 is the innermost. The tracks live with the caller.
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

/// The half-open range of a track's bytes, from its first position.
struct span {
  index_t low, high;
  index_t length() const { return high - low; }
};

/// Elements of `size` bytes at `address + sum of index[d] * stride[d]`.
struct region {
  index_t address;
  int size, rank;
  const index_t *extent, *stride;
};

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

inline span span_of(const region& r) {
  span result{0, r.size};
  for (int d = 0; d < r.rank; ++d) {
    const index_t reach = (r.extent[d] - 1) * r.stride[d];
    (reach < 0 ? result.low : result.high) += reach;
  }
  return result;
}

inline span span_of(const loop& l, const track& t) { return span_of(positions_of(l, t)); }

/// A track that counts from `start`, and as yet moves on no axis.
inline track count_from(index_t start) { return {nullptr, start, {}, 0, access::count, false, 0}; }

/// The track whose order the loop follows: the first written, else the first in memory, else null.
inline const track* lead_of(const loop& l) {
  const track* first = nullptr;
  for (const track& t : l) {
    if (t.is_written()) return &t;
    if (first == nullptr && t.is_memory()) first = &t;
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

/// Drops axes of extent 1 and joins those that continue each other, keeping the order of visits
/// and at least one axis.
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

/// Whether axis `a` belongs inside axis `b`. The lead decides, else the first track that moves on
/// both.
inline bool belongs_inside(const loop& l, const track& lead, int a, int b) {
  const auto decides = [&](const track& t) {
    return t.is_memory() && t.stride[a] != 0 && t.stride[b] != 0;
  };
  const track* judge = &lead;
  for (const track& t : l) {
    if (!decides(*judge)) judge = &t;
  }
  return decides(*judge) && magnitude(judge->stride[a]) < magnitude(judge->stride[b]);
}

/// Rearranges a loop whose order is free, so that `lead` walks forwards through memory on as few
/// axes as possible.
STRATA_PLAIN void follow(loop& l, const track* lead) {
  merge_axes(l);
  if (lead == nullptr) return;
  for (int d = 0; d < l.rank; ++d) {
    if (lead->stride[d] < 0) reverse_axis(l, d);
    for (int e = d; e > 0 && belongs_inside(l, *lead, e, e - 1); --e) swap_axes(l, e, e - 1);
  }
  if (l.rank > 1) merge_axes(l);
}

inline void simplify(loop& l) {
  const track* lead = lead_of(l);
  if (l.rank != 1 || (lead != nullptr && lead->stride[0] < 0)) follow(l, lead);
}

/// Whether a track jumps along axis `along` but has close neighbours along axis `across`.
inline bool runs_across(const track& t, int along, int across) {
  const index_t step = magnitude(t.stride[across]);
  const index_t sector = 32;  // the least that memory delivers
  return t.is_memory() && step != 0 && step < magnitude(t.stride[along]) &&
         (step == t.size || 2 * step <= sector);
}

/// The fastest axis of the first track that disagrees with axis 0, or 0 if all agree.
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

/// Halves an axis and calls `visit` on the loop cut down to each half.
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
