// Holds a stream up with a host callback, so that tests see what runs early and what waits.
#pragma once

#include <chrono>
#include <cstdlib>
#include <future>
#include <thread>

#include "matrix.hpp"

// Loading a kernel on first use may wait for all streams.
// NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread runs yet
inline const int loads_kernels_at_once = setenv("CUDA_MODULE_LOADING", "EAGER", 1);

/// compute-sanitizer makes a wait for one stream wait for all. There a stall soon gives way, and
/// the checks that something has not yet run are left out.
// NOLINTNEXTLINE(concurrency-mt-unsafe): likewise
inline const bool stalls_hold = std::getenv("STRATA_TEST_SHORT_STALLS") == nullptr;

class stall {
 public:
  explicit stall(const st::stream& s) {
    s.then([gate = gate_.get_future()] {
      const std::chrono::milliseconds patience(stalls_hold ? 20000 : 50);
      if (gate.wait_for(patience) != std::future_status::ready && stalls_hold) {
        throw std::runtime_error("the host waited for a stalled stream");
      }
    });
  }

  /// First gives work that lacks its ordering the time to run.
  void release() {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    gate_.set_value();
  }

 private:
  std::promise<void> gate_;  // also opens when it is destroyed
};

using card_ints = st::array<int, 1, st::device>;

template <class A>
bool all_are(const A& a, int value) {
  return std::ranges::all_of(elements(a), [=](int x) { return x == value; });
}
