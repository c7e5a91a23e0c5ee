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

class stall {
 public:
  explicit stall(const st::stream& s) {
    s.then([gate = gate_.get_future()] {
      if (gate.wait_for(std::chrono::seconds(10)) != std::future_status::ready) {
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
