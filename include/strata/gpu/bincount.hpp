// The operation that makes a GPU reduction add weights to bins, with few atomics. For nvcc only.
//
// A thread adds up terms for as long as they have the same label. When the label changes, the
// thread *flushes* its sum: neighbouring threads of a warp with the same label add their sums
// together, and the first of them adds the total to the bin atomically. There are several copies of
// the bins, and each thread block uses one of them.
//
// If the labels are scattered, that would be an atomic in global memory for each term. So if the
// bins are few, a thread block also has bins in shared memory for such terms, and adds those to
// global memory at its end.
#pragma once

#include "../core/numeric/atomic.hpp"
#include "../plan/gpu/kernel_params.hpp"
#include "../plan/loop.hpp"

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
  /// Shared memory adds integers of 32 bits in one step, and anything else in a loop.
  using shared_sum = std::conditional_t<std::is_integral_v<Sum>, unsigned, Sum>;
  static constexpr int shared_bins = (16 << 10) / sizeof(shared_sum);

  Sum* bins;
  index_t count, pitch;  // bins in one copy, and from one copy to the next
  unsigned copy_mask;    // the number of copies, a power of two, less 1
  /// log2 of the copies of the bins in shared memory, or -1 if there are none. The threads of a
  /// warp take different copies, since additions to one bin have to wait for each other.
  int shared_shift = count > shared_bins ? -1 : lesser(log2_down(shared_bins / count), 5);

  STRATA_HD label_sum<Sum> operator()(const label_sum<Sum>& a, const label_sum<Sum>& b) const {
    if (a.label == b.label) return {a.label, a.sum + b.sum};
    (*this)(a);
    return b;
  }

  /// Flushes a sum. As the reduction's finish, it returns a result that nobody reads.
  STRATA_HD bool operator()([[maybe_unused]] const label_sum<Sum>& a) const {
#ifdef __CUDA_ARCH__
    if (is_a_bin(a)) flush(own_bins() + a.label, a.sum);
#endif
    return true;
  }

  /// The reduce kernel calls this and the next function from all threads.
  __device__ void begin_thread_block() const {
    if (shared_shift < 0) return;
    for (int k = threadIdx.x; k < shared_bins; k += thread_block_size) in_shared()[k] = 0;
    __syncthreads();
  }

  __device__ void end_thread_block() const {
    if (shared_shift < 0) return;
    __syncthreads();
    const int copies = 1 << shared_shift;
    for (int label = threadIdx.x; label < count; label += thread_block_size) {
      Sum total{};
      // Each thread starts at another copy, so that they read different banks.
      for (int k = 0; k < copies; ++k)
        total += in_shared()[label * copies + ((label + k) & (copies - 1))];
      if (total != Sum()) atomic_add(own_bins()[label], total);
    }
  }

  __device__ Sum* own_bins() const { return bins + (blockIdx.x & copy_mask) * pitch; }
  __device__ static shared_sum* in_shared() {
    __shared__ shared_sum all[shared_bins];
    return all;
  }

  /// After a stray window offset has ended a thread, its label may be anything.
  __device__ bool is_a_bin(const label_sum<Sum>& a) const {
    return static_cast<unsigned long>(a.label) < static_cast<unsigned long>(count);
  }

  __device__ bool has_shared_bins() const { return shared_shift >= 0; }

  /// Whether many threads of this warp have another label than their neighbours. Counts always
  /// qualify, since shared memory adds those quickly even to one bin.
  __device__ static bool is_scattered(const label_sum<Sum>& a) {
    constexpr int many = 6;
    const unsigned active = __activemask();
    const auto label = static_cast<int>(a.label);
    return std::is_integral_v<Sum> ||
           __popc(__ballot_sync(active, __shfl_up_sync(active, label, 1) != label)) >= many;
  }

  /// The same operation, but it flushes to the bins in shared memory.
  struct add_to_shared_bins {
    __device__ label_sum<Sum> operator()(const label_sum<Sum>& a, const label_sum<Sum>& b) const {
      if (a.label == b.label) return {a.label, a.sum + b.sum};
      // A further pass brings counts that could overflow there.
      constexpr Sum largest_count = 256;
      if (std::is_integral_v<Sum> && a.sum > largest_count) return all(a, b);
      const unsigned copy = threadIdx.x & ((1U << all.shared_shift) - 1);
      if (all.is_a_bin(a))
        atomic_add(in_shared()[(static_cast<unsigned>(a.label) << all.shared_shift) + copy],
                   static_cast<shared_sum>(a.sum));
      return b;
    }

    const add_to_bins& all;
  };
  __device__ add_to_shared_bins for_scattered() const { return {*this}; }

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
