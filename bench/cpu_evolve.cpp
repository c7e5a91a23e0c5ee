// The cases of evolve on the CPU, against the same steps by `foreach`.
#include "cases/evolve.hpp"

namespace bench {
namespace {

struct cpu_runner {
  using space = st::host;
  static constexpr auto executor = st::cpu;
  static constexpr index_t m = 8192, c = 400;
  static constexpr const char* baseline = "foreach";

  template <class Step>
  static void for_cells(st::shape<3> n, const Step step) {
#pragma omp parallel for collapse(2) firstprivate(step)
    for (index_t i = 0; i < n[0]; ++i) {
      for (index_t j = 0; j < n[1]; ++j) {
        for (index_t k = 0; k < n[2]; ++k) step(i, j, k);
      }
    }
  }

  /// The plain loop is not tuned for the CPU, so it only checks the results.
  void measure(const std::string& name, contenders all, double bytes, const char* against) const {
    std::erase_if(all, [](const contender& one) { return one.name == "plain"; });
    race_steps(out, given, name, "cpu", all, wall_seconds, bytes, bytes, against);
  }

  const options& given;
  report& out;
};

}  // namespace

void run_cpu_evolve_cases(const options& given, report& out) {
  cpu_runner runner{given, out};
  run_evolve_cases(runner);
}

}  // namespace bench
