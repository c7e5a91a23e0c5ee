// The CUDA calls that MPI ranks need to divide a node's GPUs among them, and to pass device memory
// to each other.
#pragma once

#include "cuda_status.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Selects the GPU for the process with that position on its node. Call it before `gpu_in_use`,
/// which would otherwise make a context on GPU 0, or find that GPU taken. A failure shows later, in
/// `gpu_in_use`.
inline void prefer_gpu([[maybe_unused]] int place) {
#ifdef STRATA_CUDA
  const char* const backend = std::getenv("STRATA_BACKEND");  // NOLINT(concurrency-mt-unsafe)
  if (backend != nullptr && std::strcmp(backend, "cpu") == 0) return;
  int count = 0;
  ignore_cuda(cudaGetDeviceCount(&count));
  if (count > 0) ignore_cuda(cudaSetDevice(place % count));
#endif
}

/// Device memory from cudaMalloc, since the pools' memory cannot be exported to another process.
class exportable_buffer : non_copyable {
 public:
  exportable_buffer() = default;
#ifdef STRATA_CUDA
  ~exportable_buffer() {
    if (data_ != nullptr && !gpu_is_inherited) ignore_cuda(cudaFree(data_));
  }
#endif

  /// Call it only once, and only with a GPU in use. Throws memory_error.
  char* allocate([[maybe_unused]] const char* call, [[maybe_unused]] index_t bytes) {
#ifdef STRATA_CUDA
    if (null_if_no_room(call, cudaMalloc(&data_, bytes), data_) == nullptr)
      fail<memory_error>(call, ": the device has no room for a buffer of ", bytes, " bytes");
#endif
    return static_cast<char*>(data_);
  }

 private:
  void* data_ = nullptr;
};

}  // namespace strata::inline STRATA_ABI::detail
