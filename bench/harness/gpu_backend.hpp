// Measures cases on the GPU, against a device-to-device copy.
#pragma once

#include <strata/strata.hpp>

#include "backend.hpp"

namespace bench {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// The seconds that the GPU spends on `work`.
inline double gpu_seconds(const std::function<void()>& work) {
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  work();  // keeps the GPU busy while the timed call is queued
  check(cudaEventRecord(start));
  work();
  check(cudaEventRecord(stop));
  check(cudaEventSynchronize(stop));
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start, stop));
  check(cudaEventDestroy(start));
  check(cudaEventDestroy(stop));
  return milliseconds * 1e-3;
}

struct gpu_backend {
  using space = strata::device;
  static constexpr auto executor = strata::gpu;
  static constexpr index_t n = index_t{1} << 28, m = 16384, c = 640;

  const options& given;
  report& out;
  strata::array<float, 1, space> from{{given.quick ? n / 16 : n}, strata::uninitialized};
  strata::array<float, 1, space> to{from.shape(), strata::uninitialized};

  template <template <class> class Problem, class T>
  void measure(const std::string& name, const Problem<T>& p, double bytes,
               const std::function<void()>& run, const std::function<void()>& poison) {
    contenders all{{"Strata", run}};
    if constexpr (has_peers<Problem<T>>) {
      if (!is_variant(name)) add_gpu_peers(p, all);
    }
    for (const contender& one : all)
      verify(name, one, poison, [&] { return count_wrong_on_gpu(p, one.name != "Strata"); });
    const std::size_t copied = from.size() * sizeof(float);
    const auto copy = [&] {
      check(cudaMemcpyAsync(to.data(), from.data(), copied, cudaMemcpyDeviceToDevice));
    };
    all.insert(all.begin() + 1, {"copy", copy});
    out.results.push_back(
        tabulate(name, "gpu", all, race(all, gpu_seconds, given), bytes, 2.0 * double(copied)));
  }

  void measure_calls(const std::string& name, const problem<float>& p,
                     const std::function<void()>& run, const std::function<void()>& poison) {
    const contenders all{{"Strata", run}, {"raw launch", [=] {
                                             launch_triad(p.out.data, p.a.data, p.b.data, p.size());
                                           }}};
    for (const contender& one : all)
      verify(name, one, poison, [&] { return count_wrong_on_gpu(p); });
    out.results.push_back(race_calls(name, "gpu", all, p.size(), strata::sync, given));
  }
};

}  // namespace bench
