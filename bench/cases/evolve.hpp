// The cases of evolve. A Runner times them on one back end, and runs the plain steps there.
#pragma once

#include <memory>
#include <strata/evolve.hpp>

#include "../harness/backend.hpp"
#include "../harness/steps.hpp"
#include "workbench.hpp"

namespace bench {

template <class T, int N>
struct heat_stage {
  template <class U>
  STRATA_HD void operator()(U& u) const {
    u = heat_step<T, N>(u);
  }
  /// The same for `foreach`.
  template <class Window>
  STRATA_HD void operator()(T& next, const Window& u) const {
    next = heat_step<T, N>(u);
  }
};

template <class Scheme>
struct face_stage {
  template <class Cells, class X, class Y, class Fixed>
  STRATA_HD void operator()(Cells& cells, X& x, Y& y, Fixed& fixed) const {
    x = Scheme::x_face(x(0, 0), cells, fixed);
    y = Scheme::y_face(y(0, 0), cells, fixed);
  }
};

template <class Scheme>
struct cell_stage {
  template <class Cells, class X, class Y, class Fixed>
  STRATA_HD void operator()(Cells& cells, X& x, Y& y, Fixed& fixed) const {
    cells = Scheme::at_cell(cells(0, 0), x, y, fixed(0, 0));
  }
};

/// Throws unless two arrays agree to within the rounding of many steps.
template <class A, class B>
void check_steps(const std::string& name, const A& got, const B& wanted) {
  if (st::all_of(st::abs(got - wanted) < 1e-3f)) return;
  throw std::runtime_error(name + ": Strata and the plain steps disagree");
}

template <class Runner, class T>
struct evolve_cases : workbench<Runner, T> {
  using base = workbench<Runner, T>;
  using base::backend, base::suffix, base::memory, base::side, base::make, base::wants;
  template <class U, int N>
  using view = st::view<U, N, typename Runner::space>;
  static constexpr index_t steps = 64;

  template <int N>
  static st::shape<N> even_shape(index_t extent) {
    st::shape<N> shape;
    for (int k = 0; k != N; ++k) shape[k] = extent;
    return shape;
  }

  /// All the steps as loops, which end in `u`.
  template <class Executor, int N>
  static void heat_by_foreach(const Executor& on, view<T, N> u, view<T, N> next) {
    const st::range inner(1, -1);
    for (index_t step = 0; step != steps; ++step, std::swap(u, next)) {
      if constexpr (N == 2) {
        st::foreach(on, st::discard(next.slice(inner, inner)), st::windows(u, 1),
                    heat_stage<T, N>{});
      } else {
        st::foreach(on, st::discard(next.slice(inner, inner, inner)), st::windows(u, 1),
                    heat_stage<T, N>{});
      }
    }
  }

  template <int N, bool Wraps>
  void heat(const std::string& name, index_t extent) {
    if (!wants(name)) return;
    const auto u = make(even_shape<N>(extent));
    const auto a = make(u.shape());
    const auto b = make(u.shape());
    const auto with_depth = [=]<int Depth>(std::integral_constant<int, Depth>) {
      return [=] {
        const auto stage = st::stage<1>(heat_stage<T, N>{});
        if constexpr (Wraps) st::evolve<Depth>(steps, st::edge::wrap, u, stage);
        if constexpr (!Wraps) st::evolve<Depth>(steps, u, stage);
      };
    };
    const auto by_hand = [=] {
      const st::shape<3> cells{N == 3 ? extent : 1, extent, extent};
      for (index_t step = 0; step != steps; step += 2) {
        Runner::for_cells(cells, plain_heat<T, N, Wraps>{b.data(), a.data(), extent});
        Runner::for_cells(cells, plain_heat<T, N, Wraps>{a.data(), b.data(), extent});
      }
    };
    contenders all{{"Strata", with_depth(std::integral_constant<int, 0>())}, {"plain", by_hand}};
    st::copy(a, u);
    for (const contender& one : all) one.run();
    check_steps(name + suffix, u, a);
#ifndef BENCH_FLOAT_ONLY
    all.push_back({"evolve<1>", with_depth(std::integral_constant<int, 1>())});
#endif
    if constexpr (!Wraps) {
      all.push_back({"foreach", [=] { heat_by_foreach(Runner::executor, a, b); }});
      if constexpr (N == 2 && Runner::executor.on_gpu) {
        const auto graph =
            std::make_shared<st::graph>([=](st::stream& s) { heat_by_foreach(s, a, b); });
        all.push_back({"graph", [=] { graph->launch(); }});
      }
    }
    const char* const baseline = name == "evolve_small" ? "graph" : Runner::baseline;
    backend.measure(name + suffix, all, 2.0 * sizeof(T) * double(u.size()) * steps, baseline);
    memory.clear();
  }

