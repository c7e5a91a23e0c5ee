// The cases of statistics on the CPU, against a sum of all the same elements.
#include "cases/statistics.hpp"

namespace bench {
namespace {

struct cpu_runner {
  using space = st::host;

  void measure(const std::string& name, const std::function<void()>& run, double bytes,
               const st::array<float, 3>& x) const {
    const contenders all{{"Strata", run}, {"sum_all", [&] { st::sum(x); }}};
    out.results.push_back(tabulate(name, "cpu", all, race(all, wall_seconds, given), bytes,
                                   double(x.size()) * sizeof(float)));
  }

  const options& given;
  report& out;
};

}  // namespace

void run_cpu_statistics(const options& given, report& out) {
  cpu_runner runner{given, out};
  statistics_cases<cpu_runner>(runner).all();
}

}  // namespace bench
