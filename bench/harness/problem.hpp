// A case with one result for each element, in plain pointers and strides: what the peers compute,
// and what checks every result.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#ifdef __CUDACC__
#define BENCH_HD __host__ __device__
#else
#define BENCH_HD
#endif

namespace bench {

using index_t = std::int64_t;

enum class formula { triad, add, copy, gather, stencil, periodic };

inline constexpr index_t coarse_rows = 720;
inline constexpr index_t coarse_columns = 1440;

template <class T>
BENCH_HD T triad(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return a + T(0.4) * b;
  } else {
    return static_cast<T>(a + 3 * b);
  }
}

/// `around` is the sum of the six neighbours.
template <class T, class Sum>
BENCH_HD T smooth(T centre, Sum around) {
  if constexpr (std::is_floating_point_v<T>) {
    return T(0.4) * centre + T(0.1) * around;
  } else {
    return static_cast<T>(4 * centre + around);
  }
}

template <class T>
BENCH_HD T depth(T level, T ground) {
  const auto difference = level - ground;
  return static_cast<T>(difference > 0 ? difference : 0);
}

template <class T>
struct strided {
  T* data = nullptr;
  index_t stride[3] = {};

  BENCH_HD T* row(index_t i, index_t j) const { return data + i * stride[0] + j * stride[1]; }
  BENCH_HD T& operator()(index_t i, index_t j, index_t k) const { return row(i, j)[k * stride[2]]; }
};

/// Three axes, the leading ones of extent 1 in cases of lower rank. Only `b` ever has a last stride
/// other than 1. A copy or a stencil reads `b`, and a gather `x`, `y`, `coarse` and `b`.
template <class T>
struct problem {
  formula work;
  index_t n[3] = {1, 1, 1};
  strided<T> out{};
  strided<const T> a{}, b{};
  strided<const std::int16_t> x{}, y{};
  const T* coarse = nullptr;

  BENCH_HD index_t size() const { return n[0] * n[1] * n[2]; }
  bool is_flat() const { return n[0] == 1 && n[1] == 1 && b.stride[2] == 1; }

  /// One result, given the last stride of `b`. Inside promises that `k` is at neither end of a row.
  template <formula F, bool Inside = false>
  BENCH_HD T value(index_t i, index_t j, index_t k, index_t step) const {
    const T last = b.row(i, j)[k * step];
    if constexpr (F == formula::triad) {
      return triad(a.row(i, j)[k], last);
    } else if constexpr (F == formula::add) {
      return static_cast<T>(a.row(i, j)[k] + last);
    } else if constexpr (F == formula::copy) {
      return last;
    } else if constexpr (F == formula::stencil || F == formula::periodic) {
      constexpr bool wraps = F == formula::periodic;
      const auto down = [&](index_t at, int axis) {
        return wraps && !(Inside && axis == 2) && at == 0 ? n[axis] - 1 : at - 1;
      };
      const auto up = [&](index_t at, int axis) {
        return wraps && !(Inside && axis == 2) && at == n[axis] - 1 ? 0 : at + 1;
      };
      return smooth(last, b.row(down(i, 0), j)[k * step] + b.row(up(i, 0), j)[k * step] +
                              b.row(i, down(j, 1))[k * step] + b.row(i, up(j, 1))[k * step] +
                              b.row(i, j)[down(k, 2) * step] + b.row(i, j)[up(k, 2) * step]);
    } else {
      const index_t column = x.row(i, j)[k];
      const index_t row = y.row(i, j)[k];
      return column > 0 ? depth(coarse[(row - 1) * coarse_columns + column - 1], last) : T(-1);
    }
  }

  /// Allows for a fused multiply and add.
  template <formula F>
  BENCH_HD bool is_right(index_t i, index_t j, index_t k) const {
    const double error = double(out(i, j, k)) - double(value<F>(i, j, k, b.stride[2]));
    return error < 1e-6 && error > -1e-6;
  }
};

/// Calls `f` with the formula as a compile-time constant.
template <class F>
void with_formula(formula work, const F& f) {
  if (work == formula::triad) f(std::integral_constant<formula, formula::triad>{});
  if (work == formula::add) f(std::integral_constant<formula, formula::add>{});
  if (work == formula::copy) f(std::integral_constant<formula, formula::copy>{});
  if (work == formula::gather) f(std::integral_constant<formula, formula::gather>{});
  if (work == formula::stencil) f(std::integral_constant<formula, formula::stencil>{});
  if (work == formula::periodic) f(std::integral_constant<formula, formula::periodic>{});
}

struct contender {
  std::string name;
  std::function<void()> run;
};

using contenders = std::vector<contender>;

// The peers. Each adds itself if it can express the problem.
template <class T>
contenders openmp_loops(const problem<T>& p);  // the first is the baseline
template <class T>
void add_eigen(const std::string& name, const problem<T>& p, contenders& to);
template <class T>
void add_xtensor(const std::string& name, const problem<T>& p, contenders& to);
template <class T>
void add_gpu_peers(const problem<T>& p, contenders& to);
void serial_triad(float* c, const float* a, const float* b, index_t n);
void launch_triad(float* c, const float* a, const float* b, index_t n);

contender triad_graph(float* c, const float* a, const float* b, index_t n, int nodes);

// The number of wrong results, by plain loops.
template <class T>
index_t count_wrong_on_cpu(const problem<T>& p, bool is_peer = false);
template <class T>
index_t count_wrong_on_gpu(const problem<T>& p, bool is_peer = false);

}  // namespace bench
