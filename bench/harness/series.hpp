// A case that works along lanes, in plain pointers and strides: what the peers compute, and what
// checks every result.
#pragma once

#include "problem.hpp"

namespace bench {

enum class walk { sum, dot, running_maximum, bincount, stencil_squares };

inline constexpr index_t bin_count = 250;

template <class T>
using total = std::conditional_t<std::is_floating_point_v<T>, T, std::uint64_t>;

template <class T>
BENCH_HD T larger(T a, T b) {
  return a < b ? b : a;
}

template <class T>
BENCH_HD total<T> squared(T x) {
  return total<T>(x) * total<T>(x);
}

/// Three axes, of which the last is the lanes'. Every walk reads `b`.
template <class T>
struct series {
  static constexpr index_t stretch = 1024;  // elements of a lane that are checked together

  walk work;
  index_t n[3] = {1, 1, 1};
  strided<const T> a{}, b{};
  strided<const int> labels{};
  strided<T> out{};
  total<T>* sums = nullptr;  // one for each lane, or one for all the squares of a stencil
  double* bins = nullptr;

  BENCH_HD index_t lanes() const { return n[0] * n[1]; }
  index_t stretches() const { return lanes() * ((n[2] + stretch - 1) / stretch); }
  index_t results() const {
    return work == walk::bincount ? bin_count : work == walk::stencil_squares ? 1 : lanes();
  }

  /// The square of a 7-point stencil, given the last stride of `b`.
  BENCH_HD total<T> stencil_square(index_t i, index_t j, index_t k, index_t step) const {
    const T* const c = b.row(i, j) + k * step;
    return squared(smooth(*c, c[-b.stride[0]] + c[b.stride[0]] + c[-b.stride[1]] + c[b.stride[1]] +
                                  c[-step] + c[step]));
  }

  /// Calls `add(result, amount)` with a stretch's share of the right results. Those of a running
  /// maximum count its mistakes.
  template <class Add>
  BENCH_HD void tally(index_t number, const Add& add) const {
    const index_t lane = number % lanes();
    const index_t i = lane / n[1];
    const index_t j = lane % n[1];
    const index_t first = number / lanes() * stretch;
    const index_t end = first + stretch < n[2] ? first + stretch : n[2];
    double amount = 0;
    for (index_t k = first; k < end; ++k) {
      const T x = b(i, j, k);
      if (work == walk::running_maximum) {
        amount += out(i, j, k) == (k == 0 ? x : larger(out(i, j, k - 1), x)) ? 0 : 1;
      } else if (work == walk::stencil_squares) {
        amount += double(stencil_square(i, j, k, b.stride[2]));
      } else {
        amount += work == walk::dot ? double(a(i, j, k)) * x : x;
      }
      if (work == walk::bincount && (k + 1 == end || labels(i, j, k + 1) != labels(i, j, k))) {
        add(labels(i, j, k), amount);
        amount = 0;
      }
    }
    if (work != walk::bincount) add(work == walk::stencil_squares ? 0 : lane, amount);
  }

  /// No term is negative. Peers promise no accuracy, so theirs is only checked roughly.
  BENCH_HD bool is_right(index_t result, double tallied, bool is_peer) const {
    if (work == walk::running_maximum) return tallied == 0;
    const double error = (work == walk::bincount ? bins[result] : double(sums[result])) - tallied;
    const double allowed = (is_peer ? 1e-2 : 2e-6) * tallied;
    return error <= allowed && error >= -allowed;
  }
};

// As for a `problem`.
template <class T>
contenders openmp_loops(const series<T>& p);
void add_eigen(const std::string& name, const series<float>& p, contenders& to);
void add_xtensor(const std::string& name, const series<float>& p, contenders& to);
void add_gpu_peers(const series<float>& p, contenders& to);
/// The peer of bincount and of a stencil's squares, which serves every variant of the sweep.
template <class T>
void add_plain_kernel(const series<T>& p, contenders& to);
template <class T>
index_t count_wrong_on_cpu(const series<T>& p, bool is_peer);
template <class T>
index_t count_wrong_on_gpu(const series<T>& p, bool is_peer);

}  // namespace bench
