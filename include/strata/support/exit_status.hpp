// Reports failures that no caller can receive, such as those in destructors, through the exit
// status.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <exception>

#include "fork.hpp"
#include "mutex.hpp"

namespace strata::inline STRATA_ABI::detail {

struct exit_state {
  atomic_count failures;
  bool status_was_raised = false;  // whether the program itself asked for status 0
};

/// Makes the process exit with status 1 if it would have exited with 0. This works while the
/// process is already exiting, too.
STRATA_RARE void fail_at_exit() {
  if (per_process<exit_state>().failures.add(1) > 1) return;
  const auto raise_status = [](int status, void*) {
    auto& state = per_process<exit_state>();
    if (status != 0 || state.failures.get() == 0) return;
    state.status_was_raised = true;
    // The C library goes on with the remaining exit handlers, and then uses the new status.
    std::exit(EXIT_FAILURE);  // NOLINT(concurrency-mt-unsafe)
  };
  ::on_exit(raise_status, nullptr);
}

/// Prints an exception of queued work that no wait has thrown, and makes the process fail.
STRATA_RARE void report_unreceived(const std::exception_ptr& exception) {
  fail_at_exit();
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& e) {
    std::fprintf(stderr, "strata: no wait received this exception: %s\n", e.what());
  } catch (...) {
    std::fputs("strata: no wait received an exception\n", stderr);
  }
}

}  // namespace strata::inline STRATA_ABI::detail
