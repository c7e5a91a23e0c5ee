// Measures cases on the GPU, against a device-to-device copy or the best peer.
#pragma once

#include <strata/strata.hpp>

#include "backend.hpp"
#include "cuda_check.hpp"

namespace bench {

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
               const std::function<void()>& run, const std::function<void()>& poison,
               against baseline = against::usual) {
    contenders all{{"Strata", run}};
    if constexpr (!std::is_same_v<Problem<T>, problem<T>>) add_plain_kernel(p, all);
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
    result r =
        tabulate(name, "gpu", all, race(all, gpu_seconds, given), bytes, 2.0 * double(copied));
    if (baseline == against::best_peer) {
      r.baseline = all.at(2).name;
      for (std::size_t k = 3; k < all.size(); ++k) {
        if (r.peers[all[k].name] > r.peers[r.baseline]) r.baseline = all[k].name;
      }
      r.ratio = r.gbps / r.peers[r.baseline];
    }
    out.results.push_back(r);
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
