// The loops that a careful user would write, compiled for this very processor.
#include <cstdlib>

#include "../harness/problem.hpp"
#include "blocked.hpp"

namespace bench {
namespace {

/// Step is the last stride of `b` where a programmer would write it as a constant, and 0 elsewhere.
template <formula F, index_t Step, class T>
void loop(const problem<T> p) {
  const index_t step = Step == 0 ? p.b.stride[2] : Step;
  if (p.n[0] * p.n[1] == 1) {
#pragma omp parallel for firstprivate(p)
    for (index_t k = 0; k < p.n[2]; ++k) {
      p.out.data[k] = p.template value<F>(0, 0, k, Step == 0 ? step : Step);
    }
    return;
  }
#pragma omp parallel for collapse(2) firstprivate(p)
  for (index_t i = 0; i < p.n[0]; ++i) {
    for (index_t j = 0; j < p.n[1]; ++j) {
      T* const out = p.out.row(i, j);
      if constexpr (F == formula::periodic) {
        const index_t last = p.n[2] - 1;
        out[0] = p.template value<F>(i, j, 0, step);
#pragma omp simd
        for (index_t k = 1; k < last; ++k) {
          out[k] = p.template value<F, true>(i, j, k, Step == 0 ? step : Step);
        }
        out[last] = p.template value<F>(i, j, last, step);
      } else {
        for (index_t k = 0; k < p.n[2]; ++k) {
          out[k] = p.template value<F>(i, j, k, Step == 0 ? step : Step);
        }
      }
    }
  }
}

/// For a `b` that is contiguous along axis 0 or 1.
template <formula F, index_t Step, class T>
void blocked_loop(problem<T> p) {
  if (p.b.stride[0] == 1) {
    std::swap(p.n[0], p.n[1]);
    for (index_t* stride : {p.out.stride, p.a.stride, p.b.stride}) std::swap(stride[0], stride[1]);
  }
  for_each_in_blocks(p.n[0], p.n[1], p.n[2], [p](index_t i, index_t j, index_t k) {
    p.out.row(i, j)[k] = p.template value<F>(i, j, k, Step == 0 ? p.b.stride[2] : Step);
  });
}

}  // namespace

template <class T>
contenders openmp_loops(const problem<T>& p) {
  const index_t step = p.b.stride[2];
  void (*chosen)(problem<T>) = nullptr;
  with_formula(p.work, [&](auto f) { chosen = step == 1 ? loop<f(), 1, T> : loop<f(), -1, T>; });
  if (std::abs(step) == 1) return {{"OpenMP loop", [=] { chosen(p); }}};
  void (*blocked)(problem<T>) = blocked_loop<formula::copy, 0, T>;
  chosen = loop<formula::copy, 0, T>;
  if (p.work == formula::add) {
    blocked = blocked_loop<formula::add, 0, T>;
    chosen = loop<formula::add, 0, T>;
  } else if (step == 3) {
    blocked = blocked_loop<formula::copy, 3, T>;
    chosen = loop<formula::copy, 3, T>;
  }
  return {{"blocked loop", [=] { blocked(p); }}, {"OpenMP loop", [=] { chosen(p); }}};
}

template <class T>
index_t count_wrong_on_cpu(const problem<T>& p, bool) {
  index_t total = 0;
  with_formula(p.work, [&](auto f) {
    index_t wrong = 0;
#pragma omp parallel for collapse(3) reduction(+ : wrong)
    for (index_t i = 0; i < p.n[0]; ++i) {
      for (index_t j = 0; j < p.n[1]; ++j) {
        for (index_t k = 0; k < p.n[2]; ++k) wrong += p.template is_right<f()>(i, j, k) ? 0 : 1;
      }
    }
    total = wrong;
  });
  return total;
}

void serial_triad(float* c, const float* a, const float* b, index_t n) {
  for (index_t i = 0; i < n; ++i) c[i] = triad(a[i], b[i]);
}

template contenders openmp_loops(const problem<float>&);
template index_t count_wrong_on_cpu(const problem<float>&, bool);
template contenders openmp_loops(const problem<std::uint8_t>&);
template index_t count_wrong_on_cpu(const problem<std::uint8_t>&, bool);
#ifndef BENCH_FLOAT_ONLY
template contenders openmp_loops(const problem<double>&);
template contenders openmp_loops(const problem<std::uint16_t>&);
template index_t count_wrong_on_cpu(const problem<double>&, bool);
template index_t count_wrong_on_cpu(const problem<std::uint16_t>&, bool);
#endif

}  // namespace bench
