// Runs a loop on the GPU: plans each piece and launches the kernel for it. For nvcc only.
#pragma once

#include "../plan/gpu_plan.hpp"
#include "../runtime/backend.hpp"
#include "kernels.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Queues a simplified loop of at most Rank axes.
template <int Rank, class Body>
void run_on_gpu(const char* call, const Body& b, loop& l,
                const gpu_tuning& tuning = default_gpu_tuning) {
  using v = variants<Body, Rank>;
  const void* kernels[4] = {};
  const auto offer = [&](gpu_path path, auto* kernel) {
    kernels[static_cast<int>(path)] = reinterpret_cast<const void*>(kernel);
  };
  if constexpr (v::pack > 1) {
    offer(gpu_path::aligned, rows_kernel<v::rank, v::pack, 1, pack_kind::whole, Body>);
    offer(gpu_path::rows, rows_kernel<v::rank, v::pack, 1, pack_kind::masked, Body>);
  }
  if constexpr (v::tiles) offer(gpu_path::tiles, tiles_kernel<v::rank, v::pack, Body>);
  offer(gpu_path::general, rows_kernel<v::rank, 1, v::general_count, pack_kind::masked, Body>);

  for_each_piece(l, tuning, [&] {
    gpu_launch<Body::track_capacity> full;
    const gpu_plan plan = plan_gpu(l, kernels_of<v>, tuning, full.grid, full.tracks);
    rows_launch<v::rank, Body::track_capacity> brief(full);
    void* arguments[] = {const_cast<Body*>(&b), &brief};
    if (plan.path == gpu_path::tiles) arguments[1] = &full;
    check_cuda(call, cudaLaunchKernel(kernels[static_cast<int>(plan.path)], plan.blocks,
                                      block_threads, arguments, plan.shared_bytes, gpu_stream()));
  });
}

}  // namespace strata::inline STRATA_ABI::detail
