// The kinds of memory, and the calls to CUDA that allocate, copy and free them below the pools.
// Without a GPU in use, every kind is ordinary host memory.
#pragma once

#include "device_pool.hpp"
#include "host_alloc.hpp"

namespace strata::inline STRATA_ABI::detail {

enum class memory_kind : unsigned char { host, pinned, managed, device };

struct raw_allocation {
  char* data = nullptr;
  index_t bytes = 0;
  memory_kind kind = memory_kind::host;
  int device = 0;
};

/// Refuses managed memory that does not fit on the GPU, where it would be very slow or hang the
/// card.
inline void check_managed_fits(const char* call, index_t bytes, index_t free_bytes) {
  if (bytes <= free_bytes) return;
  fail<memory_error>(call, ": ", bytes, " bytes of managed memory exceed the ", free_bytes,
                     " free on the GPU; data larger than the card needs tiered arrays");
}

#ifdef STRATA_CUDA

inline index_t free_on_device(const char* call) {
  std::size_t available = 0;
  std::size_t total = 0;
  check_cuda(call, cudaMemGetInfo(&available, &total));
  return static_cast<index_t>(available);
}

/// Whether that kind of memory is pinned host memory. Managed arrays are too, on a machine where
/// the CPU would crash on touching CUDA's managed memory while a kernel runs. Both sides can use
/// pinned memory at any time.
inline bool is_pinned_memory(const char* call, memory_kind kind) {
  return kind == memory_kind::pinned ||
         (kind == memory_kind::managed && !has_concurrent_managed_access(call));
}

/// Pinned or managed memory, or null if there is no room.
STRATA_RARE char* allocate_pinned_or_managed(const char* call, const raw_allocation& wanted) {
  const auto size = static_cast<std::size_t>(wanted.bytes);
  void* memory = nullptr;
  if (!is_pinned_memory(call, wanted.kind)) {
    if (wanted.bytes > free_on_device(call)) return nullptr;
    return null_if_no_room(call, cudaMallocManaged(&memory, size, cudaMemAttachGlobal), memory);
  }
  // The driver would start to lock pages however absurd the size.
  if (wanted.bytes > total_on_host()) return nullptr;
  return null_if_no_room(call, cudaHostAlloc(&memory, size, cudaHostAllocPortable), memory);
}

#endif

/// Queues a copy between any kinds of memory on the current stream. Without a GPU, copies at once.
/// The two ranges must not overlap.
STRATA_RARE void queue_copy([[maybe_unused]] const char* call, char* to, const char* from,
                            index_t bytes) {
  if (!gpu_in_use()) return copy_on_host(to, from, bytes);
#ifdef STRATA_CUDA
  check_cuda(call, cudaMemcpyAsync(to, from, static_cast<std::size_t>(bytes), cudaMemcpyDefault,
                                   gpu_stream()));
#endif
}

/// Does the same for `rows` rows of `bytes` each. Both pitches must be at least `bytes`.
inline void queue_rows(const char* call, char* to, index_t to_pitch, const char* from,
                       index_t from_pitch, index_t bytes, index_t rows) {
  if (!gpu_in_use()) {
    for (index_t k = 0; k != rows; ++k)
      queue_copy(call, to + k * to_pitch, from + k * from_pitch, bytes);
    return;
  }
#ifdef STRATA_CUDA
  check_cuda(call, cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, bytes, rows, cudaMemcpyDefault,
                                     gpu_stream()));
#endif
}

/// Throws the memory_error for a request that failed.
[[noreturn]] STRATA_RARE void fail_to_allocate(const char* call, memory_kind kind, index_t bytes) {
#ifdef STRATA_CUDA
  if (gpu_in_use() && is_pinned_memory(call, kind)) kind = memory_kind::pinned;
  if (kind >= memory_kind::managed && gpu_in_use()) {
    const index_t available = free_on_device(call);
    if (kind == memory_kind::managed) check_managed_fits(call, bytes, available);
    fail<memory_error>(call, ": cannot allocate ", bytes, " bytes on the GPU, which has ",
                       available, " free");
  }
#endif
  const char* const names[] = {"host", "pinned", "managed", "device"};
  fail_to_allocate_on_host(call, bytes, names[static_cast<int>(kind)]);
}

/// Frees an allocation that no work uses any more.
STRATA_RARE void free_now([[maybe_unused]] const char* call, const raw_allocation& a) {
#ifdef STRATA_CUDA
  if (gpu_in_use()) {
    const device_scope there(call, a.device);
    if (a.kind == memory_kind::device) {
      const device_pool& pool = device_pool::of(call, a.device);
      return check_cuda(call, pool.free(a.data, a.bytes, pool.allocation_stream()));
    }
    return check_cuda(call,
                      is_pinned_memory(call, a.kind) ? cudaFreeHost(a.data) : cudaFree(a.data));
  }
#endif
  free_on_host(a.data, a.bytes);
}

}  // namespace strata::inline STRATA_ABI::detail
