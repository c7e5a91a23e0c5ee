// pace: how many OpenMP threads a tiered loop's own work gets.
#pragma once

#include <strata/runtime/sharing.hpp>
#include <strata/runtime/threads.hpp>

namespace strata::inline STRATA_ABI::detail {

/// OpenMP's threads spin between tiles, on the cores that workers need for decoding. So a loop that
/// waits for its chunks takes fewer, and one that the workers wait for takes more again.
class pace : immobile {
 public:
  ~pace() { take(most_); }

  void waited() { take(greater(threads_ / 2, 1)); }
  void was_waited_for() { take(lesser(threads_ * 2, most_)); }

 private:
  void take(int threads) {
#ifdef _OPENMP
    if (threads != threads_) omp_set_num_threads(threads);
#endif
    threads_ = threads;
  }

  int most_ = team_size(max_index);
  int threads_ = most_;
};

}  // namespace strata::inline STRATA_ABI::detail
