// Moves managed operands to the side that will use them, which is much faster than a page fault for
// each page.
#pragma once

#include "graph_state.hpp"
#include "pointer_space.hpp"

namespace strata::inline STRATA_ABI::detail {

#ifdef STRATA_CUDA

/// A prefetch is only advice, so errors are ignored.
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

/// A call on the CPU waits for no stream's work, so its prefetches use a stream of their own.
STRATA_RARE void prefetch_to_host(const raw_allocation& range) {
  cudaStream_t own = nullptr;
  if (const cudaError_t status = cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking))
    return ignore_cuda(status);
  prefetch_range(range, false, own);
  ignore_cuda(cudaStreamSynchronize(own));
  ignore_cuda(cudaStreamDestroy(own));
}

/// Without concurrent managed access nothing can be prefetched, and Strata's own managed arrays are
/// pinned memory. But a view may be of managed memory from elsewhere, which the CPU can touch only
/// while the GPU is idle.
STRATA_RARE void wait_before_cpu_uses(const loop& l) {
  for (const track& t : l) {
    if (!t.is_managed || location_of("managed", t.data + t.start).kind != memory_kind::managed)
      continue;
    refuse_if_restricted("managed", "wait for the GPU");
    const capture_lock lock(false);
    for (int device = 0; device != most_devices; ++device) {
      if (device != current_device() && device_pool::find(device) == nullptr) continue;
      const device_scope there("managed", device);
      check_cuda("managed", cudaDeviceSynchronize());
    }
    return;
  }
}

/// Prefetches the managed operands of a loop whose axes have not been rearranged yet. Small or
/// sparse operands are left to page faults, which cost them less.
STRATA_RARE void prefetch(const loop& l, bool to_gpu) {
  constexpr index_t least_bytes = 256 << 10;
  constexpr index_t most_spread = 16;
  if (this_thread.in_callback || !gpu_in_use()) return;
  refuse_inherited_gpu();
  if (!has_concurrent_managed_access("managed")) return to_gpu ? void() : wait_before_cpu_uses(l);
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
      for (const raw_allocation& a : this_thread.graph->managed)
        is_known = is_known || (a.data == range.data && a.bytes == range.bytes);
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
