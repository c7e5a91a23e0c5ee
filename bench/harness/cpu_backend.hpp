// Measures cases on the CPU, against a hand-written OpenMP loop.
#pragma once

#include <strata/strata.hpp>

#include "backend.hpp"

namespace bench {

/// Build tells apart the copies that the C++ compiler and nvcc make.
template <class Build>
struct cpu_backend {
  using space = strata::host;
  static constexpr auto executor = strata::cpu;
  static constexpr index_t n = index_t{1} << 26, m = 8192, c = 400;

  const options& given;
  report& out;

  template <template <class> class Problem, class T>
  void measure(const std::string& name, const Problem<T>& p, double bytes,
               const std::function<void()>& run, const std::function<void()>& poison,
               against = against::usual) {
    contenders all = openmp_loops(p);
    all.insert(all.begin(), {"Strata", run});
    if constexpr (has_peers<Problem<T>>) {
#ifdef BENCH_EIGEN
      if (!is_variant(name)) add_eigen(name, p, all);
#endif
#ifdef BENCH_XTENSOR
      if (!is_variant(name)) add_xtensor(name, p, all);
#endif
    }
    for (const contender& one : all)
      verify(name, one, poison, [&] { return count_wrong_on_cpu(p, one.name != "Strata"); });
    out.results.push_back(tabulate(name, "cpu", all, race(all, wall_seconds, given), bytes, bytes));
  }

  void measure_calls(const std::string& name, const problem<float>& p,
                     const std::function<void()>& run, const std::function<void()>& poison) {
    const contenders all{{"Strata", run}, {"serial loop", [=] {
                                             serial_triad(p.out.data, p.a.data, p.b.data, p.size());
                                           }}};
    for (const contender& one : all)
      verify(name, one, poison, [&] { return count_wrong_on_cpu(p); });
    out.results.push_back(race_calls(name, "cpu", all, p.size(), [] {}, given));
  }
};

}  // namespace bench
