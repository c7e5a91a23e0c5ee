// Orders the calls that write or flush an array, so that a flush never commits half of a call.
#pragma once

#include <map>
#include <set>

#include "worker_pool.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The calls that are writing or flushing one array, in the order of their arrival. Writers run
/// side by side. A flush waits for all earlier calls, and later calls wait for the flush. All
/// member functions need the cache's lock.
class call_order {
 public:
  using ticket = index_t;

  /// Marks the thread as inside a loop. Its further calls, such as those of a progress callback, do
  /// not wait, since the calls ahead of them may be waiting for that loop.
  struct loop_scope : non_copyable {
    loop_scope() { ++loops_; }
    ~loop_scope() { --loops_; }
  };
  static bool is_in_a_loop() { return loops_ > 0 || team_context != nullptr; }

  ticket enter_at_once() {
    return calls_.emplace(next_++, std::this_thread::get_id()).first->first;
  }

  ticket enter_to_write(worker_pool& workers, held_lock& lock) {
    const ticket own = enter_at_once();
    while (!is_in_a_loop() && !flushes_.empty() && *flushes_.begin() < own)
      workers.wait_as_outsider(lock);
    return own;
  }

  ticket enter_to_flush(const char* call, worker_pool& workers, held_lock& lock) {
    if (is_in_a_loop() && has_writer_on_another_thread()) {
      fail<error>(call,
                  ": another thread is writing the array, and a call from within a loop cannot ",
                  "wait for it; flush after the loop");
    }
    const ticket own = *flushes_.insert(enter_at_once()).first;
    while (!is_in_a_loop() && calls_.begin()->first < own) workers.wait_as_outsider(lock);
    return own;
  }

  void leave(worker_pool& workers, ticket own) {
    calls_.erase(own);
    flushes_.erase(own);
    workers.notify_waiters();
  }

  bool has_any() const { return !calls_.empty(); }

 private:
  bool has_writer_on_another_thread() const {
    return std::ranges::any_of(calls_, [&](const auto& call) {
      return call.second != std::this_thread::get_id() && !flushes_.contains(call.first);
    });
  }

  static inline thread_local constinit int loops_ = 0;

  ticket next_ = 0;
  std::map<ticket, std::thread::id> calls_;
  std::set<ticket> flushes_;
};

}  // namespace strata::inline STRATA_ABI::detail
