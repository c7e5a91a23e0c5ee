// The cases of statistics on the GPU, against a copy.
#include "cases/statistics.hpp"
#include "harness/gpu_backend.hpp"

namespace bench {
namespace {

struct gpu_statistics_runner {
  using space = st::device;

  void measure(const std::string& name, const std::function<void()>& run, double bytes,
               const st::array<float, 3, space>& x) const {
    st::array<float, 3, space> to(x.shape(), st::uninitialized);
    const std::size_t copied = x.size() * sizeof(float);
    const auto copy = [&] {
      check(cudaMemcpyAsync(to.data(), x.data(), copied, cudaMemcpyDeviceToDevice));
    };
    const contenders all{{"Strata", run}, {"copy", copy}};
    out.results.push_back(
        tabulate(name, "gpu", all, race(all, gpu_seconds, given), bytes, 2.0 * double(copied)));
  }

  const options& given;
  report& out;
};

}  // namespace

void run_gpu_statistics(const options& given, report& out) {
  if (!st::has_gpu()) return;
  gpu_statistics_runner runner{given, out};
  statistics_cases<gpu_statistics_runner>(runner).all();
}

}  // namespace bench
