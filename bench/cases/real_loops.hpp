// Loops from real codes: wide stencils, many fields, narrow elements and mathematical functions.
#pragma once

#include <strata/algorithm.hpp>

#include "workbench.hpp"

namespace bench {

template <class Backend, class T>
struct real_loop_cases : workbench<Backend, T> {
  using base = workbench<Backend, T>;
  using base::backend, base::suffix, base::memory, base::side, base::make, base::twisted,
      base::wants;
  template <class U, int N>
  using view = st::view<U, N, typename Backend::space>;

  static void run_stencil27(view<T, 3> out, view<const T, 3> u) {
    st::foreach(out, st::windows(u, 1), STRATA_FN((T& y, const auto& w) { y = smooth27<T>(w); }));
  }
  static void run_wave(view<T, 3> out, view<const T, 3> u, view<const T, 3> last,
                       view<const T, 3> speed) {
    st::foreach(
        out, st::windows(u, 4), last, speed,
        STRATA_FN((T& next, const auto& w, T before, T c) { next = wave_step(w, before, c); }));
  }
  static void run_life(view<T, 2> out, view<const T, 2> alive) {
    st::foreach(out, st::windows(alive, 1), STRATA_FN((T& y, const auto& w) { y = life_step(w); }));
  }
  static void run_water(view<T, 2> next_h, view<T, 2> next_hu, view<T, 2> next_hv,
                        view<const T, 2> h, view<const T, 2> hu, view<const T, 2> hv) {
    st::foreach(next_h, next_hu, next_hv, st::windows(h, 1), st::windows(hu, 1), st::windows(hv, 1),
                STRATA_FN((T& a, T& b, T& c, const auto& wh, const auto& whu, const auto& whv) {
                  const water next = water_step(wh, whu, whv);
                  a = next.h;
                  b = next.hu;
                  c = next.hv;
                }));
  }
  static void run_channels(view<T, 3> out, view<const T, 3> image, view<const T, 1> values) {
    st::foreach(out, image, values, STRATA_FN((T& z, T x, T y) { z = static_cast<T>(x + y); }));
  }
  static total<T> run_squares(view<const T, 3> u) {
    return st::reduce(
        total<T>(0), st::plus, st::windows(u, 1), STRATA_FN((const auto& w) {
          return squared(smooth(w(0, 0, 0), w(-1, 0, 0) + w(1, 0, 0) + w(0, -1, 0) + w(0, 1, 0) +
                                                w(0, 0, -1) + w(0, 0, 1)));
        }));
  }

  template <class U, int N>
  static view<U, N> interior(view<U, N> v, index_t radius) {
    const st::range inner(radius, -radius);
    if constexpr (N == 2) {
      return v.slice(inner, inner);
    } else {
      return v.slice(inner, inner, inner);
    }
  }
  st::shape<2> square(index_t for_floats) const {
    return {side(for_floats, 2), side(for_floats, 2)};
  }
  st::shape<3> cube() const {
    const index_t c = side(Backend::c, 3);
    return {c, c, c};
  }

  /// `elements` counts those that are read or written, and `outputs` are what to poison.
  template <class Rule, int N>
  void measure(const std::string& name, const Rule& rule, st::shape<3> n, index_t elements,
               const std::vector<view<T, N>>& outputs, const std::function<void()>& run,
               against baseline = against::usual) {
    const cells<Rule> p{rule, {n[0], n[1], n[2]}, this->variant == twist::reversed ? -1 : 1};
    const auto poison = [&] {
      for (const view<T, N>& out : outputs) st::fill(out, T(99));
    };
    backend.measure(name + suffix, p, double(elements) * sizeof(T), run, poison, baseline);
    memory.clear();
  }

  void stencil27() {
    if (!wants("stencil27")) return;
    const auto out = interior(make(cube()), 1);
    const auto u = twisted(make(cube()));
    measure("stencil27", stencil27_rule<T>{plain(out), plain(interior(u, 1))}, out.shape(),
            out.size() + u.size(), std::vector{out}, [=] { run_stencil27(out, u); });
  }

  void wave25() {
    if (!wants("wave25")) return;
    const auto out = interior(make(cube()), 4);
    const auto u = twisted(make(cube()));
    const view<const T, 3> last = interior(make(cube()), 4);
    const view<const T, 3> speed = interior(make(cube()), 4);
    measure("wave25", wave_rule<T>{plain(out), plain(interior(u, 4)), plain(last), plain(speed)},
            out.shape(), 3 * out.size() + u.size(), std::vector{out},
            [=] { run_wave(out, u, last, speed); });
  }

  void life() {
    if (!wants("life_u8")) return;
    const auto out = interior(make(square(Backend::m)), 1);
    const auto alive = twisted(make(square(Backend::m), {.count = 2}));
    measure("life_u8", life_rule{plain(out), plain(interior(alive, 1))},
            {1, out.extent(0), out.extent(1)}, out.size() + alive.size(), std::vector{out},
            [=] { run_life(out, alive); });
  }

