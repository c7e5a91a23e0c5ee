// Loads compiled code into the GPU at run time, and asks CUDA about its kernels. Everything here
// needs a GPU in use.
#pragma once

#include <string>
#include <vector>

#include "cuda_status.hpp"

#ifdef STRATA_CUDA

namespace strata::inline STRATA_ABI::detail {

/// The current device's compute capability, such as 90 for 9.0.
inline int compute_capability(const char* call) {
  int major = 0;
  int minor = 0;
  check_cuda(call,
             cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, current_device()));
  check_cuda(call,
             cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, current_device()));
  return 10 * major + minor;
}

struct loaded_kernel {
  std::string symbol;
  const void* native;
};

/// A cubin or PTX that the driver has loaded.
class loaded_code : non_copyable {
 public:
  /// Returns the driver's reasons if it refuses the code, and otherwise an empty string.
  std::string load(std::string image) {
    image_ = std::move(image);
    cudaJitOption names[] = {cudaJitErrorLogBuffer, cudaJitErrorLogBufferSizeBytes};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA's way to pass a number
    void* values[] = {log_, reinterpret_cast<void*>(sizeof log_ - 1)};
    cudaError_t status =
        cudaLibraryLoadData(&library_, image_.c_str(), names, values, 2, nullptr, nullptr, 0);
    // CUDA loads lazily, so faults show only when it is asked for something.
    unsigned count = 0;
    if (status == cudaSuccess) status = cudaLibraryGetKernelCount(&count, library_);
    std::vector<cudaKernel_t> all(count);
    if (status == cudaSuccess && count > 0)
      status = cudaLibraryEnumerateKernels(all.data(), count, library_);
    for (const cudaKernel_t k : all) {
      const char* name = "";
      cudaFuncAttributes attributes{};
      if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, k);
      if (status == cudaSuccess) status = cudaFuncGetName(&name, k);
      kernels.push_back({name, k});
    }
    ignore_cuda(status);
    return status == cudaSuccess ? "" : cudaGetErrorString(status) + ("\n" + std::string(log_));
  }

  ~loaded_code() {
    if (library_ != nullptr && !gpu_is_inherited) ignore_cuda(cudaLibraryUnload(library_));
  }

  /// The address of a global variable on the current device, and its size. The address is null if
  /// there is no such variable.
  std::pair<char*, index_t> object(const std::string& symbol) const {
    void* address = nullptr;
    std::size_t size = 0;
    ignore_cuda(cudaLibraryGetGlobal(&address, &size, library_, symbol.c_str()));
    return {static_cast<char*>(address), static_cast<index_t>(size)};
  }

  std::vector<loaded_kernel> kernels;

 private:
  std::string image_;
  char log_[4096] = {};
  cudaLibrary_t library_ = nullptr;
};

inline std::vector<index_t> parameter_sizes(const void* kernel) {
  std::vector<index_t> sizes;
  std::size_t offset = 0;
  std::size_t size = 0;
  while (cudaFuncGetParamInfo(kernel, sizes.size(), &offset, &size) == cudaSuccess)
    sizes.push_back(static_cast<index_t>(size));
  cudaGetLastError();  // only an error tells where the parameters end
  return sizes;
}

/// Allows a kernel that much dynamic shared memory, and returns the most threads that one of its
/// thread blocks can have.
inline int prepare_thread_blocks(const char* call, const void* kernel, index_t shared_bytes) {
  cudaFuncAttributes own{};
  check_cuda(call, cudaFuncGetAttributes(&own, kernel));
  if (shared_bytes >= 0 && shared_bytes <= own.maxDynamicSharedSizeBytes)
    return own.maxThreadsPerBlock;
  int most = 0;
  check_cuda(call, cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                          current_device()));
  most -= static_cast<int>(own.sharedSizeBytes);
  if (shared_bytes < 0 || shared_bytes > most)
    fail<device_error>(call, ": shared_bytes is ", shared_bytes, ", but must be from 0 to ", most);
  check_cuda(call, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most));
  return own.maxThreadsPerBlock;
}

/// The number of thread blocks that one multiprocessor runs at once.
inline int resident_thread_blocks(const char* call, const void* kernel, int threads,
                                  index_t shared_bytes) {
  int blocks = 0;
  check_cuda(call,
             cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes));
  return blocks;
}

}  // namespace strata::inline STRATA_ABI::detail

#endif
