// The kernels, for nvcc and NVRTC. Needs no standard header.
#pragma once

#include "reduce.hpp"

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

// Only these run 2048 threads on a multiprocessor, and for the others ptxas would warn.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000 || __CUDA_ARCH__ == 1030
inline constexpr bool holds_resident_blocks = true;
#else
inline constexpr bool holds_resident_blocks = false;
#endif

/// Its registers are limited so that Blocks share a multiprocessor.
template <int Rank, int Blocks, class Body>
__global__ void __launch_bounds__(block_threads, holds_resident_blocks ? Blocks : 1)
    bricks_kernel(const __grid_constant__ Body b,
                  const __grid_constant__ gpu_launch<Body::track_capacity> launch) {
  brick<Body, Rank>(launch, blockIdx.x, threadIdx.x).run(b);
}

// Only from a restricted parameter does the compiler learn that it may load read-only parts ahead
// of the function's stores, so all of those are addressed from `inputs`.
template <int Rank, bool Staged, class Body>
__global__ void __launch_bounds__(calls_threads)
    calls_kernel(const __grid_constant__ Body b,
                 const __grid_constant__ gpu_launch<Body::track_capacity> launch,
                 const char* __restrict__ inputs) {
  extern __shared__ __align__(16) char strata_tile_memory[];
  const calls<Body, Rank, Staged> work(launch, strata_tile_memory, blockIdx.x, threadIdx.x);
  const unsigned step = gridDim.x * launch.grid.calls;
  STRATA_ROLLED
  for (unsigned first = blockIdx.x * launch.grid.calls; first < launch.grid.items; first += step) {
    if constexpr (Staged) {
      work.stage(first);
      __syncthreads();
    }
    work.compute(b, first, inputs);
    if constexpr (Staged) {
      __syncthreads();
      work.flush(first);
      __syncthreads();
    }
  }
}

template <class Fold>
__global__ void __launch_bounds__(Fold::threads)
    fold_kernel(const __grid_constant__ typename Fold::launch_type launch) {
  using shared_type = typename Fold::shared_type;
  __shared__ __align__(alignof(shared_type)) char shared[sizeof(shared_type)];
  const Fold work(launch, reinterpret_cast<shared_type&>(shared), blockIdx.x, threadIdx.x);
  work.gather();
  for (unsigned half = work.team_size() / 2; half > 0; half /= 2) {
    __syncthreads();
    work.combine(half);
  }
  work.finish();
}

}  // namespace strata::inline STRATA_ABI::detail
