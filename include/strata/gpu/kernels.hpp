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

/// The compiler limits its registers so that Blocks thread blocks can share a multiprocessor.
template <class Thread, int Blocks, class Body>
__global__ void __launch_bounds__(thread_block_size, Blocks)
    stencil_kernel(const __grid_constant__ Body b,
                   const __grid_constant__ kernel_params<Body::track_capacity> launch) {
  Thread(launch, blockIdx.x, threadIdx.x).run(b);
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
__global__ void __launch_bounds__(Thread::threads, Thread::least_blocks)
    reduce_kernel(const __grid_constant__ typename Thread::launch_type launch) {
  using shared_type = typename Thread::shared_type;
  __shared__ __align__(alignof(shared_type)) char shared[sizeof(shared_type)];
  const Thread work(launch, reinterpret_cast<shared_type&>(shared), blockIdx.x, threadIdx.x);
  // An operation may keep state in shared memory, as that of bincount does.
  constexpr bool has_state = requires { launch.reducer.op.begin_thread_block(); };
  if constexpr (has_state) launch.reducer.op.begin_thread_block();
  work.accumulate();
  for (unsigned half = work.team_size() / 2; half > 0; half /= 2) {
    __syncthreads();
    work.combine(half);
  }
  work.finish();
  if constexpr (has_state) launch.reducer.op.end_thread_block();
}

/// The kernel for a path.
template <gpu_path Path, int Rank, class Body>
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
  } else if constexpr (takes_bricks(Path)) {
    using kernel = brick_kernel<Path, Body, Rank>;
    return &stencil_kernel<typename kernel::thread, kernel::least_blocks, Body>;
  } else {
    return &subarray_kernel<v::rank, (Path == gpu_path::shared_subarrays), Body>;
  }
}

}  // namespace strata::inline STRATA_ABI::detail
