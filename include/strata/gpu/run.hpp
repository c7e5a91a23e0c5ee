// Runs a loop on the GPU: plans each piece and launches the kernel for it. For nvcc only.
#pragma once

#include "../plan/gpu_brick_plan.hpp"
#include "../plan/gpu_calls_plan.hpp"
#include "../plan/gpu_fold_plan.hpp"
#include "../runtime/buffer.hpp"
#include "kernels.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class... Parameters>
const void* address_of(void (*kernel)(Parameters...)) {
  return reinterpret_cast<const void*>(kernel);
}

/// Queues a kernel, which must have parameters of exactly these types.
template <class... Arguments>
void launch_kernel(const char* call, const void* kernel, unsigned blocks, int threads,
                   int shared_bytes, const Arguments&... arguments) {
  void* addresses[] = {const_cast<Arguments*>(&arguments)...};
  check_cuda(call,
             cudaLaunchKernel(kernel, blocks, threads, addresses, shared_bytes, gpu_stream()));
}

template <class V, class Body>
void launch_packs(const char* call, const Body& b, const loop& l, const gpu_tuning& tuning) {
  gpu_launch<Body::track_capacity> full;
  const gpu_plan plan = plan_gpu(l, kernels_of<V>, tuning, full.grid, full.tracks);
  if constexpr (V::tiles) {
    if (plan.path == gpu_path::tiles) {
      return launch_kernel(call, address_of(tiles_kernel<V::rank, V::pack, Body>), plan.blocks,
                           block_threads, plan.shared_bytes, b, full);
    }
  }
  using enum pack_kind;
  const void* kernel = address_of(rows_kernel<V::rank, 1, V::general_count, masked, Body>);
  if constexpr (V::pack > 1) {
    if (plan.path == gpu_path::aligned) {
      kernel = address_of(rows_kernel<V::rank, V::pack, 1, whole, Body>);
    } else if (plan.path == gpu_path::rows) {
      kernel = address_of(rows_kernel<V::rank, V::pack, 1, masked, Body>);
    }
  }
  launch_kernel(call, kernel, plan.blocks, block_threads, 0, b,
                rows_launch<V::rank, Body::track_capacity>(full));
}

/// A kernel with few registers runs more threads at once, which pays unless it has to spill.
STRATA_RARE const void* unless_it_spills(const char* call, const void* tight, const void* roomy) {
  return local_bytes(call, tight) <= local_bytes(call, roomy) ? tight : roomy;
}

template <class V, class Body>
void launch_bricks(const char* call, const Body& b, const loop& l, const gpu_tuning& tuning) {
  gpu_launch<Body::track_capacity> launch;
  const gpu_plan plan = plan_bricks(b, l, tuning, launch.grid, launch.tracks);
  static const void* const kernel =
      unless_it_spills(call, address_of(bricks_kernel<V::rank, resident_blocks, Body>),
                       address_of(bricks_kernel<V::rank, 1, Body>));
  launch_kernel(call, kernel, plan.blocks, block_threads, 0, b, launch);
}

template <class V, class Body>
void launch_calls(const char* call, const Body& b, const loop& l, const gpu_tuning& tuning) {
  gpu_launch<Body::track_capacity> launch;
  const gpu_plan plan = plan_calls(l, tuning, launch.grid, launch.tracks);
  const buffer scratch("scratch", memory_kind::device, plan.scratch_bytes);
  launch.grid.scratch = scratch.data();
  const void* kernel = address_of(calls_kernel<V::rank, false, Body>);
  if constexpr (calls<Body, V::rank, true>::has_memory) {
    if (plan.path == gpu_path::staged_calls) kernel = address_of(calls_kernel<V::rank, true, Body>);
  }
  launch_kernel(call, kernel, plan.blocks, calls_threads, plan.shared_bytes, b, launch,
                plan.inputs);
}

/// Queues a simplified loop of at most Rank axes.
template <int Rank, class Body>
void run_on_gpu(const char* call, const Body& b, loop& l,
                const gpu_tuning& tuning = default_gpu_tuning) {
  using v = variants<Body, Rank>;
  if constexpr (!Body::has_parts && v::pack > 1) {
    if (is_flat(l, v::pack, tuning)) {
      const auto launch = plan_flat<v::rank, Body::tracks>(l, v::pack);
      return launch_kernel(call,
                           address_of(rows_kernel<v::rank, v::pack, 1, pack_kind::whole, Body>),
                           static_cast<unsigned>(divide_up(launch.grid.items, block_threads)),
                           block_threads, 0, b, launch);
    }
  }
  for_each_piece(l, tuning, [&] {
    if constexpr (Body::has_parts) {
      launch_calls<v>(call, b, l, tuning);
    } else if constexpr (v::bricks) {
      launch_bricks<v>(call, b, l, tuning);
    } else {
      launch_packs<v>(call, b, l, tuning);
    }
  });
}

/// Queues one planned pass of a reduction.
template <class V, class Reducer, class Body>
void fold_on_gpu(const char* call, const Reducer& r, const Body& b, const loop& l,
                 const gpu_fold_plan& plan, const fold_target& target) {
  gpu_launch<Body::tracks + 1> full;
  describe_fold(l, plan, full.grid, full.tracks);
  const void* kernel = nullptr;
  with_fold<V, Reducer, Body>(plan.across, plan.pack, plan.whole,
                              [&]<class Fold>(Fold*) { kernel = address_of(fold_kernel<Fold>); });
  launch_kernel(call, kernel, plan.blocks, V::threads, 0,
                fold_launch<Reducer, Body, V::rank>{
                    r, b, rows_launch<V::rank, Body::tracks + 1>(full), plan.grid, target});
}

}  // namespace strata::inline STRATA_ABI::detail
