// Launches the GPU back end's kernels through CUDA. They come from nvcc, or from NVRTC at run time.
#pragma once

#include "backend.hpp"

#ifdef __CUDACC__
#include "kernels.hpp"
#endif

#ifdef STRATA_CUDA

namespace strata::inline STRATA_ABI::detail {

/// `Kernels` gives the address of each kernel, as `nvcc_kernels` does.
template <class Kernels>
struct cuda_launcher {
  /// Queues the kernel for a path. Its parameters have exactly the types of `b` and `params`.
  template <gpu_path Path, int Rank, class Body, class... Params>
  void launch(const char* call, const launch_size& size, const Body& b,
              const Params&... params) const {
    const void* addresses[] = {&b, &params...};
    launch_kernel(call, kernels.template find<Path, Rank>(call, b), size, addresses);
  }

  /// Queues the reduction kernel whose threads each run a Thread.
  template <class Thread, class Params>
  void launch_reduction(const char* call, const launch_size& size, const Params& params) const {
    const void* addresses[] = {&params};
    launch_kernel(call, kernels.template find_reduction<Thread>(), size, addresses);
  }

  Kernels kernels{};

 private:
  static void launch_kernel(const char* call, const void* kernel, const launch_size& size,
                            const void** addresses) {
    check_cuda(call,
               cudaLaunchKernel(kernel, size.blocks, size.threads, const_cast<void**>(addresses),
                                size.shared_bytes, gpu_stream()));
  }
};

#ifdef __CUDACC__

/// The kernels that nvcc compiles into the user's file.
struct nvcc_kernels {
  template <gpu_path Path, int Rank, class Body>
  static const void* find([[maybe_unused]] const char* call, const Body&) {
    const void* const plain = address_of(kernel_for<Path, Rank, Body>());
    if constexpr (Path == gpu_path::stencil) {
      // With fewer registers more threads run at once, which pays unless the kernel has to spill.
      const void* const lean = address_of(kernel_for<Path, Rank, Body, resident_blocks>());
      static const void* const better =
          local_bytes(call, lean) <= local_bytes(call, plain) ? lean : plain;
      return better;
    } else {
      return plain;
    }
  }

  template <class Thread>
  static const void* find_reduction() {
    return address_of(reduce_kernel<Thread>);
  }

 private:
  template <class... Params>
  static const void* address_of(void (*kernel)(Params...)) {
    return reinterpret_cast<const void*>(kernel);
  }
};

#endif

}  // namespace strata::inline STRATA_ABI::detail

#endif
