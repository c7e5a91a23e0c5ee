// Whether this process uses a GPU, how CUDA's errors are reported, and waiting for it.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "../core/error.hpp"

#ifdef STRATA_CUDA
#include <cuda_runtime_api.h>
#endif

namespace strata::inline STRATA_ABI {
namespace detail {

#ifdef STRATA_CUDA

/// The stream of the `gpu` executor, whatever default stream a file was compiled with.
inline cudaStream_t gpu_stream() { return cudaStreamLegacy; }

inline void check_cuda(const char* call, cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // reported here, so not again to the user's own CUDA calls
  fail<device_error>(call, ": ", cudaGetErrorName(status), ": ", cudaGetErrorString(status));
}

/// The memory that each thread of a kernel needs beyond its registers.
inline std::size_t local_bytes(const char* call, const void* kernel) {
  cudaFuncAttributes attributes{};
  check_cuda(call, cudaFuncGetAttributes(&attributes, kernel));
  return attributes.localSizeBytes;
}

/// Null if there is a GPU to use.
inline const char* why_no_gpu() {
  int count = 0;
  cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess) status = cudaFree(nullptr);  // makes a context, which can fail too
  if (status == cudaSuccess) return nullptr;
  cudaGetLastError();
  return cudaGetErrorString(status);
}

STRATA_RARE bool choose_gpu() {
  const char* variable = std::getenv("STRATA_BACKEND");  // NOLINT(concurrency-mt-unsafe)
  const auto is = [&](const char* text) {
    return std::strcmp(variable == nullptr ? "" : variable, text) == 0;
  };
  if (is("cpu")) return false;
  if (!is("") && !is("gpu")) {
    fail<device_error>("STRATA_BACKEND is \"", variable, "\", but must be gpu, cpu or unset");
  }
  const char* reason = why_no_gpu();
  if (reason == nullptr) return true;
  if (is("gpu")) {
    fail<device_error>("STRATA_BACKEND is gpu, but there is no usable GPU: ", reason);
  }
  std::fprintf(stderr, "strata: no usable GPU (%s); running on the CPU\n", reason);
  return false;
}

inline bool gpu_in_use() {
  static const bool chosen = choose_gpu();
  return chosen;
}

inline void wait_for_gpu(const char* call) {
  if (gpu_in_use()) check_cuda(call, cudaStreamSynchronize(gpu_stream()));
}

inline void wait_for_all_streams() {
  if (gpu_in_use()) check_cuda("sync", cudaDeviceSynchronize());
}

#else

inline bool gpu_in_use() { return false; }
inline void wait_for_gpu(const char*) {}
inline void wait_for_all_streams() {}

#endif

}  // namespace detail

/// Whether the `gpu` executor runs on a GPU. Throws device_error if STRATA_BACKEND demands one in
/// vain.
inline bool has_gpu() { return detail::gpu_in_use(); }

/// Waits for all queued work. Throws device_error if any of it failed.
inline void sync() { detail::wait_for_all_streams(); }

}  // namespace strata::inline STRATA_ABI
