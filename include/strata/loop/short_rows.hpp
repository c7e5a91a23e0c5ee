// Lengthens the rows of a loop such as `image + channel_values`, whose innermost axis is short only
// because a small operand repeats along the next one.
//
// Neither back end is fast on rows of a few elements. So the small operand is copied many times in
// a row, and that many rows of the loop are then joined into one.
#pragma once

#include "../runtime/memory/temp_buffer.hpp"
#include "prepared_loop.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Rewrites a simplified loop if that pays. The rows that are left over make a second loop.
class joined_rows {
 public:
  joined_rows(const prepared_loop& p, memory_kind where, loop_copier copier) {
    if (p.l.rank > 1 && p.l.extent[0] < short_row && p.l.size() >= least_loop)
      join(p.call, p.l, where, copier);
  }

  /// Turns the loop into the one over the rows that were left over. Returns false if there is none,
  /// or it has been run.
  bool next(loop& l) { return rest_.rank != 0 && restore_rest(l); }

 private:
  static constexpr index_t short_row = 64;        // elements
  static constexpr index_t least_loop = 1 << 19;  // elements; the copies must cost little beside it
  static constexpr index_t most_repeats = 1024;   // a multiple of every vector's length

  static bool continues(const loop& l, const track& t) {
    return t.stride[1] == t.stride[0] * l.extent[0];
  }

  /// The bytes for the copies of a track that repeats. It gets a long row for each of its own rows.
  static index_t bytes_for(const loop& l, const track& t, index_t repeats) {
    index_t count = l.extent[0] * repeats;
    for (int d = 2; d < l.rank; ++d) count *= t.stride[d] != 0 ? l.extent[d] : 1;
    return round_up(count * t.size, host_alignment);
  }

  STRATA_RARE void join(const char* call, loop& l, memory_kind where, loop_copier copier) {
    index_t repeats = most_repeats;
    while (repeats * 8 > l.extent[1] && repeats > 16) repeats /= 2;
    index_t bytes = 0;
    for (const track& t : l) {
      if (continues(l, t)) continue;
      if (t.mode != access::read || t.whole != nullptr || t.stride[1] != 0) return;
      bytes += bytes_for(l, t, repeats);
    }
    if (l.extent[1] < repeats || bytes > l.size() / 64) return;

    memory_ = temp_buffer(call, where, bytes);
    char* next = memory_.data();
    for (track& t : l) {
      if (continues(l, t)) continue;
      char* const to = next;
      next += bytes_for(l, t, repeats);
      repeat(call, l, t, repeats, to, copier);
    }
    const index_t joined = l.extent[1] / repeats;
    if (joined * repeats != l.extent[1]) {
      rest_ = l;
      rest_.extent[0] *= l.extent[1] - joined * repeats;
      rest_.extent[1] = 1;
    }
    l.extent[0] *= repeats;
    l.extent[1] = joined;
    for (track& t : l) {
      t.stride[1] *= repeats;
      rest_tracks_.add(t).start += joined * t.stride[1];
    }
    merge_axes(l);
  }

  /// Copies a track's rows to `to`, each `repeats` times, and points the track there.
  STRATA_RARE static void repeat(const char* call, const loop& l, track& t, index_t repeats,
                                 char* to, loop_copier copier) {
    track pair[2] = {{to, 0, {}, t.size, access::discard, false, 0}, t};
    loop copy{l.rank, {}, pair, 2};
    index_t stride = t.size;
    for (int d = 0; d < l.rank; stride *= copy.extent[d++]) {
      const bool moves = d == 0 || t.stride[d] != 0;
      copy.extent[d] = d == 1 ? repeats : moves ? l.extent[d] : 1;
      pair[0].stride[d] = stride;
      t.stride[d] = moves ? stride : 0;
    }
    copier({call, copy});
    t.data = to;
    t.start = 0;
  }

  STRATA_RARE bool restore_rest(loop& l) {
    l = rest_;
    rest_.rank = 0;
    track* own = l.tracks;
    for (const track& t : rest_tracks_) *own++ = t;
    merge_axes(l);
    return true;
  }

  temp_buffer memory_;
  loop rest_{};
  small_vector<track> rest_tracks_;  // a back end rearranges those of the loop
};

}  // namespace strata::inline STRATA_ABI::detail
