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
    const void* addresses[] = {&b, &params...};
    launch_kernel(call, kernel, size, addresses);
  }

  /// Queues the reduction kernel whose threads each run a Thread.
  template <class Thread, class Params>
  void launch_reduction(const char* call, const launch_size& size, const Params& params) const {
    const void* addresses[] = {&params};
    launch_kernel(call, address_of(reduce_kernel<Thread>), size, addresses);
  }

  /// Whether the pencil kernel for a path has compiled well enough to take the stencil kernel's
  /// place.
  template <gpu_path Path, int Rank, class Body>
  static bool prefers(const char* call) {
    static const bool answer = fits(call, address_of(kernel_for<Path, Rank, Body>()),
                                    address_of(kernel_for<gpu_path::stencil, Rank, Body>()));
    return answer;
  }

  /// The same for the reduction kernels with these two kinds of threads.
  template <class Thread, class PlainThread>
  static bool prefers_reduction(const char* call) {
    static const bool answer =
        fits(call, address_of(reduce_kernel<Thread>), address_of(reduce_kernel<PlainThread>));
    return answer;
  }

 private:
  /// A pencil kernel has more local memory than the plain one if it is short of registers, or if it
  /// has `offset_marks` there because some offsets are not constants. Such a function must not run
  /// in pencils: they clamp offsets, so a search that strays from the window might never end.
  static bool fits(const char* call, const void* kernel, const void* plain) {
    constexpr std::size_t few_spills = 32;  // bytes; pencils still pay with these
    static_assert(few_spills < sizeof(offset_marks));
    return local_bytes(call, kernel) <= local_bytes(call, plain) + few_spills;
  }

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
