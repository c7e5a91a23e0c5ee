// Runs a loop on the GPU with the kernels that nvcc compiles for it. For nvcc only.
#pragma once

#include "../plan/gpu/reduce.hpp"
#include "kernels.hpp"
#include "launch.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class... Parameters>
const void* address_of(void (*kernel)(Parameters...)) {
  return reinterpret_cast<const void*>(kernel);
}

/// A kernel with few registers runs more threads at once, which pays unless it has to spill.
STRATA_RARE const void* unless_it_spills(const char* call, const void* tight, const void* roomy) {
  return local_bytes(call, tight) <= local_bytes(call, roomy) ? tight : roomy;
}

template <class Body, class V>
struct compiled_kernels {
  template <gpu_path Path>
  const void* find([[maybe_unused]] const char* call) const {
    if constexpr (Path == gpu_path::aligned) {
      return address_of(elementwise_kernel<V::rank, V::pack, 1, pack_kind::whole, Body>);
    } else if constexpr (Path == gpu_path::rows) {
      return address_of(elementwise_kernel<V::rank, V::pack, 1, pack_kind::masked, Body>);
    } else if constexpr (Path == gpu_path::general) {
      return address_of(elementwise_kernel<V::rank, 1, V::general_count, pack_kind::masked, Body>);
    } else if constexpr (Path == gpu_path::transpose) {
      return address_of(transpose_kernel<V::rank, V::pack, Body>);
    } else if constexpr (Path == gpu_path::stencil) {
      static const void* const kernel =
          unless_it_spills(call, address_of(stencil_kernel<V::rank, resident_blocks, Body>),
                           address_of(stencil_kernel<V::rank, 1, Body>));
      return kernel;
    } else {
      return address_of(subarray_kernel < V::rank, Path == gpu_path::shared_subarrays, Body >);
    }
  }
};

/// Queues a simplified loop of at most Rank axes.
template <int Rank, class Body>
void run_on_gpu(const char* call, const Body& b, loop& l,
                const gpu_tuning& tuning = default_gpu_tuning) {
  launch_loop<Rank>(call, compiled_kernels<Body, variants<Body, Rank>>(), b, l, tuning);
}

/// Queues one planned pass of a reduction.
template <class V, class Reducer, class Body>
void reduce_on_gpu(const char* call, const Reducer& r, const Body& b, const loop& l,
                   const gpu_reduce_plan& plan, const reduce_target& target) {
  kernel_params<Body::tracks + 1> full;
  describe_reduction(l, plan, full.grid, full.tracks);
  const void* kernel = nullptr;
  with_reduce_kernel<V, Reducer, Body>(
      plan.across, plan.pack, plan.whole,
      [&]<class Thread>(Thread*) { kernel = address_of(reduce_kernel<Thread>); });
  launch_kernel(call, kernel, plan.blocks, V::threads, 0,
                reduce_params<Reducer, Body, V::rank>{
                    r, b, elementwise_params<V::rank, Body::tracks + 1>(full), plan.grid, target});
}

}  // namespace strata::inline STRATA_ABI::detail
