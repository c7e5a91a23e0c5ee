// The real loops that work cell by cell, in plain pointers and strides: what the peers compute, and
// what checks every result.
//
// A *rule* holds the operands of one case. Its `at(i, j, k, step, store)` calls `store(output,
// value)` for each result of a cell. `step` is -1 if the case's inputs are reversed, and 1 if not.
#pragma once

#include <cmath>
#include <limits>

#include "formulas.hpp"

namespace bench {

/// The neighbours of one element.
template <class T>
struct plain_window {
  const T* centre;
  index_t plane, row, step;

  BENCH_HD plain_window(const strided<const T>& v, index_t i, index_t j, index_t k, index_t by)
      : centre(v.row(i, j) + k * by), plane(v.stride[0]), row(v.stride[1]), step(by) {}
  BENCH_HD T operator()(int j, int k) const { return centre[j * row + k * step]; }
  BENCH_HD T operator()(int i, int j, int k) const {
    return centre[i * plane + j * row + k * step];
  }
};

template <class T>
struct stencil27_rule {
  strided<T> out;
  strided<const T> u;

  template <class Store>
  BENCH_HD void at(index_t i, index_t j, index_t k, index_t step, Store& store) const {
    store(out.row(i, j)[k], smooth27<T>(plain_window<T>(u, i, j, k, step)));
  }
};

template <class T>
struct wave_rule {
  strided<T> out;
  strided<const T> u, last, speed;

  template <class Store>
  BENCH_HD void at(index_t i, index_t j, index_t k, index_t step, Store& store) const {
    const plain_window<T> w(u, i, j, k, step);
    store(out.row(i, j)[k], wave_step(w, last.row(i, j)[k], speed.row(i, j)[k]));
  }
};

struct life_rule {
  strided<std::uint8_t> out;
  strided<const std::uint8_t> alive;

  template <class Store>
  BENCH_HD void at(index_t i, index_t j, index_t k, index_t step, Store& store) const {
    store(out.row(i, j)[k], life_step(plain_window<std::uint8_t>(alive, i, j, k, step)));
  }
};

struct water_rule {
  strided<double> next_h, next_hu, next_hv;
  strided<const double> h, hu, hv;

  template <class Store>
  BENCH_HD void at(index_t i, index_t j, index_t k, index_t step, Store& store) const {
    using window = plain_window<double>;
    const water next =
        water_step(window(h, i, j, k, step), window(hu, i, j, k, step), window(hv, i, j, k, step));
    store(next_h.row(i, j)[k], next.h);
    store(next_hu.row(i, j)[k], next.hu);
    store(next_hv.row(i, j)[k], next.hv);
  }
};

/// A cell is a pixel of a dense image with `width` pixels in a row.
struct channels_rule {
  std::uint8_t* out;
  const std::uint8_t* image;
  index_t width;
  std::uint8_t red, green, blue;

  template <class Store>
  BENCH_HD void at(index_t, index_t j, index_t k, index_t, Store& store) const {
    std::uint8_t* const to = out + 3 * j * width;
    const std::uint8_t* const from = image + 3 * j * width;
    store(to[3 * k], static_cast<std::uint8_t>(from[3 * k] + red));
    store(to[3 * k + 1], static_cast<std::uint8_t>(from[3 * k + 1] + green));
    store(to[3 * k + 2], static_cast<std::uint8_t>(from[3 * k + 2] + blue));
  }
};

/// A copy of rank 4. `i` counts axes 0 and 2 together, `j` is axis 1 and `k` is axis 3.
struct permute_rule {
  std::int16_t* out;
  const std::int16_t* from;
  index_t out_stride[4], stride[4];
  unsigned extent2;

  template <class Store>
  BENCH_HD void at(index_t i, index_t j, index_t k, index_t, Store& store) const {
    const index_t i0 = static_cast<unsigned>(i) / extent2;
    const index_t i2 = static_cast<unsigned>(i) % extent2;
    store(out[i0 * out_stride[0] + j * out_stride[1] + i2 * out_stride[2] + k],
          from[i0 * stride[0] + j * stride[1] + i2 * stride[2] + k * stride[3]]);
  }
};

template <class T>
struct math_rule {
  strided<T> out;
  strided<const T> t, p;

  template <class Store>
  BENCH_HD void at(index_t i, index_t j, index_t k, index_t step, Store& store) const {
    const T x = t.row(i, j)[k];
    store(out.row(i, j)[k], std::exp(x / (x + T(2.4))) * std::sqrt(p.row(i, j)[k * step]));
  }
};

/// A rule on three axes, the leading ones of extent 1 in cases of lower rank.
template <class Rule>
struct cells {
  Rule rule;
  index_t n[3];
  index_t step;
};

/// The `store` that computes.
struct assign_result {
  template <class T>
  BENCH_HD void operator()(T& output, T value) const {
    output = value;
  }
};

/// How far a result may be off. The terms of the real loops are of size 10 at most, and their
/// multiplies and adds may be fused. It is 0 for integers.
template <class T>
inline constexpr double tolerance = 64 * double(std::numeric_limits<T>::epsilon());

/// The `store` that checks.
struct count_mistakes {
  int wrong = 0;

  template <class T>
  BENCH_HD void operator()(const T& output, T value) {
    const double error = double(output) - double(value);
    wrong += error <= tolerance<T> && error >= -tolerance<T> ? 0 : 1;
  }
};

// As for a `problem`.
template <class Rule>
contenders openmp_loops(const cells<Rule>& p);
template <class Rule>
void add_plain_kernel(const cells<Rule>& p, contenders& to);
template <class Rule>
index_t count_wrong_on_cpu(const cells<Rule>& p, bool is_peer);
template <class Rule>
index_t count_wrong_on_gpu(const cells<Rule>& p, bool is_peer);

// The rules that the peers are compiled for.
#ifdef BENCH_FLOAT_ONLY
#define BENCH_SWEPT_RULES(X)
#else
#define BENCH_SWEPT_RULES(X)       \
  X(stencil27_rule<std::uint8_t>)  \
  X(stencil27_rule<std::uint16_t>) \
  X(stencil27_rule<double>) X(wave_rule<double>) X(math_rule<double>)
#endif
// clang-format off
#define BENCH_RULES(X)                                                   \
  X(stencil27_rule<float>) X(wave_rule<float>) X(life_rule) X(water_rule) \
  X(channels_rule) X(permute_rule) X(math_rule<float>) BENCH_SWEPT_RULES(X)
// clang-format on

}  // namespace bench
