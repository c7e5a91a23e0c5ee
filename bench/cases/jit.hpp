// Formulas against the same loops compiled beforehand, and the time to get their code.
#pragma once

#include <strata/jit.hpp>

#include "../../src/jit/compiler.hpp"
#include "../harness/backend.hpp"
#include "elementwise.hpp"

namespace bench {

/// `time` is the back end's stopwatch, and `count_wrong` its check of a problem.
template <class Backend>
struct jit_cases : workbench<Backend, float> {
  using base = workbench<Backend, float>;
  using base::backend, base::memory, base::side, base::make, base::wants;
  using compiled = elementwise_cases<Backend, float>;
  template <int N>
  using input = st::view<const float, N, typename Backend::space>;
  static constexpr const char* parameters = "float& c, float a, float b";
  static constexpr const char* where = Backend::executor.on_gpu ? "gpu" : "cpu";

  stopwatch time;
  std::function<index_t(const problem<float>&)> count_wrong;

  template <int N>
  void compare(const std::string& name, formula work, st::shape<N> shape, bool is_per_call) {
    if (!wants(name)) return;
    const bool adds = work == formula::add;
    const auto c = make(shape);
    const input<N> a = make(shape);
    const input<N> b = make(shape).transposed();
    problem<float> p{.work = work, .out = plain(c), .a = plain(a), .b = plain(b)};
    for (int k = 0; k < N; ++k) p.n[3 - N + k] = shape[k];
    const st::jit::elementwise f(parameters, adds ? "c = a + b;" : "c = a + 0.4f * b;");
    const contenders all{{"Strata", [&] { f(c, a, b); }},
                         {"foreach", [&] {
                            adds ? compiled::template run_add<N, N>(c, a, b)
                                 : compiled::template run_triad<N>(c, a, b);
                          }}};
    for (const contender& one : all)
      verify(name, one, [&] { st::fill(c, -99.0f); }, [&] { return count_wrong(p); });
    const double bytes = 3.0 * sizeof(float) * double(c.size());
    backend.out.results.push_back(
        is_per_call ? race_calls(name, where, all, c.size(), st::sync, backend.given)
                    : tabulate(name, where, all, race(all, time, backend.given), bytes, bytes));
    memory.clear();
  }

  /// The first call of a formula: with an empty cache, and with what another process left there.
  void first_calls() {
    if (!wants("jit_first_call")) return;
    const std::filesystem::path cache =
        std::filesystem::temp_directory_path() / ("strata-bench-jit-" + std::to_string(::getpid()));
    ::setenv("STRATA_CACHE_DIR", cache.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
    const auto c = make(st::shape{256, 256});
    const auto a = make(c.shape());
    const auto first_call = [&](int number) {
      return wall_seconds([&] {
        const std::string text = "c = a + " + std::to_string(number) + " * b;";
        st::jit::elementwise(parameters, text)(c, a, a.transposed());
        st::sync();
      });
    };
    std::vector<double> cold, stored;
    for (int number = 0; number != 3; ++number) {
      cold.push_back(first_call(number));
      st::detail::forget_compiled_code();
      stored.push_back(first_call(number));
    }
    std::filesystem::remove_all(cache);
    ::unsetenv("STRATA_CACHE_DIR");  // NOLINT(concurrency-mt-unsafe)
    std::ranges::sort(cold);
    std::ranges::sort(stored);
    result r = tabulate("jit_first_call", where, {{"Strata", {}}, {"empty cache", {}}},
                        {stored[1], cold[1]}, 1, 1);
    r.is_per_call = true;
    backend.out.results.push_back(r);
    memory.clear();
  }

  void all() {
    const index_t m = side(Backend::m, 2);
    compare("jit_triad", formula::triad, st::shape{side(Backend::n, 1)}, false);
    compare("jit_transposed", formula::add, st::shape{m, m}, false);
    compare("jit_launch", formula::triad, st::shape{4096}, true);
    first_calls();
  }
};

}  // namespace bench
