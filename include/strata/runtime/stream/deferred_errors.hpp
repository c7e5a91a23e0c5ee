// Carries exceptions from queued host work to the next wait.
#pragma once

#include <exception>

#include "../../support/exit_status.hpp"
#include "stream_state.hpp"
#include "window_errors.hpp"

namespace strata::inline STRATA_ABI::detail {

class deferred_errors {
 public:
  /// Runs a task of the queue with that number, and keeps what it throws.
  STRATA_RARE static void run_and_keep(task& work, index_t origin) noexcept {
    try {
      work.run();
    } catch (...) {
      keep_current(origin);
    }
  }

  /// Keeps the exception that is being handled, for the next wait for the queue with that number.
  STRATA_RARE static void keep_current(index_t origin) noexcept {
    const monitor::hold hold(lock_);
    immortal<deferred_errors>().thrown_.add({origin, std::current_exception(), false});
    count_.add(1);
    if (!reports_at_exit_) reports_at_exit_ = std::atexit(report_unclaimed) == 0;
  }

  /// Throws the oldest exception of that queue. Number 0 follows all queues, so it takes any.
  static void rethrow(index_t origin) {
    window_errors::rethrow(origin);
    if (count_.get() > 0) rethrow_oldest(origin);
  }

  static bool any() { return count_.get() > 0; }

 private:
  friend class fork_handlers;

  /// In the child of a fork, waits still throw the exceptions so far, but `exit` ignores them.
  static void leave_reports_to_parent() {
    if (!any()) return;
    for (failure& f : immortal<deferred_errors>().thrown_) f.is_inherited = true;
  }

  STRATA_RARE static void report_unclaimed() {
    small_vector<failure> unclaimed;
    {
      const monitor::hold hold(lock_);
      unclaimed.swap(immortal<deferred_errors>().thrown_);
      count_.add(-unclaimed.size());
      reports_at_exit_ = false;  // a global stream's callback may yet throw
    }
    for (const failure& f : unclaimed) {
      if (f.is_inherited) continue;
      fail_at_exit();
      try {
        std::rethrow_exception(f.exception);
      } catch (const std::exception& e) {
        std::fprintf(stderr, "strata: no wait received this exception: %s\n", e.what());
      } catch (...) {
        std::fputs("strata: no wait received an exception\n", stderr);
      }
    }
  }

  STRATA_RARE static void rethrow_oldest(index_t origin) {
    const monitor::hold hold(lock_);
    small_vector<failure>& all = immortal<deferred_errors>().thrown_;
    for (failure* f = all.begin(); f != all.end(); ++f) {
      if (origin != 0 && f->origin != origin) continue;
      const std::exception_ptr thrown = f->exception;
      all.remove(f);
      count_.add(-1);
      std::rethrow_exception(thrown);
    }
  }

  struct failure {
    index_t origin;
    std::exception_ptr exception;
    bool is_inherited;
  };

  static inline monitor lock_;
  static inline atomic_count count_;
  static inline bool reports_at_exit_ = false;
  small_vector<failure> thrown_;
};

}  // namespace strata::inline STRATA_ABI::detail
