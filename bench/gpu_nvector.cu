// Triad through the nvector layer, against Strata's own.
#define USE_CUDA
#include "cases/elementwise.hpp"
#include "harness/gpu_backend.hpp"
#include "nvector.h"

namespace bench {

using grid = nvector::Vector<float, 1, cudatools::vector<float, true>>;

void triad_by_nvector(grid& c, grid& a, grid& b) {
  nvector::foreach_aligned_gpu(
      nvector::collect(a, b, c),
      [] CUDA_DEVICE(std::size_t, float x, float y, float& z) { z = triad(x, y); });
}

void run_nvector_case(const options& given, report& out) {
  const std::string name = "nvector_triad";
  if (!given.wants(name)) return;
  const index_t n = gpu_backend::n / (given.quick ? 16 : 1);
  grid a(0, n), b(0, n), c(0, n);
  st::foreach(st::discard(a.view()), st::indices, randomise<float>{1});
  st::foreach(st::discard(b.view()), st::indices, randomise<float>{2});
  problem<float> p{
      .work = formula::triad, .a = plain(a.view().as_const()), .b = plain(b.view().as_const())};
  p.n[2] = n;
  p.out = plain(c.view());
  const contenders all{
      {"Strata", [&] { triad_by_nvector(c, a, b); }},
      {"foreach",
       [&] { elementwise_cases<gpu_backend, float>::run_triad<1>(c.view(), a.view(), b.view()); }}};
  for (const contender& one : all)
    verify(name, one, [&] { c.reset(-99); }, [&] { return count_wrong_on_gpu(p); });
  const double bytes = 3.0 * sizeof(float) * double(n);
  out.results.push_back(tabulate(name, "gpu", all, race(all, gpu_seconds, given), bytes, bytes));
}

}  // namespace bench
