// The cases with one element a thread, in Thrust and in CUB; and the check of results on the GPU.
#include <thrust/count.h>
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/transform.h>

#include <cub/version.cuh>
#include <memory>
#if CUB_VERSION >= 200800  // has DeviceTransform
#include <cub/device/device_transform.cuh>
#endif

#include "../harness/problem.hpp"

namespace bench {
namespace {

constexpr int threads = 256;

template <formula F, class T>
__global__ void plain_kernel(problem<T> p) {
  const index_t i = blockIdx.z;
  const index_t j = blockIdx.y;
  const index_t k = index_t{blockIdx.x} * threads + threadIdx.x;
  if (k < p.n[2]) p.out.row(i, j)[k] = p.template value<F>(i, j, k, p.b.stride[2]);
}

template <formula F, class T>
struct binary {
  __device__ T operator()(T a, T b) const { return F == formula::triad ? triad(a, b) : T(a + b); }
};

template <formula F, class T>
__global__ void flat_kernel(T* c, const T* a, const T* b, index_t n) {
  const index_t i = index_t{blockIdx.x} * threads + threadIdx.x;
  if (i < n) c[i] = binary<F, T>{}(a[i], b[i]);
}

/// Computes, or with Checks tests, the element with a flat index.
template <formula F, class T, bool Checks>
struct at_index {
  problem<T> p;

  __device__ bool operator()(unsigned flat) const {
    const unsigned row = flat / unsigned(p.n[2]);
    const index_t i = row / unsigned(p.n[1]);
    const index_t j = row % unsigned(p.n[1]);
    const index_t k = flat % unsigned(p.n[2]);
    if constexpr (!Checks) p.out.row(i, j)[k] = p.template value<F>(i, j, k, p.b.stride[2]);
    return Checks && !p.template is_right<F>(i, j, k);
  }
};

unsigned blocks_for(index_t n) { return static_cast<unsigned>((n + threads - 1) / threads); }

template <formula F, class T>
void add_flat_peers(const problem<T>& p, contenders& to) {
  const index_t n = p.size();
  to.push_back({"plain", [=] {
                  flat_kernel<F><<<blocks_for(n), threads>>>(p.out.data, p.a.data, p.b.data, n);
                }});
  to.push_back({"Thrust", [=] {
                  thrust::transform(thrust::cuda::par_nosync, p.a.data, p.a.data + n, p.b.data,
                                    p.out.data, binary<F, T>{});
                }});
#if CUB_VERSION >= 200800
  to.push_back({"CUB", [=] {
                  cub::DeviceTransform::Transform(cuda::std::tuple{p.a.data, p.b.data}, p.out.data,
                                                  n, binary<F, T>{});
                }});
#endif
}

template <formula F, class T>
void add_strided_peers(const problem<T>& p, contenders& to) {
  const dim3 grid(blocks_for(p.n[2]), unsigned(p.n[1]), unsigned(p.n[0]));
  to.push_back({"plain", [=] { plain_kernel<F><<<grid, threads>>>(p); }});
  to.push_back({"Thrust", [=] {
                  thrust::for_each_n(thrust::cuda::par_nosync,
                                     thrust::counting_iterator<unsigned>(0), p.size(),
                                     at_index<F, T, false>{p});
                }});
}

}  // namespace

template <class T>
void add_gpu_peers(const problem<T>& p, contenders& to) {
  constexpr formula flat = sizeof(T) == 1 ? formula::add : formula::triad;
  if (p.is_flat() && p.work == flat) return add_flat_peers<flat>(p, to);
  if constexpr (sizeof(T) > 1) with_formula(p.work, [&](auto f) { add_strided_peers<f()>(p, to); });
}

template <class T>
index_t count_wrong_on_gpu(const problem<T>& p, bool) {
  const thrust::counting_iterator<unsigned> first(0);
  index_t wrong = 0;
  with_formula(p.work, [&](auto f) {
    wrong = thrust::count_if(thrust::device, first, first + p.size(), at_index<f(), T, true>{p});
  });
  return wrong;
}

void launch_triad(float* c, const float* a, const float* b, index_t n) {
  flat_kernel<formula::triad><<<blocks_for(n), threads>>>(c, a, b, n);
}

contender triad_graph(float* c, const float* a, const float* b, index_t n, int nodes) {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  for (int i = 0; i < nodes; ++i)
    flat_kernel<formula::triad><<<blocks_for(n), threads, 0, stream>>>(c, a, b, n);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&ready, graph);
  cudaGraphDestroy(graph);
  cudaStreamDestroy(stream);
  const std::shared_ptr<CUgraphExec_st> owner(ready, cudaGraphExecDestroy);
  return {"CUDA graph", [owner] { cudaGraphLaunch(owner.get(), nullptr); }};
}

template void add_gpu_peers(const problem<float>&, contenders&);
template index_t count_wrong_on_gpu(const problem<float>&, bool);
template void add_gpu_peers(const problem<std::uint8_t>&, contenders&);
template index_t count_wrong_on_gpu(const problem<std::uint8_t>&, bool);
#ifndef BENCH_FLOAT_ONLY
template index_t count_wrong_on_gpu(const problem<double>&, bool);
template index_t count_wrong_on_gpu(const problem<std::uint16_t>&, bool);
#endif

}  // namespace bench
