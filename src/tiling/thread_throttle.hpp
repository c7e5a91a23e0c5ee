// Adjusts the number of OpenMP threads that run the tiles of a tiered loop.
#pragma once

#include <strata/support/openmp.hpp>
#include <strata/support/ref_ptr.hpp>
#include <utility>

namespace strata::inline STRATA_ABI::detail {

/// Idle OpenMP threads spin, and take cores from the workers that decompress chunks. When the loop
/// waits for a chunk, halve its threads. After `patience_` chunks with idle workers, double them.
/// If the loop then waits again, double the patience.
class thread_throttle : non_copyable {
 public:
  ~thread_throttle() { set_threads(most_); }

  void loop_waited() {
    if (std::exchange(has_grown_, false)) patience_ *= 2;
    idle_count_ = 0;
    set_threads(greater(threads_ / 2, 1));
  }

  void workers_were_idle() {
    if (threads_ == most_ || ++idle_count_ < patience_) return;
    has_grown_ = true;
    set_threads(lesser(threads_ * 2, most_));
  }

 private:
  void set_threads(int threads) {
#ifdef _OPENMP
    if (threads != threads_) omp_set_num_threads(threads);
#endif
    threads_ = threads;
  }

  int most_ = team_size(max_index);
  int threads_ = most_;
  bool has_grown_ = false;  // since the last wait
  index_t idle_count_ = 0;  // chunks with idle workers since the last wait
  index_t patience_ = 1;
};

}  // namespace strata::inline STRATA_ABI::detail
