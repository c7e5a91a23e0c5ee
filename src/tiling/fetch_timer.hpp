// Decides whether a loop fetches a small chunk on its own thread or leaves it to a worker.
#pragma once

#include <algorithm>
#include <chrono>
#include <strata/core/config.hpp>

namespace strata::inline STRATA_ABI::detail {

/// Handing a chunk to a worker and back takes about 10 microseconds, which is several times as long
/// as reading a small one from the page cache. So a loop fetches small chunks on its own thread.
/// When that proves slow, as on a cold disk, it leaves the next few hundred to the workers.
class fetch_timer {
 public:
  /// Whether the loop's thread should fetch the next chunk, which has that many bytes.
  bool should_fetch(index_t bytes) {
    if (bytes > small_chunk) return false;
    if (left_to_workers_ == 0) return true;
    --left_to_workers_;
    return false;
  }

  template <class Fetch>
  void time(const Fetch& fetch) {
    const clock::time_point start = clock::now();
    fetch();
    // One long pause, as when the thread is preempted, is not enough to raise the mean.
    mean_ += (std::min(clock::now() - start, 4 * slow) - mean_) / 8;
    if (mean_ < slow) return;
    mean_ = {};
    left_to_workers_ = 512;
  }

 private:
  using clock = std::chrono::steady_clock;
  static constexpr index_t small_chunk = 32 << 10;
  static constexpr clock::duration slow = std::chrono::microseconds(40);

  clock::duration mean_{};
  int left_to_workers_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail
