// The cases that combine many elements: sums, lanes and bincount.
#pragma once

#include <strata/algorithm.hpp>

#include "workbench.hpp"

namespace bench {

template <class Backend, class T>
struct series_cases : workbench<Backend, T> {
  using base = workbench<Backend, T>;
  using base::backend, base::suffix, base::memory, base::side, base::make, base::twisted,
      base::wants;
  template <class U, int N>
  using view = st::view<U, N, typename Backend::space>;

  template <int N, int M>
  static void run_sum(view<total<T>, M> out, view<const T, N> x) {
    st::reduce_into(out, total<T>(0), st::plus, x, STRATA_FN((T term) { return term; }));
  }
  static void run_maximum(view<T, 3> out, view<const T, 3> in, int axis) {
    st::foreach(st::discard(st::lanes(out, axis)), st::lanes(in, axis),
                STRATA_FN((auto to, auto from) {
                  T greatest = from(0);
                  for (index_t k = 0; k < from.size(); ++k)
                    to(k) = greatest = larger(greatest, from(k));
                }));
  }

  /// `b` has its lanes on its last axis, and `out` is what to poison.
  template <int N, class Out>
  void measure(const std::string& name, series<T> p, view<const T, N> b, Out out, double more_bytes,
               const std::function<void()>& run) {
    for (int k = 0; k < N; ++k) p.n[3 - N + k] = b.extent(k);
    p.b = plain(b);
    const double bytes =
        double(b.size() * sizeof(T) + out.size() * sizeof(*out.data())) + more_bytes;
    backend.measure(name + suffix, p, bytes, run, [=] { st::fill(out, 99); });
    memory.clear();
  }

  void whole_sums() {
    const st::shape n{side(Backend::n, 1)};
    st::array<total<T>, 0, typename Backend::space> kept{st::shape<0>()};
    const auto out = kept.view();
    st::array<total<T>, 0, st::pinned> returned{st::shape<0>()};
    if (wants("sum_all")) {
      const auto x = twisted(make(n));
      measure("sum_all", {.work = walk::sum, .sums = out.data()}, x, out, 0,
              [=] { run_sum(out, x); });
    }
    if (wants("sum_returned")) {
      const auto x = twisted(make(n));
      measure("sum_returned", {.work = walk::sum, .sums = returned.data()}, x, returned.view(), 0,
              [&] { *returned.data() = st::sum(x); });
    }
    if (wants("dot")) {
      const view<const T, 1> x = make(n);
      const auto y = twisted(make(n));
      measure("dot", {.work = walk::dot, .a = plain(x), .sums = returned.data()}, y,
              returned.view(), double(x.size() * sizeof(T)),
              [&] { *returned.data() = st::dot(x, y); });
    }
  }

  void axis_sum(const std::string& name, st::shape<2> shape, int axis) {
    if (!wants(name)) return;
    const auto x = twisted(make(shape));
    shape[axis] = 1;
    const auto out = this->template make<total<T>>(shape);
    measure(name, {.work = walk::sum, .sums = out.data()}, axis == 0 ? x.transposed() : x, out, 0,
            [=] { run_sum(out, x); });
  }

  void running_maximum(const std::string& name, int axis) {
    if (!wants(name)) return;
    const index_t c = side(Backend::c, 3);
    const auto out = make(st::shape{c, c, c});
    const auto in = twisted(make(out.shape()));
    const auto lanes_last = [&](auto v) { return axis == 0 ? v.permuted({1, 2, 0}) : v; };
    measure(name, {.work = walk::running_maximum, .out = plain(lanes_last(out))}, lanes_last(in),
            out, 0, [=] { run_maximum(out, in, axis); });
  }

  /// The patches are slanted tiles of about 100 by 60 cells.
  void bincount() {
    if (!wants("bincount")) return;
    const index_t m = side(Backend::m, 2);
    const auto labels = this->template make<int>(st::shape{m, m});
    st::foreach(labels, st::indices, STRATA_FN((int& label, st::coords<2> at) {
                  const index_t patch =
                      (at[1] + at[0] / 3) / 97 * 31 + (at[0] + at[1] / 5) / 61 * 77;
                  label = static_cast<int>(patch % bin_count);
                }));
    const auto weights = twisted(make(labels.shape()));
    const auto out = this->template make<double>(st::shape{bin_count});
    measure("bincount",
            {.work = walk::bincount, .labels = plain(labels.as_const()), .bins = out.data()},
            weights, out, double(labels.size() * sizeof(int)),
            [=] { st::copy(out, st::bincount(labels, weights, bin_count)); });
  }

  void all() {
    whole_sums();
    const index_t m = side(Backend::m, 2);
    const index_t tall = side(Backend::n / 4, 1);
    axis_sum("sum_axis0", {m, m}, 0);
    axis_sum("sum_axis1", {m, m}, 1);
    axis_sum("sum_short_inner", {tall, 4}, 1);
    axis_sum("sum_long_outer", {tall, 4}, 0);
    running_maximum("lanes_axis0", 0);
    running_maximum("lanes_axis2", 2);
    bincount();
  }
};

}  // namespace bench
