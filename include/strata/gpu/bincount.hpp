// The operation that makes a GPU reduction add weights to bins, with few atomics. For nvcc only.
//
// A thread adds up terms for as long as they have the same label. When the label changes, the
// thread *flushes* its sum: neighbouring threads of a warp with the same label add their sums
// together, and the first of them adds the total to the bin atomically. There are several copies of
// the bins, and each thread block uses one of them.
#pragma once

#include "../core/numeric/atomic.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Sum>
struct label_sum {
  index_t label;  // negative for none
  Sum sum;
};

/// Both the operation and the finish of the reduction. Since it writes to the bins as a side
/// effect, it relies on the reduction to combine each accumulator exactly once.
template <class Sum>
struct add_to_bins {
  Sum* bins;
  index_t pitch;       // bins from one copy to the next
  unsigned copy_mask;  // the number of copies, a power of two, less 1

  STRATA_HD label_sum<Sum> operator()(const label_sum<Sum>& a, const label_sum<Sum>& b) const {
    if (a.label == b.label) return {a.label, a.sum + b.sum};
    (*this)(a);
    return b;
  }

  /// Spills a sum. As the reduction's finish, it returns a result that nobody reads.
  STRATA_HD bool operator()([[maybe_unused]] const label_sum<Sum>& a) const {
#ifdef __CUDA_ARCH__
    // After a stray window offset has ended a thread, its label may be anything.
    if (static_cast<unsigned long>(a.label) < static_cast<unsigned long>(pitch))
      flush(bins + (blockIdx.x & copy_mask) * pitch + a.label, a.sum);
#endif
    return true;
  }

  __device__ __noinline__ static void flush(Sum* bin, Sum sum) {
    __builtin_assume(__isGlobal(bin));
    const unsigned active = __activemask();
    const unsigned in_warp = threadIdx.x % 32;
    const auto address = reinterpret_cast<unsigned long>(bin);
    const bool same = __shfl_up_sync(active, address, 1) == address;
    // Bit i is set if thread i has the same bin as thread i - 1. `followers` counts the unbroken
    // run of such threads after this one.
    const unsigned continues = __ballot_sync(active, same) & active << 1;
    const unsigned followers = __ffs(static_cast<int>(~(continues >> in_warp >> 1))) - 1;
    if (continues != 0) {
      STRATA_UNROLL
      for (unsigned step = 1; step < 32; step *= 2) {
        const Sum further = __shfl_down_sync(active, sum, step);
        if (step <= followers) sum += further;
      }
    }
    if ((continues >> in_warp & 1U) == 0) atomic_add(*bin, sum);
  }
};

}  // namespace strata::inline STRATA_ABI::detail
