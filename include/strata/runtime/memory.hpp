// Every kind of memory, by its bytes. Without a GPU in use, all kinds are ordinary memory.
#pragma once

#include "backend.hpp"
#include "host_memory.hpp"

namespace strata::inline STRATA_ABI::detail {

enum class memory_kind : unsigned char {
  host,
  pinned,
  managed,
  device  // taken from a pool and given back in the order of the gpu stream, so with no waiting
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

/// The current device's pool. It is Strata's own, since it keeps all that it is given back.
STRATA_RARE cudaMemPool_t device_pool(const char* call) {
  constexpr int most_devices = 64;
  static cudaMemPool_t pools[most_devices] = {};
  int id = 0;
  check_cuda(call, cudaGetDevice(&id));
  if (id >= most_devices) fail<device_error>(call, ": device ", id, " is beyond the first 64");
  cudaMemPool_t pool = __atomic_load_n(pools + id, __ATOMIC_ACQUIRE);
  if (pool != nullptr) return pool;

  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = id;
  cudaMemPool_t made = nullptr;
  check_cuda(call, cudaMemPoolCreate(&made, &properties));
  unsigned long kept = ~0UL;
  check_cuda(call, cudaMemPoolSetAttribute(made, cudaMemPoolAttrReleaseThreshold, &kept));
  if (__atomic_compare_exchange_n(pools + id, &pool, made, false, __ATOMIC_ACQ_REL,
                                  __ATOMIC_ACQUIRE)) {
    return made;
  }
  cudaMemPoolDestroy(made);  // another thread was first
  return pool;
}

STRATA_RARE void trim_pool(const char* call) {
  if (!gpu_in_use()) return;
  wait_for_gpu(call);
  check_cuda(call, cudaMemPoolTrimTo(device_pool(call), 0));
}

STRATA_RARE cudaError_t allocate_from_pool(const char* call, void** memory, index_t bytes) {
  const auto attempt = [&] {
    return cudaMallocFromPoolAsync(memory, static_cast<std::size_t>(bytes), device_pool(call),
                                   gpu_stream());
  };
  const cudaError_t status = attempt();
  if (status != cudaErrorMemoryAllocation) return status;
  cudaGetLastError();
  trim_pool(call);
  return bytes > free_on_device(call) ? status : attempt();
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
    if (bytes > free_on_device(call)) trim_pool(call);
    check_managed_fits(call, bytes, free_on_device(call));
    status = cudaMallocManaged(&memory, size, cudaMemAttachGlobal);
  } else {
    status = allocate_from_pool(call, &memory, bytes);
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
  const cudaError_t status = kind == memory_kind::pinned   ? cudaFreeHost(data)
                             : kind == memory_kind::device ? cudaFreeAsync(data, gpu_stream())
                                                           : cudaFree(data);
  if (status != cudaSuccess) cudaGetLastError();
}

inline void zero_bytes(const char* call, memory_kind kind, char* data, index_t bytes) {
  if (kind == memory_kind::pinned || !is_cuda_memory(kind)) return zero_on_host(data, bytes);
  check_cuda(call, cudaMemsetAsync(data, 0, static_cast<std::size_t>(bytes), gpu_stream()));
  if (kind == memory_kind::managed) wait_for_gpu(call);
}

/// This thread's pinned memory for a kernel to leave a value in, which is quicker than a copy.
STRATA_RARE char* mailbox(const char* call, index_t bytes) {
  struct box {  // NOLINT(cppcoreguidelines-special-member-functions)
    char* data = nullptr;
    index_t bytes = 0;
    void clear() {
      if (data != nullptr) free_bytes(memory_kind::pinned, data, bytes);
      data = nullptr;
      bytes = 0;
    }
    ~box() { clear(); }
  };
  thread_local box own;
  if (own.bytes < bytes) {
    own.clear();
    own.data = allocate_bytes(call, memory_kind::pinned, round_up(bytes, 4096));
    own.bytes = round_up(bytes, 4096);
  }
  return own.data;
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
inline void trim_pool(const char*) {}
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

namespace strata::inline STRATA_ABI {

/// Waits for the GPU, and gives back to CUDA the memory that dropped arrays left for reuse.
inline void trim() { detail::trim_pool("trim"); }

}  // namespace strata::inline STRATA_ABI
