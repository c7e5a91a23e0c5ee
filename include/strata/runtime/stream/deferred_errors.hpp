// Keeps the exceptions that queued host work throws, and throws them again from the next wait.
#pragma once

#include <exception>

#include "../../support/exit_status.hpp"
#include "stream_state.hpp"
#include "window_errors.hpp"

namespace strata::inline STRATA_ABI::detail {

class deferred_errors {
 public:
  /// Runs a task of the stream with that number, under the labels that it was queued with, and
  /// keeps what the task throws.
  STRATA_RARE static void run_and_keep(task& work, index_t stream_number) noexcept {
    const inherited_labels as_queued(work.labels);
    try {
      work.run();
    } catch (...) {
      keep_current(stream_number);
    }
  }

  /// Keeps the exception that is being handled, for the next wait for the stream with that number.
  STRATA_RARE static void keep_current(index_t stream_number) noexcept {
    const posix_mutex::guard guard(lock_);
    never_destroyed<deferred_errors>().thrown_.add(
        {stream_number, std::current_exception(), false});
    count_.add(1);
    if (!reports_at_exit_) reports_at_exit_ = std::atexit(report_at_exit) == 0;
  }

  /// Throws that stream's oldest exception, if it has one. A wait for `gpu`, which has number 0,
  /// waits for all streams and so takes the exception of any.
  static void rethrow(index_t stream_number) {
    window_errors::rethrow(stream_number);
    if (count_.get() > 0) rethrow_oldest(stream_number);
  }

  static bool any() { return count_.get() > 0; }

 private:
  friend class fork_handlers;

  /// For the child of a fork. Its waits still throw the exceptions kept so far, but only the parent
  /// reports them at exit.
  static void leave_reports_to_parent() {
    if (!any()) return;
    for (failure& f : never_destroyed<deferred_errors>().thrown_) f.is_inherited = true;
  }

  STRATA_RARE static void report_at_exit() {
    small_vector<failure> unreceived;
    {
      const posix_mutex::guard guard(lock_);
      unreceived.swap(never_destroyed<deferred_errors>().thrown_);
      count_.add(-unreceived.size());
      reports_at_exit_ = false;  // a global stream's callback may yet throw
    }
    for (const failure& f : unreceived) {
      if (!f.is_inherited) report_unreceived(f.exception);
    }
  }

  STRATA_RARE static void rethrow_oldest(index_t stream_number) {
    const posix_mutex::guard guard(lock_);
    small_vector<failure>& all = never_destroyed<deferred_errors>().thrown_;
    for (failure* f = all.begin(); f != all.end(); ++f) {
      if (stream_number != 0 && f->stream_number != stream_number) continue;
      const std::exception_ptr thrown = f->exception;
      all.remove(f);
      count_.add(-1);
      std::rethrow_exception(thrown);
    }
  }

  struct failure {
    index_t stream_number;
    std::exception_ptr exception;
    bool is_inherited;
  };

  static inline posix_mutex lock_;
  static inline atomic_count count_;
  static inline bool reports_at_exit_ = false;
  small_vector<failure> thrown_;
};

}  // namespace strata::inline STRATA_ABI::detail
