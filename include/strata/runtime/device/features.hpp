// Asks a GPU about its size, and about the features that not all cards and drivers have.
#pragma once

#include "cuda_status.hpp"

namespace strata::inline STRATA_ABI::detail {

/// What each thread of a kernel needs.
struct thread_needs {
  int registers;
  int local_bytes;  // of memory beyond its registers
};

struct gpu_size {
  index_t multiprocessors;
  index_t shared_bytes;  // that one thread block may have, if it asks for them
};

#ifdef STRATA_CUDA

inline int device_attribute(const char* call, cudaDeviceAttr attribute,
                            int device = current_device()) {
  int value = 0;
  check_cuda(call, cudaDeviceGetAttribute(&value, attribute, device));
  return value;
}

/// The current device's compute capability, such as 90 for 9.0.
inline int compute_capability(const char* call) {
  return 10 * device_attribute(call, cudaDevAttrComputeCapabilityMajor) +
         device_attribute(call, cudaDevAttrComputeCapabilityMinor);
}

inline gpu_size size_of_current_gpu(const char* call) {
  return {device_attribute(call, cudaDevAttrMultiProcessorCount),
          device_attribute(call, cudaDevAttrMaxSharedMemoryPerBlockOptin)};
}

inline thread_needs needs_of_kernel(const char* call, const void* kernel) {
  cudaFuncAttributes attributes{};
  check_cuda(call, cudaFuncGetAttributes(&attributes, kernel));
  return {attributes.numRegs, static_cast<int>(attributes.localSizeBytes)};
}

/// Lets a kernel with no static shared memory be launched with as much as the current device has.
inline void allow_all_shared_memory(const char* call, const void* kernel) {
  check_cuda(call, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        static_cast<int>(size_of_current_gpu(call).shared_bytes)));
}

/// Whether the CPU may touch CUDA's managed memory while kernels run, on every GPU. Under WSL and
/// on many Jetson boards it may not: touching any managed memory then crashes the program, even if
/// no kernel uses it. Some virtual GPUs have no managed memory at all.
STRATA_RARE bool has_concurrent_managed_access(const char* call) {
  static const bool all_have_it = [&] {
    int count = 0;
    check_cuda(call, cudaGetDeviceCount(&count));
    for (int device = 0; device != count; ++device) {
      if (device_attribute(call, cudaDevAttrConcurrentManagedAccess, device) == 0) return false;
    }
    return true;
  }();
  return all_have_it;
}

#endif

/// Whether device memory is apart from the host's. It is not on an integrated GPU, or without a
/// GPU.
inline bool has_own_device_memory([[maybe_unused]] const char* call) {
#ifdef STRATA_CUDA
  if (gpu_in_use()) return device_attribute(call, cudaDevAttrIntegrated) == 0;
#endif
  return false;
}

/// The greatest distance between rows, in bytes, that CUDA's two-dimensional copies take.
inline index_t largest_pitch([[maybe_unused]] const char* call) {
#ifdef STRATA_CUDA
  if (gpu_in_use()) return device_attribute(call, cudaDevAttrMaxPitch);
#endif
  return max_index;
}

}  // namespace strata::inline STRATA_ABI::detail