  void shallow_water() {
    if (!wants("shallow_water")) return;
    const st::shape<2> shape = square(Backend::m / 2);
    const auto a = interior(make(shape), 1);
    const auto b = interior(make(shape), 1);
    const auto c = interior(make(shape), 1);
    const auto h = twisted(make(shape, {.least = 1}));
    const auto hu = twisted(make(shape));
    const auto hv = twisted(make(shape));
    const water_rule rule{plain(a),
                          plain(b),
                          plain(c),
                          plain(interior(h, 1)),
                          plain(interior(hu, 1)),
                          plain(interior(hv, 1))};
    measure(
        "shallow_water", rule, {1, a.extent(0), a.extent(1)}, 3 * (a.size() + h.size()),
        std::vector{a, b, c}, [=] { run_water(a, b, c, h, hu, hv); }, against::best_peer);
  }

  void channels() {
    if (!wants("bcast_channels")) return;
    const index_t pixels = side(Backend::m / 2, 2);
    const auto out = make(st::shape{pixels, pixels, 3});
    const view<const T, 3> image = make(out.shape());
    const auto values = twisted(make(st::shape{3}));
    const auto known = st::to<st::host>(values);
    measure("bcast_channels",
            channels_rule{out.data(), image.data(), pixels, known(0), known(1), known(2)},
            {1, pixels, pixels}, 2 * out.size() + 3, std::vector{out},
            [=] { run_channels(out, image, values); });
  }

  void permute() {
    if (!wants("permute_narrow")) return;
    const index_t s = side(std::lround(std::pow(double(Backend::n), 0.25)), 4) | 1;
    const auto from = twisted(make(st::shape{s - 16, s, s - 8, s - 4}).permuted({0, 3, 2, 1}));
    const auto to = make(from.shape());
    permute_rule rule{to.data(), from.data(), {}, {}, static_cast<unsigned>(to.extent(2))};
    for (int k = 0; k < 4; ++k) {
      rule.out_stride[k] = to.strides()[k];
      rule.stride[k] = from.strides()[k];
    }
    measure("permute_narrow", rule, {to.extent(0) * to.extent(2), to.extent(1), to.extent(3)},
            2 * to.size(), std::vector{to}, [=] { st::copy(to, from); });
  }

  void math() {
    if (!wants("math")) return;
    const auto out = make(square(Backend::m));
    const view<const T, 2> t = make(out.shape());
    const auto p = twisted(make(out.shape()));
    measure("math", math_rule<T>{plain(out), plain(t), plain(p)}, {1, out.extent(0), out.extent(1)},
            3 * out.size(), std::vector{out},
            [=] { st::assign(out, st::exp(t / (t + 2.4)) * st::sqrt(p)); });
  }

  void bincount() {
    if (!wants("bincount_random")) return;
    const view<const int, 2> labels =
        this->template make<int>(square(Backend::m), {.count = bin_count});
    const auto weights = twisted(make(labels.shape()));
    const auto out = this->template make<double>(st::shape{bin_count});
    const series<T> p{.work = walk::bincount,
                      .n = {1, labels.extent(0), labels.extent(1)},
                      .b = plain(weights),
                      .labels = plain(labels),
                      .bins = out.data()};
    backend.measure(
        "bincount_random" + suffix, p, double(labels.size()) * (sizeof(int) + sizeof(T)),
        [=] { st::copy(out, st::bincount(labels, weights, bin_count)); },
        [=] { st::fill(out, 99); }, against::best_peer);
    memory.clear();
  }

  void stencil_sum() {
    if (!wants("stencil7_sum")) return;
    const auto u = twisted(make(cube()));
    const auto centres = interior(u, 1);
    st::array<total<T>, 0, st::pinned> returned{st::shape<0>()};
    const series<T> p{.work = walk::stencil_squares,
                      .n = {centres.extent(0), centres.extent(1), centres.extent(2)},
                      .b = plain(centres),
                      .sums = returned.data()};
    backend.measure(
        "stencil7_sum" + suffix, p, double(u.size()) * sizeof(T),
        [&] { *returned.data() = run_squares(u); }, [&] { *returned.data() = 99; });
    memory.clear();
  }

  /// The cases that do not fix the type of their elements.
  void of_any_type() {
    stencil27();
    stencil_sum();
    bincount();
    if constexpr (std::is_floating_point_v<T>) {
      wave25();
      math();
    }
  }
};

template <class Backend>
void run_real_loops(Backend& backend, const std::string& suffix, twist variant) {
  real_loop_cases<Backend, float>{{backend, suffix, variant}}.of_any_type();
  real_loop_cases<Backend, std::uint8_t>{{backend, suffix, variant}}.life();
  real_loop_cases<Backend, double>{{backend, suffix, variant}}.shallow_water();
  real_loop_cases<Backend, std::uint8_t>{{backend, suffix, variant}}.channels();
  real_loop_cases<Backend, std::int16_t>{{backend, suffix, variant}}.permute();
}

/// Runs the cases, and their sweep if the options ask for it.
template <class Backend>
void run_real_loops(Backend& backend) {
  run_real_loops(backend, "", twist::none);
  if (!backend.given.sweep) return;
  run_real_loops(backend, "/odd", twist::odd);
  run_real_loops(backend, "/offset", twist::offset);
  run_real_loops(backend, "/reversed", twist::reversed);
#ifndef BENCH_FLOAT_ONLY
  real_loop_cases<Backend, std::uint8_t>{{backend, "/1-byte", twist::none}}.of_any_type();
  real_loop_cases<Backend, std::uint16_t>{{backend, "/2-byte", twist::none}}.of_any_type();
  real_loop_cases<Backend, double>{{backend, "/8-byte", twist::none}}.of_any_type();
#endif
}

}  // namespace bench
