// Keeps the runtime usable in the child of a fork, which has none of its parent's other threads.
#pragma once

#include "memory/deferred_free.hpp"
#include "memory/graph_operands.hpp"
#include "profile_table.hpp"
#include "stream/sync.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The forking thread holds all of the runtime's locks during the fork. So the child finds no lock
/// held by a thread that it lacks, and no list half changed.
class fork_handlers {
 public:
  static int install() { return pthread_atfork(lock_all, unlock_all, start_child); }

 private:
  /// A thread that holds one of these locks takes only those that come after it.
  STRATA_RARE static void for_each_lock(void (posix_mutex::*action)()) {
    (profile_table::lock_.*action)();
    for (const memory_kind kind : {memory_kind::pinned, memory_kind::managed, memory_kind::device})
      (deferred_free_list::of(kind).lock_.*action)();
    for (posix_mutex* lock : {&operand_watch::lock_, &finished_callbacks::lock_,
                              &deferred_errors::lock_, &open_streams::lock_, &cpu_streams_lock})
      (lock->*action)();
  }

  static void lock_all() { for_each_lock(&posix_mutex::lock); }
  static void unlock_all() { for_each_lock(&posix_mutex::unlock); }

  STRATA_RARE static void start_child() {
    for_each_lock(&posix_mutex::reset);
    capture_lock::reset();
    if (unfinished_tasks.get() > 0) {
      abandon_tasks(cpu_stream_of(nullptr));
      for (const ref_ptr<stream_state>& s : open_streams::all()) abandon_tasks(*s);
    }
    deferred_errors::leave_reports_to_parent();
  }

  /// Only the parent runs the work that was queued. The child's arrays lack its results, so the
  /// child's next wait throws.
  STRATA_RARE static void abandon_tasks(stream_state& s) {
    if (s.finished == s.submitted) return;
    unfinished_tasks.add(s.finished - s.submitted);
    s.finished = s.submitted;
    if (s.first) s.first->ref_count.add(1);  // what the tasks captured is the parent's to destroy
    s.first = {};
    try {
      fail<error>("fork: work was still queued, and the child lacks its results; ",
                  "call st::sync() before the fork");
    } catch (const error&) {
      deferred_errors::keep_current(s.number);
    }
  }
};

inline const int handles_forks = fork_handlers::install();

}  // namespace strata::inline STRATA_ABI::detail
