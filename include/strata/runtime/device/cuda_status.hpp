// Decides whether this process uses a GPU, selects the current device, and turns CUDA's error codes
// into exceptions.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "../../core/error.hpp"
#include "../../support/ref_ptr.hpp"

#ifdef STRATA_CUDA
#include <cuda_runtime_api.h>
#if CUDART_VERSION < 12040
#include <Strata needs CUDA 12.4 or later>  // a missing header stops the compiler at once
#endif
#endif

namespace strata::inline STRATA_ABI {
namespace detail {

inline constexpr int most_devices = 64;

#ifdef STRATA_CUDA

using native_stream = cudaStream_t;
using native_event = cudaEvent_t;
using native_graph = cudaGraphExec_t;

/// Set in the child of a process that uses a GPU. CUDA does not work there, and its locks may be
/// held by threads that the child lacks.
inline bool gpu_is_inherited = false;

inline void refuse_inherited_gpu() {
  if (!gpu_is_inherited) return;
  fail<device_error>("fork: CUDA cannot be used in the child of a process that has used it; ",
                     "fork before the first use of the GPU, or call exec");
}

/// Keeps an error from reaching the user's own CUDA calls.
inline void ignore_cuda(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
}

inline void check_cuda(const char* call, cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // reported here, so not again to the user's own CUDA calls
  fail<device_error>(call, ": ", cudaGetErrorName(status), ": ", cudaGetErrorString(status));
}

/// Whether a query has found its stream or event finished. Throws device_error for a failure.
inline bool is_ready(const char* call, cudaError_t status) {
  if (status == cudaErrorNotReady) return false;
  check_cuda(call, status);
  return true;
}

/// Checks the status of an allocation that has set `memory`. Returns the memory, or null if there
/// was no room. Throws device_error for any other failure.
inline char* null_if_no_room(const char* call, cudaError_t status, void* const& memory) {
  status == cudaErrorMemoryAllocation ? ignore_cuda(status) : check_cuda(call, status);
  return status == cudaSuccess ? static_cast<char*>(memory) : nullptr;
}

/// CUDA's reason why no GPU can be used, or null if one can.
inline const char* why_no_gpu() {
  int count = 0;
  cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess) status = cudaFree(nullptr);  // makes a context, which can fail too
  if (status == cudaSuccess) return nullptr;
  cudaGetLastError();
  return cudaGetErrorString(status);
}

/// Reads STRATA_BACKEND and starts CUDA. Returns whether the process will use a GPU.
STRATA_RARE bool choose_gpu() {
  const char* variable = std::getenv("STRATA_BACKEND");  // NOLINT(concurrency-mt-unsafe)
  const auto is = [&](const char* text) {
    return std::strcmp(variable == nullptr ? "" : variable, text) == 0;
  };
  if (is("cpu")) return false;
  if (!is("") && !is("gpu")) {
    fail<device_error>("STRATA_BACKEND is \"", variable, "\", but must be gpu, cpu or unset");
  }
  static atomic_count uses_cuda;  // counts during the start of CUDA too, which takes seconds
  uses_cuda.add(1);
  pthread_atfork(nullptr, nullptr, [] { gpu_is_inherited = uses_cuda.get() > 0; });
  const char* reason = why_no_gpu();
  if (reason == nullptr) return true;
  uses_cuda.add(-1);
  if (is("gpu")) {
    fail<device_error>("STRATA_BACKEND is gpu, but there is no usable GPU: ", reason);
  }
  std::fprintf(stderr, "strata: no usable GPU (%s); running on the CPU\n", reason);
  return false;
}

inline bool gpu_in_use() {
  if (gpu_is_inherited) return true;
  static const bool chosen = choose_gpu();
  return chosen;
}

STRATA_RARE int current_device() {
  refuse_inherited_gpu();
  int id = 0;
  if (gpu_in_use()) check_cuda("device", cudaGetDevice(&id));
  if (id >= most_devices) fail<device_error>("device ", id, " is beyond the first ", most_devices);
  return id;
}

#else

using native_stream = void*;
using native_event = void*;
using native_graph = void*;

inline bool gpu_in_use() { return false; }
inline int current_device() { return 0; }

#endif

/// Makes a device current for as long as it lives.
class device_scope : non_copyable {
 public:
  device_scope() = default;
  device_scope(const char* call, int device) { switch_to(call, device); }
#ifdef STRATA_CUDA
  ~device_scope() {
    if (before_ >= 0 && !gpu_is_inherited) ignore_cuda(cudaSetDevice(before_));
  }

  void switch_to(const char* call, int device) {
    const int current = current_device();
    if (current == device) return;
    check_cuda(call, cudaSetDevice(device));
    before_ = current;
  }

 private:
  int before_ = -1;
#else
  void switch_to(const char*, int) {}
#endif
};

}  // namespace detail

/// Whether the `gpu` executor runs on a GPU. Throws device_error if STRATA_BACKEND is invalid, or
/// demands a GPU and there is none.
inline bool has_gpu() { return detail::gpu_in_use(); }

}  // namespace strata::inline STRATA_ABI
