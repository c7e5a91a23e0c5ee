// Hand-written kernels for bincount and for the sum over a stencil.
#include "../harness/series.hpp"
#include "cuda_grid.hpp"

namespace bench {
namespace {

constexpr int threads = block_width * block_height;
constexpr int warps = threads / 32;

/// A block takes a row. Each of its warps adds to bins of its own in shared memory, and each thread
/// keeps several loads in flight.
template <class T>
__global__ void bincount_kernel(series<T> p) {
  constexpr int batch = 4;
  static_assert(bin_count <= threads);
  __shared__ double bins[warps][threads];
  for (int w = 0; w < warps; ++w) bins[w][threadIdx.x] = 0;
  __syncthreads();
  const int* const labels = p.labels.row(0, blockIdx.x);
  const T* const weights = p.b.row(0, blockIdx.x);
  const int length = static_cast<int>(p.n[2]);
  const int step = static_cast<int>(p.b.stride[2]);
  for (int first = threadIdx.x; first < length; first += batch * threads) {
    int label[batch];
    T weight[batch];
#pragma unroll
    for (int b = 0; b < batch; ++b) {
      const int k = first + b * threads;
      label[b] = k < length ? labels[k] : -1;
      weight[b] = k < length ? weights[k * step] : T(0);
    }
#pragma unroll
    for (int b = 0; b < batch; ++b) {
      if (label[b] >= 0 && label[b] < bin_count) {
        atomicAdd(&bins[threadIdx.x / 32][label[b]], double(weight[b]));
      }
    }
  }
  __syncthreads();
  double sum = 0;
  for (int w = 0; w < warps; ++w) sum += bins[w][threadIdx.x];
  if (threadIdx.x < bin_count) atomicAdd(p.bins + threadIdx.x, sum);
}

/// Thread blocks add to different ones of these, so that their atomics do not queue. They are zero
/// between sums.
constexpr int partial_count = 1024;
__device__ double partial_sums[partial_count];

/// Thread 0 gets the sum over its block.
template <class Sum>
__device__ Sum block_sum(Sum sum, unsigned thread) {
  __shared__ Sum of_warp[warps];
  for (int by = 16; by > 0; by /= 2) sum += __shfl_down_sync(~0U, sum, by);
  if (thread % 32 == 0) of_warp[thread / 32] = sum;
  __syncthreads();
  for (int w = 1; w < warps && thread == 0; ++w) sum += of_warp[w];
  return sum;
}

template <int Step, class T>
__global__ void squares_kernel(series<T> p) {
  const thread_cell c;
  const unsigned thread = threadIdx.y * block_width + threadIdx.x;
  const total<T> term = c.is_inside(p.n) ? p.stencil_square(c.i, c.j, c.k, Step) : total<T>(0);
  const total<T> sum = block_sum(term, thread);
  const unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
  if (thread == 0) atomicAdd(partial_sums + block % partial_count, double(sum));
}

template <class Sum>
__global__ void finish_kernel(Sum* result) {
  double sum = 0;
  for (int k = threadIdx.x; k < partial_count; k += threads) {
    sum += partial_sums[k];
    partial_sums[k] = 0;
  }
  sum = block_sum(sum, threadIdx.x);
  if (threadIdx.x == 0) *result = static_cast<Sum>(sum);
}

}  // namespace

template <class T>
void add_plain_kernel(const series<T>& p, contenders& to) {
  if (p.work == walk::bincount) {
    to.push_back({"plain", [=] {
                    check(cudaMemsetAsync(p.bins, 0, bin_count * sizeof(double)));
                    bincount_kernel<<<unsigned(p.n[1]), threads>>>(p);
                  }});
  } else if (p.work == walk::stencil_squares) {
    void (*const kernel)(series<T>) =
        p.b.stride[2] == 1 ? &squares_kernel<1, T> : &squares_kernel<-1, T>;
    // It waits for its result, as st::reduce does.
    to.push_back({"plain", [=] {
                    kernel<<<cell_grid(p.n), cell_block()>>>(p);
                    finish_kernel<<<1, threads>>>(p.sums);
                    check(cudaStreamSynchronize(nullptr));
                  }});
  }
}

template void add_plain_kernel(const series<float>&, contenders&);
#ifndef BENCH_FLOAT_ONLY
template void add_plain_kernel(const series<double>&, contenders&);
template void add_plain_kernel(const series<std::uint8_t>&, contenders&);
template void add_plain_kernel(const series<std::uint16_t>&, contenders&);
#endif

}  // namespace bench
