// The loops of a reduction that takes more than one pass.
#pragma once

#include "loop.hpp"

namespace strata::inline STRATA_ABI::detail {

inline track& result_track(const loop& l) { return l.tracks[l.track_count - 1]; }
inline bool is_reduced(const loop& l, int axis) { return result_track(l).stride[axis] == 0; }

/// Sends a loop's results to dense accumulators, and describes the pass that reduces those.
class further_pass {
 public:
  /// With `splits` rows of accumulators, or with 0 one accumulator for every call.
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

  index_t row() const { return row_; }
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

  track tracks_[2];
  index_t extent_[max_rank] = {};
  int rank_ = 0;
  index_t row_ = 1;
  index_t bytes_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail
