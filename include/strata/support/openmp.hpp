// Divides a range of work among a team of OpenMP threads. In a build without OpenMP, the calling
// thread does all of the work.
#pragma once

#include <exception>

#include "../core/active_label.hpp"
#include "fork.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace strata::inline STRATA_ABI::detail {

/// Waking a team takes a few microseconds, in which one core moves about this many bytes.
inline constexpr index_t bytes_worth_a_team = 256 << 10;

/// Whatever a higher layer wants the threads of a team to inherit from the thread that starts it.
inline thread_local constinit const void* team_context = nullptr;

/// The thread that started this thread's team and waits for it, or 0 outside a team.
inline thread_local constinit pthread_t team_leader{};

/// The threads to use for work on that many bytes; `requested` is 0 to let the size decide.
inline int team_size([[maybe_unused]] index_t bytes, [[maybe_unused]] int requested = 0) {
#ifdef _OPENMP
  if ((requested == 0 && bytes < bytes_worth_a_team) || omp_in_parallel() != 0) return 1;
  // In the child of a fork, GCC's OpenMP would wait for ever for the parent's threads.
  if (fork_count() > 0) return 1;
  return requested != 0 ? requested : omp_get_max_threads();
#else
  return 1;
#endif
}

/// The calling thread's number within a `parallel_for` that has that many threads.
inline int team_member([[maybe_unused]] int threads) {
#ifdef _OPENMP
  if (threads > 1) return omp_get_thread_num();
#endif
  return 0;
}

/// Splits `count` items evenly among the threads, and calls `work(begin, end)` on each thread under
/// the caller's labels. Rethrows the first exception.
template <class Work>
void parallel_for(index_t count, [[maybe_unused]] int threads, const Work& work) {
#ifdef _OPENMP
  if (threads > 1 && count > 1) {
    std::exception_ptr thrown;
    const void* const context = team_context;
    const pthread_t leader = pthread_self();
    label_link* const labels = innermost_label;
#pragma omp parallel num_threads(threads)
    {
      const index_t team = omp_get_num_threads();
      const index_t me = omp_get_thread_num();
      const auto bound = [&](index_t k) { return count / team * k + lesser(k, count % team); };
      const void* const outer_context = team_context;
      const pthread_t outer_leader = team_leader;
      team_context = context;
      team_leader = leader;
      const inherited_labels as_leader(labels);
      try {
        if (bound(me) < bound(me + 1)) work(bound(me), bound(me + 1));
      } catch (...) {
#pragma omp critical(strata_exception)
        if (!thrown) thrown = std::current_exception();
      }
      team_context = outer_context;
      team_leader = outer_leader;
    }
    if (thrown) std::rethrow_exception(thrown);
    return;
  }
#endif
  work(index_t{0}, count);
}

}  // namespace strata::inline STRATA_ABI::detail
