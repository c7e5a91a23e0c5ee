// Carries exceptions from queued host work to the next wait.
#pragma once

#include <exception>

#include "queue.hpp"

namespace strata::inline STRATA_ABI::detail {

class failures {
 public:
  /// Runs a task of the queue with that number, and keeps what it throws.
  STRATA_RARE static void run_and_keep(task& work, index_t origin) noexcept {
    try {
      work.run();
    } catch (...) {
      const monitor::hold hold(lock_);
      immortal<failures>().thrown_.add({origin, std::current_exception()});
      count_.add(1);
      [[maybe_unused]] static const int once = std::atexit(report_unclaimed);
    }
  }

  /// Throws the oldest exception of that queue. Number 0 follows all queues, so it takes any.
  static void rethrow(index_t origin) {
    if (count_.get() > 0) rethrow_oldest(origin);
  }

  static bool any() { return count_.get() > 0; }

 private:
  STRATA_RARE static void report_unclaimed() {
    while (any()) {
      try {
        rethrow(0);
      } catch (const std::exception& e) {
        std::fprintf(stderr, "strata: no wait received this exception: %s\n", e.what());
      } catch (...) {
        std::fputs("strata: no wait received an exception\n", stderr);
      }
    }
  }

  STRATA_RARE static void rethrow_oldest(index_t origin) {
    const monitor::hold hold(lock_);
    list<failure>& all = immortal<failures>().thrown_;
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
  };

  static inline monitor lock_;
  static inline atomic_count count_;
  list<failure> thrown_;
};

}  // namespace strata::inline STRATA_ABI::detail
