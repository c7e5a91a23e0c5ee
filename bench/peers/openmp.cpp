// The obvious loops, compiled for this very processor.
#include "../harness/problem.hpp"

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

      for (index_t k = 0; k < p.n[2]; ++k) {
        out[k] = p.template value<F>(i, j, k, Step == 0 ? step : Step);
      }
    }
  }
}

}  // namespace

template <class T>
contender openmp_loop(const problem<T>& p) {
  void (*chosen)(problem<T>) = nullptr;
  with_formula(p.work, [&](auto f) {
    const index_t step = p.b.stride[2];
    chosen = step == 1 ? loop<f(), 1, T> : step == -1 ? loop<f(), -1, T> : loop<f(), 0, T>;
  });
  if (p.work == formula::copy && p.b.stride[2] == 3) chosen = loop<formula::copy, 3, T>;
  return {"OpenMP loop", [=] { chosen(p); }};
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

template contender openmp_loop(const problem<float>&);
template index_t count_wrong_on_cpu(const problem<float>&, bool);
template contender openmp_loop(const problem<std::uint8_t>&);
template index_t count_wrong_on_cpu(const problem<std::uint8_t>&, bool);
#ifndef BENCH_FLOAT_ONLY
template contender openmp_loop(const problem<double>&);
template contender openmp_loop(const problem<std::uint16_t>&);
template index_t count_wrong_on_cpu(const problem<double>&, bool);
template index_t count_wrong_on_cpu(const problem<std::uint16_t>&, bool);
#endif

}  // namespace bench
