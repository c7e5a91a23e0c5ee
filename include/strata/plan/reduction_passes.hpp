// Links the passes of a reduction: one pass writes accumulators to a temporary buffer, and the next
// is a loop over that buffer. See reducer.hpp for the terms.
#pragma once

#include "loop.hpp"

namespace strata::inline STRATA_ABI::detail {

inline track& result_track(const loop& l) { return l.tracks[l.track_count - 1]; }
inline bool is_reduced(const loop& l, int axis) { return result_track(l).stride[axis] == 0; }

/// The layout of the buffer between two passes, and the loop of the second.
class further_pass {
 public:
  /// Redirects the result track of `first` to a dense buffer of accumulators of `size` bytes. The
  /// buffer has a row for each of `splits`, with an accumulator for each result. If `splits` is 0,
  /// it has one accumulator for every call.
  STRATA_RARE further_pass(const loop& first, int size, index_t splits)
      : tracks_{{nullptr, 0, {}, size, access::read, false, 0},
                count_from(result_track(first).start)} {
    track& result = result_track(first);
    result.start = 0;
    for (int d = 0; d < first.rank; ++d) {
      if (splits != 0 && result.stride[d] == 0) continue;
      tracks_[1].stride[rank_] = result.stride[d];
      result.stride[d] = row_;
      add_axis(first.extent[d]);
      row_ *= first.extent[d];
    }
    if (splits > 1) add_axis(splits);
    bytes_ = row_ * greater<index_t>(splits, 1) * size;
  }

  index_t row() const { return row_; }  // accumulators for each split
  index_t bytes() const { return bytes_; }

  /// The simplified loop over the accumulators, which lie at `data`.
  STRATA_RARE loop over(char* data) {
    tracks_[0].data = data;
    loop l{rank_, {}, tracks_, 2};
    for (int d = 0; d < rank_; ++d) l.extent[d] = extent_[d];
    simplify(l);
    return l;
  }

 private:
  void add_axis(index_t extent) {
    tracks_[0].stride[rank_] = row_ * tracks_[0].size;
    extent_[rank_++] = extent;
  }

  track tracks_[2];  // the accumulators, and the results that they belong to
  index_t extent_[max_rank] = {};
  int rank_ = 0;
  index_t row_ = 1;
  index_t bytes_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail
