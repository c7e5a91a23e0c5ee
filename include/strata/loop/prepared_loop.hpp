// job: a loop that is ready to run, and how the CPU runs one in place of the GPU.
#pragma once

#include "../core/space.hpp"
#include "../runtime/call_scope.hpp"
#include "../runtime/memory/managed_prefetch.hpp"

namespace strata::inline STRATA_ABI::detail {

using prefetcher = void (*)(const loop&, bool to_gpu);

/// Null unless one of the spaces is managed.
template <class... Spaces>
constexpr prefetcher prefetcher_for() {
  if constexpr (is_one_of<managed, Spaces...>) return prefetch;
  return nullptr;
}

/// A checked loop that is not empty, with its axes in C order.
struct prepared_loop {
  const char* call;
  loop& l;
  bool any_aliased;
  bool waits;  // whether the host could see what the GPU does
  prefetcher prefetch = nullptr;
};

/// A job with copies of all that it points to on the caller's stack.
class saved_loop {
 public:
  STRATA_RARE explicit saved_loop(const prepared_loop& j)
      : call_(j.call), loop_(j.l), any_aliased_(j.any_aliased) {
    for (const track& t : j.l) tracks_.add({t, t.whole != nullptr ? *t.whole : footprint{}});
  }

  /// Running rearranges a loop, so each run has its own, in `room`.
  struct room {
    loop l;
    small_vector<track> tracks;
  };

  STRATA_RARE prepared_loop restored_in(room& r) const {
    for (const saved_track& t : tracks_)
      r.tracks.add(t.own).whole = t.own.whole != nullptr ? &t.whole : nullptr;
    r.l = loop_;
    r.l.tracks = r.tracks.begin();
    return {call_, r.l, any_aliased_, false};
  }

 private:
  struct saved_track {
    track own;
    footprint whole;
  };

  const char* call_;
  loop loop_;
  bool any_aliased_;
  small_vector<saved_track> tracks_;
};

/// Calls `work(j, arguments...)` in the order of the current queue, where there is no GPU.
template <class Work, class... Arguments>
void stand_in([[maybe_unused]] const prepared_loop& j, [[maybe_unused]] const Work& work,
              [[maybe_unused]] const Arguments&... arguments) {
#ifndef __CUDA_ARCH__  // nvcc's device pass would instantiate all this, only to drop it
  if (runs_at_once()) return work(j, arguments...);
  queue_on_host(make_task([saved = saved_loop(j), work, arguments...] {
    saved_loop::room room;
    work(saved.restored_in(room), arguments...);
  }));
#endif
}

}  // namespace strata::inline STRATA_ABI::detail
