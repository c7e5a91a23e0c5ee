// Keeps a flush from committing a part of another thread's call.
#pragma once

#include <set>

#include "crew.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The calls that are writing or flushing one array, in the order of their arrival. Writers run
/// side by side. A flush waits for all earlier calls, and later ones wait for it. Members need the
/// cache's lock.
class call_order {
 public:
  using ticket = index_t;

  /// While a thread is in a loop, as in a progress callback, its further calls do not wait: those
  /// ahead of them may be waiting for that loop.
  struct loop_scope : immobile {
    loop_scope() { ++loops_; }
    ~loop_scope() { --loops_; }
  };
  static bool is_in_a_loop() { return loops_ > 0 || current_tile != nullptr; }

  ticket enter_at_once() { return *calls_.insert(next_++).first; }

  ticket enter_to_write(crew& team, held_lock& lock) {
    const ticket own = enter_at_once();
    while (!is_in_a_loop() && !flushes_.empty() && *flushes_.begin() < own) team.wait_aside(lock);
    return own;
  }

  ticket enter_to_flush(crew& team, held_lock& lock) {
    const ticket own = *flushes_.insert(enter_at_once()).first;
    while (!is_in_a_loop() && *calls_.begin() < own) team.wait_aside(lock);
    return own;
  }

  void leave(crew& team, ticket own) {
    calls_.erase(own);
    flushes_.erase(own);
    team.announce();
  }

  bool has_any() const { return !calls_.empty(); }

 private:
  static inline thread_local constinit int loops_ = 0;

  ticket next_ = 0;
  std::set<ticket> calls_, flushes_;
};

}  // namespace strata::inline STRATA_ABI::detail
