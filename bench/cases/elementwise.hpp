// The cases whose calls touch one element of each operand.
#pragma once

#include "workbench.hpp"

namespace bench {

template <class Backend, class T>
struct elementwise_cases : workbench<Backend, T> {
  using base = workbench<Backend, T>;
  using base::backend, base::suffix, base::memory, base::side, base::make, base::twisted,
      base::measure, base::wants;
  template <class U, int N>
  using view = st::view<U, N, typename Backend::space>;

  template <int N>
  static void run_triad(view<T, N> c, view<const T, N> a, view<const T, N> b) {
    st::foreach(c, a, b, STRATA_FN((T& z, T x, T y) { z = triad(x, y); }));
  }
  static void run_triad_discarding(view<T, 1> c, view<const T, 1> a, view<const T, 1> b) {
    st::foreach(st::discard(c), a, b, STRATA_FN((T& z, T x, T y) { z = triad(x, y); }));
  }
  template <int N, int M>
  static void run_add(view<T, N> c, view<const T, N> a, view<const T, M> b) {
    st::foreach(c, a, b, STRATA_FN((T& z, T x, T y) { z = static_cast<T>(x + y); }));
  }
  static void run_gather(view<T, 2> o, view<std::int16_t, 2> xs, view<std::int16_t, 2> ys,
                         view<const T, 2> hs, view<const T, 2> coarse) {
    st::foreach(o, xs, ys, hs, STRATA_FN((T& out, std::int16_t x, std::int16_t y, T h) {
                  out = x > 0 ? depth(coarse(y - 1, x - 1), h) : T(-1);
                }));
  }

  template <int N>
  void measure_triad(const std::string& name, view<T, N> c, view<const T, N> a, view<T, N> last) {
    const auto b = twisted(last);
    measure(name, {.work = formula::triad, .a = plain(a), .b = plain(b)}, c, 3.0 * double(c.size()),
            [=] { run_triad<N>(c, a, b); });
  }

  template <int N, int M>
  void measure_add(const std::string& name, view<T, N> c, view<const T, N> a, view<T, M> last) {
    const auto b = twisted(last);
    measure(name, {.work = formula::add, .a = plain(a), .b = plain(b)}, c,
            double(2 * c.size() + b.size()), [=] { run_add<N, M>(c, a, b); });
  }

  void measure_copy(const std::string& name, view<T, 3> source) {
    const auto from = twisted(source);
    const auto to = make(from.shape());
    measure(name, {.work = formula::copy, .b = plain(from)}, to, 2.0 * double(to.size()),
            [=] { st::copy(to, from); });
  }

  void add_bytes() {
    const st::shape n{side(Backend::n, 1)};
    if (wants("add_u8")) measure_add<1, 1>("add_u8", make(n), make(n), make(n));
  }

  void one_axis() {
    const st::shape n{side(Backend::n, 1)};
    if (wants("triad")) measure_triad<1>("triad", make(n), make(n), make(n));
    if (wants("triad_discard")) {
      const auto c = make(n);
      const view<const T, 1> a = make(n);
      const auto b = twisted(make(n));
      measure("triad_discard", {.work = formula::triad, .a = plain(a), .b = plain(b)}, c,
              3.0 * double(c.size()), [=] { run_triad_discarding(c, a, b); });
    }
    const st::range tail(1, st::none);
    if (wants("shifted")) {
      measure_triad<1>("shifted", make(n).slice(tail), make(n).slice(tail),
                       make(n).slice(st::range(0, -1)));
    }
  }

  void several_axes() {
    const index_t m = side(Backend::m, 2);
    const index_t c = side(Backend::c, 3);
    const st::shape square{m, m};
    const st::shape cube{c, c, c};
    const st::range inner(1, -1);
    const auto interior = [&] { return make(cube).slice(inner, inner, inner); };
    if (wants("interior3d")) measure_triad<3>("interior3d", interior(), interior(), interior());
    if (wants("bcast_row")) {
      measure_add<2, 1>("bcast_row", make(square), make(square), make(st::shape{m}));
    }
    if (wants("add_transposed")) {
      measure_add<2, 2>("add_transposed", make(square), make(square), make(square).transposed());
    }
    if (wants("permute210")) measure_copy("permute210", make(cube).permuted({2, 1, 0}));
    if (wants("hwc_to_chw")) {
      const index_t pixels = side(Backend::m / 2, 2);
      measure_copy("hwc_to_chw", make(st::shape{pixels, pixels, 3}).permuted({2, 0, 1}));
    }
    if (wants("gather")) gather(m);
  }

  /// The maps shear the coarse grid across the fine one, with a strip of zeros for the sea.
  void gather(index_t m) {
    const auto xs = this->template make<std::int16_t>(st::shape{m, m});
    const auto ys = this->template make<std::int16_t>(st::shape{m, m});
    st::foreach(xs, ys, st::indices,
                STRATA_FN((std::int16_t& x, std::int16_t& y, st::coords<2> at) {
                  x = static_cast<std::int16_t>((at[1] * 15 + at[0]) * coarse_columns / (16 * m));
                  y = static_cast<std::int16_t>(1 + (at[0] * 15 + at[1]) * coarse_rows / (16 * m));
                }));
    const view<const T, 2> coarse = make(st::shape{coarse_rows, coarse_columns});
    const auto h = twisted(make(st::shape{m, m}));
    const auto o = make(st::shape{m, m});
    const problem<T> p{.work = formula::gather,
                       .b = plain(h),
                       .x = plain(xs.as_const()),
                       .y = plain(ys.as_const()),
                       .coarse = coarse.data()};
    measure("gather", p, o, double(o.size()) * (2 + 4.0 / sizeof(T)) + double(coarse.size()),
            [=] { run_gather(o, xs, ys, h, coarse); });
  }

  void launch() {
    if (!wants("launch")) return;
    const st::shape n{4096};
    const auto c = make(n);
    const view<const T, 1> a = make(n);
    const view<const T, 1> b = make(n);
    const problem<T> p{formula::triad, {1, 1, n[0]}, plain(c), plain(a), plain(b)};
    backend.measure_calls(
        "launch" + suffix, p, [=] { run_triad<1>(c, a, b); }, [=] { st::fill(c, T(-99)); });
    memory.clear();
  }

  void expressions() {
    if (wants("triad_expr")) {
      const st::shape n{side(Backend::n, 1)};
      const auto c = make(n);
      const view<const T, 1> a = make(n);
      const auto b = twisted(make(n));
      const T factor = triad(T(0), T(1));
      measure("triad_expr", {.work = formula::triad, .a = plain(a), .b = plain(b)}, c,
              3.0 * double(c.size()), [=] { st::assign(c, a + factor * b); });
    }
    if (wants("add_transposed_expr")) {
      const st::shape square{side(Backend::m, 2), side(Backend::m, 2)};
      const auto c = make(square);
      const view<const T, 2> a = make(square);
      const auto b = twisted(make(square).transposed());
      measure("add_transposed_expr", {.work = formula::add, .a = plain(a), .b = plain(b)}, c,
              3.0 * double(c.size()), [=] { st::assign(c, a + b); });
    }
  }

  void all() {
    one_axis();
    if constexpr (std::is_same_v<T, float>) {
      elementwise_cases<Backend, std::uint8_t>{{backend, suffix, this->variant}}.add_bytes();
    }
    several_axes();
    if constexpr (std::is_same_v<T, float>) {
      expressions();
      if (this->variant == twist::none) launch();
    }
  }
};

}  // namespace bench
