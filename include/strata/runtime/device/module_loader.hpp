// Loads compiled code into the GPU at run time, asks about its kernels, and launches them.
//
// This uses CUDA's driver interface, because the runtime got the same functions only in
// version 12.8. The driver's library is opened with dlopen, so that programs also start on machines
// without it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "features.hpp"

#ifdef STRATA_CUDA

#include <cuda.h>
#include <dlfcn.h>

namespace strata::inline STRATA_ABI::detail {

/// NVRTC's flag for a card with that compute capability, given those that NVRTC knows, in ascending
/// order. For a card that it does not know, NVRTC makes PTX, which the driver then compiles.
inline std::string architecture_flag(int card, std::span<const int> known) {
  int best = 0;
  for (const int one : known) best = one <= card ? one : best;
  const bool needs_ptx = best != 0 && best != card;
  return needs_ptx ? "-arch=compute_" + std::to_string(best) : "-arch=sm_" + std::to_string(card);
}

// Everything below needs a GPU in use.

/// Throws device_error if the driver lacks the function.
inline void* find_in_driver(const char* name) {
  static void* const library = ::dlopen("libcuda.so.1", RTLD_LAZY);
  void* const function = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (function == nullptr) {
    fail<device_error>(
        "jit: run-time kernels need the driver of CUDA 12.4 (release 550) or later, ",
        "but this one has no ", name);
  }
  return function;
}

// Calls a function of the driver, and gives its status as the runtime's, which has the same
// numbers.
#define STRATA_DRIVER(name, ...)                                                           \
  [&] {                                                                                    \
    static const auto function = reinterpret_cast<decltype(&name)>(find_in_driver(#name)); \
    return static_cast<cudaError_t>(function(__VA_ARGS__));                                \
  }()

/// The driver works in the calling thread's context, which the runtime sets only when it first
/// needs it on that thread.
inline void ensure_context(const char* call) {
  refuse_inherited_gpu();
  CUcontext context = nullptr;
  check_cuda(call, STRATA_DRIVER(cuCtxGetCurrent, &context));
  if (context == nullptr) check_cuda(call, cudaSetDevice(current_device()));
}

/// A kernel's code on the current device. `kernel` is the `native` of a loaded_kernel.
inline CUfunction function_of(const char* call, const void* kernel) {
  ensure_context(call);
  CUfunction on_device = nullptr;
  check_cuda(call, STRATA_DRIVER(cuKernelGetFunction, &on_device,
                                 static_cast<CUkernel>(const_cast<void*>(kernel))));
  return on_device;
}

struct loaded_kernel {
  std::string symbol;
  const void* native;
};

/// A cubin or PTX that the driver has loaded.
class loaded_code : non_copyable {
 public:
  /// Returns the driver's reasons if it refuses the code, and otherwise an empty string.
  std::string load(const char* call, std::string image) {
    ensure_context(call);
    image_ = std::move(image);
    cudaError_t status = STRATA_DRIVER(cuLibraryLoadData, &library_, image_.c_str(), option_names_,
                                       option_values_, 2, nullptr, nullptr, 0);
    // CUDA loads lazily, so faults show only when it is asked for something.
    unsigned count = 0;
    if (status == cudaSuccess) status = STRATA_DRIVER(cuLibraryGetKernelCount, &count, library_);
    std::vector<CUkernel> all(count);
    if (status == cudaSuccess && count > 0)
      status = STRATA_DRIVER(cuLibraryEnumerateKernels, all.data(), count, library_);
    for (CUkernel k : all) {
      const char* name = "";
      CUfunction on_device = nullptr;
      if (status == cudaSuccess) status = STRATA_DRIVER(cuKernelGetFunction, &on_device, k);
      if (status == cudaSuccess) status = STRATA_DRIVER(cuKernelGetName, &name, k);
      kernels.push_back({name, k});
    }
    return status == cudaSuccess ? "" : cudaGetErrorString(status) + ("\n" + std::string(log_));
  }

  ~loaded_code() {
    if (library_ != nullptr && !gpu_is_inherited) STRATA_DRIVER(cuLibraryUnload, library_);
  }

  /// The address of a global variable on the current device, and its size. The address is null if
  /// there is no such variable.
  std::pair<char*, index_t> object(const char* call, const std::string& symbol) const {
    ensure_context(call);
    CUdeviceptr address = 0;
    std::size_t size = 0;
    if (STRATA_DRIVER(cuLibraryGetGlobal, &address, &size, library_, symbol.c_str()) != cudaSuccess)
      return {nullptr, 0};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as integers
    return {reinterpret_cast<char*>(address), static_cast<index_t>(size)};
  }

  std::vector<loaded_kernel> kernels;

 private:
  // These are members because the driver may use them after `load`, when it loads lazily.
  std::string image_;
  char log_[4096] = {};
  CUjit_option option_names_[2] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA's way to pass a number
  void* option_values_[2] = {log_, reinterpret_cast<void*>(sizeof log_ - 1)};
  CUlibrary library_ = nullptr;
};

inline std::vector<index_t> parameter_sizes(const char* call, const void* kernel) {
  CUfunction on_device = function_of(call, kernel);
  std::vector<index_t> sizes;
  std::size_t offset = 0;
  std::size_t size = 0;
  // Only an error tells where the parameters end.
  while (STRATA_DRIVER(cuFuncGetParamInfo, on_device, sizes.size(), &offset, &size) == cudaSuccess)
    sizes.push_back(static_cast<index_t>(size));
  return sizes;
}

/// Allows a kernel that much dynamic shared memory, and returns the most threads that one of its
/// thread blocks can have.
inline int prepare_thread_blocks(const char* call, const void* kernel, index_t shared_bytes) {
  CUfunction on_device = function_of(call, kernel);
  const auto attribute = [&](CUfunction_attribute which) {
    int value = 0;
    check_cuda(call, STRATA_DRIVER(cuFuncGetAttribute, &value, which, on_device));
    return value;
  };
  constexpr CUfunction_attribute allowed = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  if (shared_bytes < 0 || shared_bytes > attribute(allowed)) {
    const int most = device_attribute(call, cudaDevAttrMaxSharedMemoryPerBlockOptin) -
                     attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    if (shared_bytes < 0 || shared_bytes > most)
      fail<device_error>(call, ": shared_bytes is ", shared_bytes, ", but must be from 0 to ",
                         most);
    check_cuda(call, STRATA_DRIVER(cuFuncSetAttribute, on_device, allowed, most));
  }
  return attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
}

/// The number of thread blocks that one multiprocessor runs at once.
inline int resident_thread_blocks(const char* call, const void* kernel, int threads,
                                  index_t shared_bytes) {
  int blocks = 0;
  check_cuda(call, STRATA_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks,
                                 function_of(call, kernel), threads, shared_bytes));
  return blocks;
}

/// Queues a loaded kernel. `arguments` has the address of each of its arguments.
inline void launch_loaded(const char* call, const void* kernel, dim3 grid, dim3 threads,
                          index_t shared_bytes, cudaStream_t stream, void** arguments) {
  check_cuda(call, STRATA_DRIVER(cuLaunchKernel, function_of(call, kernel), grid.x, grid.y, grid.z,
                                 threads.x, threads.y, threads.z,
                                 static_cast<unsigned>(shared_bytes), stream, arguments, nullptr));
}

#undef STRATA_DRIVER

}  // namespace strata::inline STRATA_ABI::detail

#endif