  template <class Scheme>
  void staggered(const std::string& name) {
    if (!wants(name)) return;
    const index_t extent = side(Runner::m, 2);
    const auto field = [&](value_range values) { return make(st::shape{extent, extent}, values); };
    // The water covers the whole bed, so that every face takes the costly path.
    const view<T, 2> ours[] = {field({.least = 1}), field({}), field({})};
    const view<T, 2> theirs[] = {field({}), field({}), field({})};
    const auto fixed = field({});
    fixed *= T(0.5);
    for (int k = 0; k != 3; ++k) st::copy(theirs[k], ours[k]);
    const auto with_depth = [&]<int Depth>(std::integral_constant<int, Depth>) {
      return [&] {
        st::evolve<Depth>(steps, ours[0], ours[1], ours[2], fixed.as_const(),
                          st::stage<0, 1>(face_stage<Scheme>{}),
                          st::stage<1, 0>(cell_stage<Scheme>{}));
      };
    };
    const auto by_hand = [&] {
      const plain_staggered<T, Scheme, true> faces{theirs[0].data(), theirs[1].data(),
                                                   theirs[2].data(), fixed.data(), extent};
      for (index_t step = 0; step != steps; ++step) {
        Runner::for_cells({1, extent, extent}, faces);
        Runner::for_cells(
            {1, extent, extent},
            plain_staggered<T, Scheme, false>{faces.cells, faces.x, faces.y, faces.fixed, extent});
      }
    };
    contenders all{{"Strata", with_depth(std::integral_constant<int, 0>())}, {"plain", by_hand}};
    for (const contender& one : all) one.run();
    for (int k = 0; k != 3; ++k) check_steps(name + suffix, ours[k], theirs[k]);
#ifndef BENCH_FLOAT_ONLY
    all.push_back({"evolve<1>", with_depth(std::integral_constant<int, 1>())});
#endif
    backend.measure(name + suffix, all, 7.0 * sizeof(T) * double(fixed.size()) * steps, "plain");
    memory.clear();
  }

  void all() {
    heat<2, false>("evolve_heat2d", side(Runner::m, 2));
    heat<3, false>("evolve_heat3d", side(Runner::c, 3));
    if constexpr (Runner::executor.on_gpu) {
      staggered<yee_scheme<T>>("evolve_yee");
      if constexpr (std::is_same_v<T, float>) {
        heat<2, true>("evolve_heat2d_wrap", side(Runner::m, 2));
        heat<2, false>("evolve_small", this->variant == twist::odd ? 509 : 512);
        staggered<flood_scheme<T>>("evolve_flood");
      }
    }
  }
};

template <class Runner>
void run_evolve_cases(Runner& runner) {
  evolve_cases<Runner, float>{{runner, "", twist::none}}.all();
  if (!runner.given.sweep) return;
  evolve_cases<Runner, float>{{runner, "/odd", twist::odd}}.all();
  evolve_cases<Runner, float>{{runner, "/offset", twist::offset}}.all();
#ifndef BENCH_FLOAT_ONLY
  evolve_cases<Runner, double>{{runner, "/8-byte", twist::none}}.all();
#endif
}

/// Times the contenders, and adds a result whose ratio is against the one called `baseline`.
inline void race_steps(report& out, const options& given, const std::string& name,
                       const char* backend, const contenders& all, const stopwatch& time,
                       double bytes, double second_bytes, const std::string& baseline) {
  result r = tabulate(name, backend, all, race(all, time, given), bytes, second_bytes);
  r.baseline = baseline;
  r.ratio = r.gbps / r.peers.at(baseline);
  out.results.push_back(r);
}

}  // namespace bench
