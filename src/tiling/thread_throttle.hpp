// pace: how many OpenMP threads a tiered loop's own work gets.
#pragma once

#include <strata/support/openmp.hpp>
#include <strata/support/ref_ptr.hpp>
#include <utility>

namespace strata::inline STRATA_ABI::detail {

/// OpenMP's threads spin between tiles, on the cores that workers need for decoding. So a loop that
/// waits for its chunks takes fewer, and one that the workers wait for takes more again: each
/// time that this proves wrong, after twice as long.
class thread_throttle : non_copyable {
 public:
  ~thread_throttle() { take(most_); }

  void waited() {
    if (std::exchange(has_grown_, false)) patience_ *= 2;
    calm_ = 0;
    take(greater(threads_ / 2, 1));
  }

  void was_waited_for() {
    if (threads_ == most_ || ++calm_ < patience_) return;
    has_grown_ = true;
    take(lesser(threads_ * 2, most_));
  }

 private:
  void take(int threads) {
#ifdef _OPENMP
    if (threads != threads_) omp_set_num_threads(threads);
#endif
    threads_ = threads;
  }

  int most_ = team_size(max_index);
  int threads_ = most_;
  bool has_grown_ = false;  // since the last wait
  index_t calm_ = 0;        // how often workers were idle since then
  index_t patience_ = 1;
};

}  // namespace strata::inline STRATA_ABI::detail
