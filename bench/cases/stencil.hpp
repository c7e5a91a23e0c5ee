// The 7-point stencil, written in three ways.
#pragma once

#include "workbench.hpp"

namespace bench {

template <class T>
struct seven_points {
  template <class Window>
  STRATA_HD void operator()(T& out, const Window& w) const {
    out = smooth(w(0, 0, 0),
                 w(-1, 0, 0) + w(1, 0, 0) + w(0, -1, 0) + w(0, 1, 0) + w(0, 0, -1) + w(0, 0, 1));
  }
};

template <class Backend, class T>
struct stencil_cases : workbench<Backend, T> {
  using base = workbench<Backend, T>;
  using base::side, base::make, base::twisted, base::measure, base::wants;
  template <class U, int N>
  using view = st::view<U, N, typename Backend::space>;

  static void run_captured(view<T, 3> v, view<const T, 3> u) {
    const index_t last = u.extent(0) - 1;
    st::foreach(Backend::executor, st::box(st::coords{1, 1, 1}, st::coords{last, last, last}),
                STRATA_FN((st::coords<3> at) {
                  const auto [i, j, k] = at;
                  v(i, j, k) =
                      smooth(u(i, j, k), u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) +
                                             u(i, j + 1, k) + u(i, j, k - 1) + u(i, j, k + 1));
                }));
  }

  template <class Run>
  void measure_stencil(const std::string& name, formula work, const Run& run) {
    if (!wants(name)) return;
    const index_t c = side(Backend::c, 3);
    const auto v = make(st::shape{c, c, c});
    const auto u = twisted(make(v.shape()));
    const st::range part = work == formula::periodic ? st::range(0, c) : st::range(1, -1);
    const auto out = v.slice(part, part, part);
    measure(name, {.work = work, .b = plain(u.slice(part, part, part))}, out,
            double(out.size() + u.size()), [=] { run(v, u); });
  }

  void all() {
    measure_stencil("stencil7", formula::stencil, [](view<T, 3> v, view<const T, 3> u) {
      const st::range inner(1, -1);
      st::foreach(v.slice(inner, inner, inner), st::windows(u, 1), seven_points<T>{});
    });
    measure_stencil("stencil7_periodic", formula::periodic, [](view<T, 3> v, view<const T, 3> u) {
      st::foreach(v, st::windows(u, 1, st::edge::wrap), seven_points<T>{});
    });
    measure_stencil("stencil7_captured", formula::stencil, run_captured);
  }
};

}  // namespace bench
