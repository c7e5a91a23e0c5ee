// job: a loop that is ready to run, and how the CPU runs one in place of the GPU.
#pragma once

#include "../runtime/operation.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A checked loop that is not empty, with its axes in C order.
struct job {
  const char* call;
  loop& l;
  bool any_aliased;
  bool waits;  // whether the host could see what the GPU does
  bool any_managed = false;
};

/// A job with copies of all that it points to on the caller's stack.
class saved_job {
 public:
  STRATA_RARE explicit saved_job(const job& j)
      : call_(j.call), loop_(j.l), any_aliased_(j.any_aliased), tracks_(j.l.begin(), j.l.end()) {
    for (const track& t : j.l) wholes_.push_back(t.whole != nullptr ? *t.whole : footprint{});
  }

  /// Running rearranges a loop, so each run has its own, in `room`.
  struct room {
    loop l;
    std::vector<track> tracks;
  };

  STRATA_RARE job restored_in(room& r) const {
    r = {loop_, tracks_};
    r.l.tracks = r.tracks.data();
    for (std::size_t k = 0; k < tracks_.size(); ++k) {
      if (tracks_[k].whole != nullptr) r.tracks[k].whole = &wholes_[k];
    }
    return {call_, r.l, any_aliased_, false};
  }

 private:
  const char* call_;
  loop loop_;
  bool any_aliased_;
  std::vector<track> tracks_;
  std::vector<footprint> wholes_;
};

/// Calls `work(j, arguments...)` in the order of the current queue, where there is no GPU.
template <class Work, class... Arguments>
void stand_in([[maybe_unused]] const job& j, [[maybe_unused]] const Work& work,
              [[maybe_unused]] const Arguments&... arguments) {
#ifndef __CUDA_ARCH__  // nvcc's device pass would instantiate all this, only to drop it
  if (runs_at_once()) return work(j, arguments...);
  queue_on_host(make_task([saved = saved_job(j), work, arguments...] {
    saved_job::room room;
    work(saved.restored_in(room), arguments...);
  }));
#endif
}

}  // namespace strata::inline STRATA_ABI::detail
