// Every kind of memory, by its bytes. Without a GPU in use, all kinds are ordinary memory.
#pragma once

#include "backend.hpp"
#include "host_memory.hpp"

namespace strata::inline STRATA_ABI::detail {

enum class memory_kind : unsigned char {
  host,
  pinned,
  managed,
  device,
  device_temporary  // taken and freed in the order of the gpu stream, so with no waiting
};

/// Managed memory that the card cannot hold would crawl, or hang it.
inline void check_managed_fits(const char* call, index_t bytes, index_t free_bytes) {
  if (bytes <= free_bytes) return;
  fail<memory_error>(call, ": ", bytes, " bytes of managed memory exceed the ", free_bytes,
                     " free on the GPU; data larger than the card needs tiered arrays");
}

#ifdef STRATA_CUDA

inline bool is_cuda_memory(memory_kind kind) { return kind != memory_kind::host && gpu_in_use(); }

inline index_t free_on_device(const char* call) {
  std::size_t available = 0;
  std::size_t total = 0;
  check_cuda(call, cudaMemGetInfo(&available, &total));
  return static_cast<index_t>(available);
}

STRATA_RARE char* allocate_bytes(const char* call, memory_kind kind, index_t bytes) {
  if (!is_cuda_memory(kind)) return allocate_on_host(call, bytes);
  const auto size = static_cast<std::size_t>(bytes);
  void* memory = nullptr;
  cudaError_t status = cudaSuccess;
  if (kind == memory_kind::pinned) {
    // The kernel refuses an absurd size at once, where the driver would start to lock pages.
    free_on_host(allocate_on_host(call, bytes), bytes);
    status = cudaHostAlloc(&memory, size, cudaHostAllocPortable);
  } else if (kind == memory_kind::managed) {
    check_managed_fits(call, bytes, free_on_device(call));
    status = cudaMallocManaged(&memory, size, cudaMemAttachGlobal);
  } else if (kind == memory_kind::device) {
    status = cudaMalloc(&memory, size);
  } else {
    status = cudaMallocAsync(&memory, size, gpu_stream());
  }
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    if (kind == memory_kind::pinned) {
      fail<memory_error>(call, ": cannot allocate ", bytes, " bytes of pinned memory");
    }
    fail<memory_error>(call, ": cannot allocate ", bytes, " bytes on the GPU, which has ",
                       free_on_device(call), " free");
  }
  check_cuda(call, status);
  return static_cast<char*>(memory);
}

/// Errors are dropped: a global array outlives the CUDA runtime, and a failed kernel reports
/// itself.
STRATA_RARE void free_bytes(memory_kind kind, char* data, index_t bytes) noexcept {
  if (!is_cuda_memory(kind)) return free_on_host(data, bytes);
  const cudaError_t status = kind == memory_kind::pinned ? cudaFreeHost(data)
                             : kind == memory_kind::device_temporary
                                 ? cudaFreeAsync(data, gpu_stream())
                                 : cudaFree(data);
  if (status != cudaSuccess) cudaGetLastError();
}

inline void zero_bytes(const char* call, memory_kind kind, char* data, index_t bytes) {
  if (kind == memory_kind::pinned || !is_cuda_memory(kind)) return zero_on_host(data, bytes);
  check_cuda(call, cudaMemsetAsync(data, 0, static_cast<std::size_t>(bytes), gpu_stream()));
  if (kind == memory_kind::managed) wait_for_gpu(call);
}

/// Queues a copy between any kinds of memory on the gpu stream. The two must not overlap.
STRATA_RARE void queue_copy(const char* call, char* to, const char* from, index_t bytes) {
  if (!gpu_in_use()) return copy_on_host(to, from, bytes);
  check_cuda(call, cudaMemcpyAsync(to, from, static_cast<std::size_t>(bytes), cudaMemcpyDefault,
                                   gpu_stream()));
}

#else

inline char* allocate_bytes(const char* call, memory_kind, index_t bytes) {
  return allocate_on_host(call, bytes);
}
inline void free_bytes(memory_kind, char* data, index_t bytes) noexcept {
  free_on_host(data, bytes);
}
inline void zero_bytes(const char*, memory_kind, char* data, index_t bytes) {
  zero_on_host(data, bytes);
}
inline void queue_copy(const char*, char* to, const char* from, index_t bytes) {
  copy_on_host(to, from, bytes);
}

#endif

}  // namespace strata::inline STRATA_ABI::detail
