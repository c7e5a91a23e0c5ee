// One thread's work in the reduce kernel, for a loop with windows that has a single result. Needs
// no standard header.
//
// The thread makes its calls as in a stencil or pencil kernel.
// Each thread block then combines its threads' accumulators, and is one split of the reduction.
#pragma once

#include "../../plan/reducer.hpp"
#include "brick.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Reducer, class Body>
struct stencil_reduce_params {
  Reducer reducer;
  Body body;
  kernel_params<Body::track_capacity> bricks;
  index_t result;  // where the result, or the first split's accumulator, lies in the target
  reduce_target target;
};

/// Kernel is the `brick_kernel` that a `foreach` would use.
template <class Reducer, class Body, class Kernel>
class stencil_reduce_thread {
  using A = typename Reducer::accumulator;

 public:
  using launch_type = stencil_reduce_params<Reducer, Body>;
  static constexpr int threads = thread_block_size;
  static constexpr int least_blocks = Kernel::least_blocks;
  using shared_type = cell<A>[threads];

  STRATA_DEVICE stencil_reduce_thread(const launch_type& launch, shared_type& shared,
                                      unsigned thread_block, unsigned thread)
      : launch_(launch), shared_(shared), thread_block_(thread_block), thread_(thread) {}

  STRATA_DEVICE void accumulate() const {
    sink sum{launch_.reducer, launch_.reducer.identity};
    typename Kernel::thread(launch_.bricks, thread_block_, thread_).run(launch_.body, sum);
    shared_[thread_].value = sum.so_far;
  }

  STRATA_DEVICE static unsigned team_size() { return threads; }

  STRATA_DEVICE void combine(unsigned half) const {
    if (thread_ < half)
      accumulate_into(launch_.reducer.op, shared_[thread_].value, shared_[thread_ + half].value);
  }

  STRATA_DEVICE void finish() const {
    if (thread_ == 0)
      store_reduced(launch_.reducer, launch_.target, launch_.result, thread_block_,
                    shared_[0].value);
  }

 private:
  struct sink {
    template <class Call>
    STRATA_DEVICE void take(const Call& call) {
      accumulate_into(reducer.op, so_far, static_cast<A>(call()));
    }

    const Reducer& reducer;
    A so_far;
  };

  const launch_type& launch_;
  shared_type& shared_;
  unsigned thread_block_, thread_;
};

}  // namespace strata::inline STRATA_ABI::detail
