// prepared_loop: a loop that has passed its checks and is ready for a back end, and a copy of one
// that can wait in a stream.
#pragma once

#include "../core/space.hpp"
#include "../runtime/call_scope.hpp"
#include "../runtime/memory/managed_prefetch.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Starts to move a loop's managed operands to the side that will use them.
using prefetcher = void (*)(const loop&, bool to_gpu);

/// Null unless one of the spaces is managed, so that other loops compile no code for it.
template <class... Spaces>
constexpr prefetcher prefetcher_for() {
  if constexpr (is_one_of<managed, Spaces...>) return prefetch;
  return nullptr;
}

/// A loop that is not empty, and whose axes have not been rearranged yet.
struct prepared_loop {
  const char* call;  // the public function, for messages and profiles
  loop& l;
  bool any_aliased = false;  // whether an output may overwrite an input
  bool waits = false;        // whether the host could see what the GPU does, so the call must wait
  prefetcher prefetch = nullptr;
};

/// Runs a loop of two tracks that copies the second to the first. Every copy inside a call, on
/// either side, goes through a function of this type.
using loop_copier = void (*)(const prepared_loop&);

/// A prepared loop with its own copies of the tracks, which are otherwise on the caller's stack.
class saved_loop {
 public:
  STRATA_RARE explicit saved_loop(const prepared_loop& p)
      : call_(p.call), loop_(p.l), any_aliased_(p.any_aliased) {
    for (const track& t : p.l) tracks_.add({t, t.whole != nullptr ? *t.whole : footprint{}});
  }

  /// A back end rearranges the loop that it runs, so each replay needs a fresh copy of it.
  struct replay {
    loop l;
    small_vector<track> tracks;
  };

  STRATA_RARE prepared_loop restored_in(replay& copy) const {
    for (const saved_track& t : tracks_)
      copy.tracks.add(t.own).whole = t.own.whole != nullptr ? &t.whole : nullptr;
    copy.l = loop_;
    copy.l.tracks = copy.tracks.begin();
    return {call_, copy.l, any_aliased_};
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

}  // namespace strata::inline STRATA_ABI::detail
