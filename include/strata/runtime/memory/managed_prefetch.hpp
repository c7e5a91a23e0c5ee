// Moves managed operands to where they will be used, which is much faster than a fault for each
// page.
#pragma once

#include "graph_state.hpp"

namespace strata::inline STRATA_ABI::detail {

#ifdef STRATA_CUDA

/// It is only advice, so errors are dropped.
inline void prefetch_range(const raw_allocation& range, bool to_gpu, cudaStream_t on) {
  const auto size = static_cast<std::size_t>(range.bytes);
#if CUDART_VERSION >= 13000
  const cudaMemLocation to{to_gpu ? cudaMemLocationTypeDevice : cudaMemLocationTypeHost,
                           range.device};
  ignore_cuda(cudaMemPrefetchAsync(range.data, size, to, 0, on));
#else
  ignore_cuda(cudaMemPrefetchAsync(range.data, size, to_gpu ? range.device : cudaCpuDeviceId, on));
#endif
}

/// The CPU waits for no stream's work, so its prefetches have a stream of their own.
STRATA_RARE void prefetch_to_host(const raw_allocation& range) {
  cudaStream_t own = nullptr;
  if (const cudaError_t status = cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking))
    return ignore_cuda(status);
  prefetch_range(range, false, own);
  ignore_cuda(cudaStreamSynchronize(own));
  ignore_cuda(cudaStreamDestroy(own));
}

/// For a loop that has not been rearranged. Small or sparse operands cost less through faults.
STRATA_RARE void prefetch(const loop& l, bool to_gpu) {
  constexpr index_t least_bytes = 256 << 10;
  constexpr index_t most_spread = 16;
  if (this_thread.in_callback || !gpu_in_use()) return;
  refuse_inherited_gpu();
  for (const track& t : l) {
    if (!t.is_managed) continue;
    const region all = memory_of(l, t);
    const span bytes = span_of(all);
    if (bytes.length() < least_bytes || bytes.length() / most_spread > distinct_bytes(all))
      continue;
    const raw_allocation range{t.data + t.start + (all.address - t.address()) + bytes.low,
                               bytes.length(), memory_kind::managed, current_device()};
    if (this_thread.graph != nullptr) {
      bool is_known = false;
      for (const raw_allocation& b : this_thread.graph->managed)
        is_known = is_known || (b.data == range.data && b.bytes == range.bytes);
      if (!is_known) this_thread.graph->managed.add(range);
    } else if (to_gpu) {
      prefetch_range(range, true, gpu_stream());
    } else {
      prefetch_to_host(range);
    }
  }
}

#else

inline void prefetch(const loop&, bool) {}

#endif

}  // namespace strata::inline STRATA_ABI::detail
