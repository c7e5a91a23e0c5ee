// Launches the kernels that nvcc compiles into the user's file, for the GPU back end. For nvcc
// only.
#pragma once

#include "backend.hpp"
#include "kernels.hpp"

namespace strata::inline STRATA_ABI::detail {

class cuda_launcher {
 public:
  /// Queues the kernel for a path. Its parameters have exactly the types of `b` and `params`.
  template <gpu_path Path, int Rank, class Body, class... Params>
  void launch(const char* call, const launch_size& size, const Body& b,
              const Params&... params) const {
    const void* kernel = address_of(kernel_for<Path, Rank, Body>());
    if constexpr (Path == gpu_path::stencil) {
      // With fewer registers more threads run at once, which pays unless the kernel has to spill.
      const void* const lean = address_of(kernel_for<Path, Rank, Body, resident_blocks>());
      static const bool spills = local_bytes(call, lean) > local_bytes(call, kernel);
      if (!spills) kernel = lean;
    }
    const void* addresses[] = {&b, &params...};
    launch_kernel(call, kernel, size, addresses);
  }

  /// Queues the reduction kernel whose threads each run a Thread.
  template <class Thread, class Params>
  void launch_reduction(const char* call, const launch_size& size, const Params& params) const {
    const void* addresses[] = {&params};
    launch_kernel(call, address_of(reduce_kernel<Thread>), size, addresses);
  }

 private:
  template <class... Params>
  static const void* address_of(void (*kernel)(Params...)) {
    return reinterpret_cast<const void*>(kernel);
  }

  static void launch_kernel(const char* call, const void* kernel, const launch_size& size,
                            const void** addresses) {
    check_cuda(call,
               cudaLaunchKernel(kernel, size.blocks, size.threads, const_cast<void**>(addresses),
                                size.shared_bytes, gpu_stream()));
  }
};

}  // namespace strata::inline STRATA_ABI::detail
