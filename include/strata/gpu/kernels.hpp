// The kernels, for nvcc and NVRTC. Needs no standard header.
#pragma once

#include "variants.hpp"

namespace strata::inline STRATA_ABI::detail {

template <int Rank, int P, int Count, pack_kind Kind, class Body>
__global__ void __launch_bounds__(block_threads)
    rows_kernel(const __grid_constant__ Body b,
                const __grid_constant__ rows_launch<Rank, Body::track_capacity> launch) {
  run_rows<Rank, P, Count, Kind>(b, launch, blockIdx.x, threadIdx.x);
}

template <int Rank, int P, class Body>
__global__ void __launch_bounds__(block_threads)
    tiles_kernel(const __grid_constant__ Body b,
                 const __grid_constant__ gpu_launch<Body::track_capacity> launch) {
  extern __shared__ __align__(16) char strata_tile_memory[];
  const tile<Body, Rank, P> work(launch, strata_tile_memory, blockIdx.x, threadIdx.x);
  work.stage();
  __syncthreads();
  work.compute(b);
  if (work.stages_outputs()) {
    __syncthreads();
    work.flush();
  }
}

}  // namespace strata::inline STRATA_ABI::detail
