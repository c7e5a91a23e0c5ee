// The kernels, and the table of which one serves each path. nvcc and NVRTC both compile this file,
// so it uses no standard header. What each thread does is in the file named after its kernel.
#pragma once

#include "reduce.hpp"

namespace strata::inline STRATA_ABI::detail {

template <int Rank, int P, int Count, pack_kind Kind, class Body>
__global__ void __launch_bounds__(thread_block_size) elementwise_kernel(
    const __grid_constant__ Body b,
    const __grid_constant__ elementwise_params<Rank, Body::track_capacity> launch) {
  run_elementwise<Rank, P, Count, Kind>(b, launch, blockIdx.x, threadIdx.x);
}

template <int Rank, int P, class Body>
__global__ void __launch_bounds__(thread_block_size)
    transpose_kernel(const __grid_constant__ Body b,
                     const __grid_constant__ kernel_params<Body::track_capacity> launch) {
  extern __shared__ __align__(16) char strata_shared_memory[];
  const transpose_thread<Body, Rank, P> work(launch, strata_shared_memory, blockIdx.x, threadIdx.x);
  work.load_shared();
  __syncthreads();
  work.compute(b);
  if (work.has_shared_outputs()) {
    __syncthreads();
    work.store_shared();
  }
}

// Only these GPUs run 2048 threads on a multiprocessor. For others, ptxas would warn of the bound.
#if __CUDA_ARCH__ == 700 || __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || \
    __CUDA_ARCH__ == 1000 || __CUDA_ARCH__ == 1030
inline constexpr bool holds_resident_blocks = true;
#else
inline constexpr bool holds_resident_blocks = false;
#endif

/// The compiler limits its registers so that Blocks thread blocks can share a multiprocessor.
template <int Rank, int Blocks, class Body>
__global__ void __launch_bounds__(thread_block_size, holds_resident_blocks ? Blocks : 1)
    stencil_kernel(const __grid_constant__ Body b,
                   const __grid_constant__ kernel_params<Body::track_capacity> launch) {
  stencil_thread<Body, Rank>(launch, blockIdx.x, threadIdx.x).run(b);
}

// Only from a restricted parameter does the compiler learn that it may load read-only subarrays
// ahead of the function's stores. So all of those are addressed from `inputs`.
template <int Rank, bool ViaShared, class Body>
__global__ void __launch_bounds__(subarray_threads)
    subarray_kernel(const __grid_constant__ Body b,
                    const __grid_constant__ kernel_params<Body::track_capacity> launch,
                    const char* __restrict__ inputs) {
  extern __shared__ __align__(16) char strata_shared_memory[];
  const subarray_thread<Body, Rank, ViaShared> work(launch, strata_shared_memory, blockIdx.x,
                                                    threadIdx.x);
  const unsigned step = gridDim.x * launch.grid.calls;
  STRATA_ROLLED
  for (unsigned first = blockIdx.x * launch.grid.calls; first < launch.grid.items; first += step) {
    if constexpr (ViaShared) {
      work.load_shared(first);
      __syncthreads();
    }
    work.compute(b, first, inputs);
    if constexpr (ViaShared) {
      __syncthreads();
      work.store_shared(first);
      __syncthreads();
    }
  }
}

template <class Thread>
__global__ void __launch_bounds__(Thread::threads)
    reduce_kernel(const __grid_constant__ typename Thread::launch_type launch) {
  using shared_type = typename Thread::shared_type;
  __shared__ __align__(alignof(shared_type)) char shared[sizeof(shared_type)];
  const Thread work(launch, reinterpret_cast<shared_type&>(shared), blockIdx.x, threadIdx.x);
  work.accumulate();
  for (unsigned half = work.team_size() / 2; half > 0; half /= 2) {
    __syncthreads();
    work.combine(half);
  }
  work.finish();
}

/// The kernel for a path. Blocks is for the stencil kernel.
template <gpu_path Path, int Rank, class Body, int Blocks = 1>
constexpr auto kernel_for() {
  using v = variants<Body, Rank>;
  if constexpr (Path == gpu_path::aligned) {
    return &elementwise_kernel<v::rank, v::pack, 1, pack_kind::whole, Body>;
  } else if constexpr (Path == gpu_path::rows) {
    return &elementwise_kernel<v::rank, v::pack, 1, pack_kind::masked, Body>;
  } else if constexpr (Path == gpu_path::general) {
    return &elementwise_kernel<v::rank, 1, v::general_count, pack_kind::masked, Body>;
  } else if constexpr (Path == gpu_path::transpose) {
    return &transpose_kernel<v::rank, v::pack, Body>;
  } else if constexpr (Path == gpu_path::stencil) {
    return &stencil_kernel<v::rank, Blocks, Body>;
  } else {
    return &subarray_kernel<v::rank, (Path == gpu_path::shared_subarrays), Body>;
  }
}

}  // namespace strata::inline STRATA_ABI::detail
