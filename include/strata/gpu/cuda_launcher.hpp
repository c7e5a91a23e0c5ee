// Launches the kernels that nvcc compiles into the user's file, for the GPU back end. For nvcc
// only.
#pragma once

#include "../runtime/device/features.hpp"
#include "backend.hpp"
#include "cooperative.hpp"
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

  /// Queues a kernel of the kind that cooperative.hpp describes.
  template <class Kernel>
  void launch_cooperative(const char* call, unsigned blocks, index_t shared_bytes,
                          const typename Kernel::params& params) const {
    const void* kernel = address_of(cooperative_kernel<Kernel>);
    if (shared_bytes > shared_bytes_limit) allow_all_shared_memory(call, kernel);
    const void* addresses[] = {&params};
    launch_kernel(call, kernel, {blocks, Kernel::threads, static_cast<int>(shared_bytes)},
                  addresses);
  }

  template <class Kernel>
  static thread_needs needs_of(const char* call) {
    static const thread_needs needs = needs_of_kernel(call, address_of(cooperative_kernel<Kernel>));
    return needs;
  }

  static gpu_size size_of_gpu(const char* call) { return size_of_current_gpu(call); }

  /// The registers of each thread in the pencil kernel for a path. It is 0 if that kernel has not
  /// compiled well enough to take the stencil kernel's place.
  template <gpu_path Path, int Rank, class Body>
  static int pencil_registers(const char* call) {
    static const int answer =
        registers_if_good(call, address_of(kernel_for<Path, Rank, Body>()),
                          address_of(kernel_for<gpu_path::stencil, Rank, Body>()));
    return answer;
  }

  /// The same for the reduction kernels with these two kinds of threads.
  template <class Thread, class PlainThread>
  static int pencil_reduction_registers(const char* call) {
    static const int answer = registers_if_good(call, address_of(reduce_kernel<Thread>),
                                                address_of(reduce_kernel<PlainThread>));
    return answer;
  }

 private:
  /// A pencil kernel has more local memory than the plain one if it is short of registers, or if it
  /// has `offset_marks` there because some offsets are not constants. Such a function must not run
  /// in pencils: they clamp offsets, so a search that strays from the window might never end.
  static int registers_if_good(const char* call, const void* kernel, const void* plain) {
    constexpr int few_spills = 32;  // bytes; pencils still pay with these
    static_assert(few_spills < sizeof(offset_marks));
    const thread_needs needs = needs_of_kernel(call, kernel);
    const bool is_good = needs.local_bytes <= needs_of_kernel(call, plain).local_bytes + few_spills;
    return is_good ? needs.registers : 0;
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
