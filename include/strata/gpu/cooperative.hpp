// Runs kernels whose threads work in phases, and exchange values between them. For nvcc only.
//
// Such a Kernel is a class with these members. The tests have a ThreadBlock that plays all threads
// on the CPU, one phase after the other.
//   threads, least_blocks       of a thread block, and how many of those must fit a multiprocessor
//   params                      the type of its one parameter
//   thread_state                all that a thread keeps from one phase to the next
//   run(params, thread_block)   static; it does the work through a ThreadBlock like the one below
#pragma once

#include "../plan/gpu/kernel_params.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class State>
class cuda_thread_block {
 public:
  STRATA_DEVICE static unsigned number() { return blockIdx.x; }
  STRATA_DEVICE static char* shared_memory() {
    extern __shared__ __align__(16) char strata_shared_memory[];
    return strata_shared_memory;
  }

  /// One phase: calls `work(state, thread)` for each thread.
  template <class Work>
  STRATA_DEVICE void each(const Work& work) {
    work(state_, static_cast<int>(threadIdx.x));
  }

  STRATA_DEVICE static void barrier() { __syncthreads(); }

  /// Given a part of this thread's state from an earlier phase, returns that of the thread which is
  /// `distance` further on in its group of Lanes. Beyond the group's ends it returns its own. All
  /// threads must call this together.
  template <int Lanes, class T>
  STRATA_DEVICE static T of_lane(const T& own, int distance) {
    constexpr int count = (sizeof(T) + 3) / 4;
    unsigned words[count] = {};
    memcpy_fixed<sizeof(T)>(words, &own);
    STRATA_UNROLL
    for (unsigned& word : words) {
      word = distance < 0 ? __shfl_up_sync(~0U, word, -distance, Lanes)
                          : __shfl_down_sync(~0U, word, distance, Lanes);
    }
    cell<T> other;
    memcpy_fixed<sizeof(T)>(&other.value, words);
    return other.value;
  }

 private:
  State state_;
};

template <class Kernel>
__global__ void __launch_bounds__(Kernel::threads, Kernel::least_blocks)
    cooperative_kernel(const __grid_constant__ typename Kernel::params params) {
  cuda_thread_block<typename Kernel::thread_state> thread_block;
  Kernel::run(params, thread_block);
}

}  // namespace strata::inline STRATA_ABI::detail
