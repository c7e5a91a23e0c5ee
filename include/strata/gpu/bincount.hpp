// Adds weights to bins on the GPU with few atomics, as the operation of a reduction. For nvcc only.
//
// A thread adds up terms for as long as they have one label. When the label changes, neighbouring
// threads with one label pool their sums, and one of them adds that to its block's copy of the
// bins.
#pragma once

#include "../core/numeric/atomic.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Sum>
struct label_sum {
  index_t label;  // negative for none
  Sum sum;
};

/// It relies on the reduction to combine each accumulator exactly once.
template <class Sum>
struct spill_to_bins {
  Sum* bins;
  index_t pitch;       // from one copy to the next
  unsigned copy_mask;  // the copies are a power of two

  STRATA_HD label_sum<Sum> operator()(const label_sum<Sum>& a, const label_sum<Sum>& b) const {
    if (a.label == b.label) return {a.label, a.sum + b.sum};
    (*this)(a);
    return b;
  }

  /// As the reduction's last step.
  STRATA_HD bool operator()([[maybe_unused]] const label_sum<Sum>& a) const {
#ifdef __CUDA_ARCH__
    // After a stray window offset has ended a thread, its label may be anything.
    if (static_cast<unsigned long>(a.label) < static_cast<unsigned long>(pitch))
      spill(bins + (blockIdx.x & copy_mask) * pitch + a.label, a.sum);
#endif
    return true;
  }

  __device__ __noinline__ static void spill(Sum* bin, Sum sum) {
    __builtin_assume(__isGlobal(bin));
    const unsigned active = __activemask();
    const unsigned lane = threadIdx.x % 32;
    const auto address = reinterpret_cast<unsigned long>(bin);
    const bool same = __shfl_up_sync(active, address, 1) == address;
    const unsigned continues = __ballot_sync(active, same) & active << 1;
    const unsigned followers = __ffs(static_cast<int>(~(continues >> lane >> 1))) - 1;
    if (continues != 0) {
      STRATA_UNROLL
      for (unsigned step = 1; step < 32; step *= 2) {
        const Sum further = __shfl_down_sync(active, sum, step);
        if (step <= followers) sum += further;
      }
    }
    if ((continues >> lane & 1U) == 0) atomic_add(*bin, sum);
  }
};

}  // namespace strata::inline STRATA_ABI::detail
