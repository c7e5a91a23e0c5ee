// Runs a loop on the GPU: plans each piece and launches the kernel for it. For nvcc only.
#pragma once

#include "../plan/gpu_plan.hpp"
#include "../runtime/backend.hpp"
#include "kernels.hpp"

namespace strata::inline STRATA_ABI::detail {

inline gpu_tuning scratch_tuning;

/// Queues a simplified loop of at most Rank axes.
template <int Rank, class Body>
void run_on_gpu(const char* call, const Body& b, loop& l, const gpu_tuning& tuning = scratch_tuning) {
  using v = variants<Body, Rank>;
  gpu_launch<Body::track_capacity> launch{};
  void (*by_path[4])(Body, gpu_launch<Body::track_capacity>) = {};
  if constexpr (v::pack > 1) {
    by_path[int(gpu_path::aligned)] =
        rows_kernel<v::rank, v::pack, 1, pack_kind::whole, Body>;
    by_path[int(gpu_path::rows)] =
        rows_kernel<v::rank, v::pack, 1, pack_kind::masked, Body>;
  }
  if constexpr (v::tiles) by_path[int(gpu_path::tiles)] = tiles_kernel<v::rank, v::pack, Body>;
  by_path[int(gpu_path::general)] =
      rows_kernel<v::rank, 1, v::general_count, pack_kind::masked, Body>;

  for_each_piece(l, tuning, [&] {
    const gpu_plan plan = plan_gpu(l, kernels_of<v>, tuning, launch.grid, launch.tracks);
    void* arguments[] = {const_cast<Body*>(&b), &launch};
    check_cuda(call, cudaLaunchKernel(reinterpret_cast<const void*>(by_path[int(plan.path)]),
                                      plan.blocks, block_threads, arguments, plan.shared_bytes,
                                      gpu_stream()));
  });
}

}  // namespace strata::inline STRATA_ABI::detail
