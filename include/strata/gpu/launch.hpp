// Plans each piece of a loop for the GPU and launches its kernel, whoever has compiled that:
// `kernels.find<path>(call)` gives it. A C++ compiler can build this.
#pragma once

#include "../plan/gpu/elementwise.hpp"
#include "../plan/gpu/stencil.hpp"
#include "../plan/gpu/subarrays.hpp"
#include "../runtime/memory/temp_buffer.hpp"
#include "variants.hpp"

#ifdef STRATA_CUDA

namespace strata::inline STRATA_ABI::detail {

/// Queues a kernel, which must have parameters of exactly these types.
template <class... Arguments>
void launch_kernel(const char* call, const void* kernel, unsigned blocks, int threads,
                   int shared_bytes, const Arguments&... arguments) {
  void* addresses[] = {const_cast<Arguments*>(&arguments)...};
  check_cuda(call,
             cudaLaunchKernel(kernel, blocks, threads, addresses, shared_bytes, gpu_stream()));
}

template <class V, class Kernels, class Body>
void launch_packs(const char* call, const Kernels& kernels, const Body& b, const loop& l,
                  const gpu_tuning& tuning) {
  kernel_params<Body::track_capacity> full;
  const gpu_plan plan = plan_gpu(l, kernels_of<V>, tuning, full.grid, full.tracks);
  if constexpr (V::transposes) {
    if (plan.path == gpu_path::transpose) {
      return launch_kernel(call, kernels.template find<gpu_path::transpose>(call), plan.blocks,
                           block_threads, plan.shared_bytes, b, full);
    }
  }
  const void* kernel = nullptr;
  if constexpr (V::pack > 1) {
    if (plan.path == gpu_path::aligned) kernel = kernels.template find<gpu_path::aligned>(call);
    if (plan.path == gpu_path::rows) kernel = kernels.template find<gpu_path::rows>(call);
  }
  if (plan.path == gpu_path::general) kernel = kernels.template find<gpu_path::general>(call);
  launch_kernel(call, kernel, plan.blocks, block_threads, 0, b,
                elementwise_params<V::rank, Body::track_capacity>(full));
}

template <class Kernels, class Body>
void launch_bricks(const char* call, const Kernels& kernels, const Body& b, const loop& l,
                   const gpu_tuning& tuning) {
  kernel_params<Body::track_capacity> launch;
  const gpu_plan plan = plan_stencil(b, l, tuning, launch.grid, launch.tracks);
  launch_kernel(call, kernels.template find<gpu_path::stencil>(call), plan.blocks, block_threads, 0,
                b, launch);
}

template <class V, class Kernels, class Body>
void launch_calls(const char* call, const Kernels& kernels, const Body& b, const loop& l,
                  const gpu_tuning& tuning) {
  kernel_params<Body::track_capacity> launch;
  const gpu_plan plan = plan_subarrays(l, tuning, launch.grid, launch.tracks);
  const temp_buffer scratch("scratch", memory_kind::device, plan.scratch_bytes);
  launch.grid.scratch = scratch.data();
  const void* kernel = kernels.template find<gpu_path::subarrays>(call);
  if constexpr (subarray_thread<Body, V::rank, true>::has_memory) {
    if (plan.path == gpu_path::shared_subarrays)
      kernel = kernels.template find<gpu_path::shared_subarrays>(call);
  }
  launch_kernel(call, kernel, plan.blocks, subarray_threads, plan.shared_bytes, b, launch,
                plan.inputs);
}

/// Queues a simplified loop of at most Rank axes.
template <int Rank, class Kernels, class Body>
void launch_loop(const char* call, const Kernels& kernels, const Body& b, loop& l,
                 const gpu_tuning& tuning) {
  using v = variants<Body, Rank>;
  if constexpr (!Body::has_subarrays && v::pack > 1) {
    if (is_flat(l, v::pack, tuning)) {
      const auto launch = plan_flat<v::rank, Body::tracks>(l, v::pack);
      return launch_kernel(call, kernels.template find<gpu_path::aligned>(call),
                           static_cast<unsigned>(divide_up(launch.grid.items, block_threads)),
                           block_threads, 0, b, launch);
    }
  }
  for_each_piece(l, tuning, [&] {
    if constexpr (Body::has_subarrays) {
      launch_calls<v>(call, kernels, b, l, tuning);
    } else if constexpr (v::is_stencil) {
      launch_bricks(call, kernels, b, l, tuning);
    } else {
      launch_packs<v>(call, kernels, b, l, tuning);
    }
  });
}

}  // namespace strata::inline STRATA_ABI::detail

#endif
