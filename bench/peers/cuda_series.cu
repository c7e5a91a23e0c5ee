// The cases along lanes with one lane a thread, in Thrust and in CUB; and the check of their
// results on the GPU.
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <memory>

#include "../harness/series.hpp"

namespace bench {
namespace {

constexpr int threads = 256;
const thrust::counting_iterator<int> numbers(0);

__global__ void lane_kernel(series<float> p) {
  const index_t lane = index_t{blockIdx.x} * threads + threadIdx.x;
  if (lane >= p.lanes()) return;
  const index_t i = lane / p.n[1];
  const index_t j = lane % p.n[1];
  float so_far = 0;
  if (p.work == walk::sum) {
    for (index_t k = 0; k < p.n[2]; ++k) so_far += p.b(i, j, k);
    p.sums[lane] = so_far;
  } else {
    for (index_t k = 0; k < p.n[2]; ++k) p.out(i, j, k) = so_far = larger(so_far, p.b(i, j, k));
  }
}

struct times {
  int factor;
  __host__ __device__ int operator()(int i) const { return i * factor; }
};

struct product_at {
  const float *a, *b;
  __host__ __device__ float operator()(int i) const { return a[i] * b[i]; }
};

/// `call(storage, bytes)` is one of CUB's; the storage is allocated beforehand.
template <class Call>
contender from_cub(const Call& call) {
  std::size_t needed = 0;
  call(nullptr, needed);
  const auto storage = std::make_shared<thrust::device_vector<char>>(needed + 1);
  return {"CUB", [=] {
            std::size_t bytes = needed;
            call(storage->data().get(), bytes);
          }};
}

template <class T>
struct tally_into {
  series<T> p;
  double* tallied;
  __device__ void operator()(int number) const {
    p.tally(number, [&](index_t result, double amount) { atomicAdd(tallied + result, amount); });
  }
};

template <class T>
struct is_wrong {
  series<T> p;
  const double* tallied;
  bool is_peer;
  __device__ bool operator()(int result) const {
    return !p.is_right(result, tallied[result], is_peer);
  }
};

}  // namespace

void add_gpu_peers(const series<float>& p, contenders& to) {
  const int length = static_cast<int>(p.n[2]);
  if (p.work == walk::bincount || p.work == walk::stencil_squares) return;
  if (p.work == walk::dot) {
    const auto terms = thrust::make_transform_iterator(numbers, product_at{p.a.data, p.b.data});
    to.push_back(from_cub([=](void* storage, std::size_t& bytes) {
      cub::DeviceReduce::Sum(storage, bytes, terms, p.sums, length);
    }));
  } else if (p.lanes() == 1) {
    to.push_back(from_cub([=](void* storage, std::size_t& bytes) {
      cub::DeviceReduce::Sum(storage, bytes, p.b.data, p.sums, length);
    }));
  } else if (p.lanes() >= threads) {
    const auto blocks = static_cast<unsigned>((p.lanes() + threads - 1) / threads);
    to.push_back({"plain", [=] { lane_kernel<<<blocks, threads>>>(p); }});
    if (p.work != walk::sum || p.b.stride[2] != 1) return;
    const auto starts = thrust::make_transform_iterator(numbers, times{length});
    to.push_back(from_cub([=](void* storage, std::size_t& bytes) {
      cub::DeviceSegmentedReduce::Sum(storage, bytes, p.b.data, p.sums, int(p.lanes()), starts,
                                      starts + 1);
    }));
  }
}

template <class T>
index_t count_wrong_on_gpu(const series<T>& p, bool is_peer) {
  thrust::device_vector<double> tallied(p.results());
  thrust::for_each_n(thrust::device, numbers, p.stretches(),
                     tally_into<T>{p, tallied.data().get()});
  return thrust::count_if(thrust::device, numbers, numbers + p.results(),
                          is_wrong<T>{p, tallied.data().get(), is_peer});
}

template index_t count_wrong_on_gpu(const series<float>&, bool);
#ifndef BENCH_FLOAT_ONLY
template index_t count_wrong_on_gpu(const series<double>&, bool);
template index_t count_wrong_on_gpu(const series<std::uint8_t>&, bool);
template index_t count_wrong_on_gpu(const series<std::uint16_t>&, bool);
#endif

}  // namespace bench
