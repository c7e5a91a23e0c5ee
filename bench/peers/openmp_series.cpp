// The loops along lanes that a careful user would write, compiled for this very processor. Sums of
// floats are kept in double, without which they would stall.
#include <algorithm>
#include <array>

#include "../harness/series.hpp"

namespace bench {
namespace {

template <class T>
using running = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;

// In all of these, Step is the stride of `b` on its fastest axis.

template <index_t Step, bool Dot, class T>
void sum_all(const series<T> p) {
  running<T> sum = 0;
  const T* const a = p.a.data;
  const T* const b = p.b.data;
#pragma omp parallel for simd reduction(+ : sum) firstprivate(a, b)
  for (index_t k = 0; k < p.n[2]; ++k) {
    sum += Dot ? total<T>(a[k]) * b[k * Step] : b[k * Step];
  }
  *p.sums = static_cast<total<T>>(sum);
}

template <index_t Step, class T>
void sum_each_row(const series<T> p) {
#pragma omp parallel for firstprivate(p)
  for (index_t j = 0; j < p.n[1]; ++j) {
    running<T> sum = 0;
    const T* const row = p.b.row(0, j);
#pragma omp simd reduction(+ : sum)
    for (index_t k = 0; k < p.n[2]; ++k) sum += row[k * Step];
    p.sums[j] = static_cast<total<T>>(sum);
  }
}

// A user who has dense rows of four elements writes the four out.

template <index_t Step, class T>
void sum_each_four(const series<T> p) {
  const T* const b = p.b.data;
  total<T>* const sums = p.sums;
#pragma omp parallel for simd firstprivate(b, sums)
  for (index_t j = 0; j < p.n[1]; ++j) {
    sums[j] = total<T>(b[4 * j]) + b[4 * j + Step] + b[4 * j + 2 * Step] + b[4 * j + 3 * Step];
  }
}

template <index_t Step, class T>
void sum_fours_together(const series<T> p) {
  const T* const b = p.b.data;
  running<T> s0 = 0, s1 = 0, s2 = 0, s3 = 0;
#pragma omp parallel for simd reduction(+ : s0, s1, s2, s3) firstprivate(b)
  for (index_t k = 0; k < p.n[2]; ++k) {
    s0 += b[4 * k];
    s1 += b[4 * k + Step];
    s2 += b[4 * k + 2 * Step];
    s3 += b[4 * k + 3 * Step];
  }
  std::ranges::transform(std::array{s0, s1, s2, s3}, p.sums,
                         [](running<T> sum) { return static_cast<total<T>>(sum); });
}

template <index_t Step, class T>
void sum_stencil_squares(const series<T> p) {
  running<T> sum = 0;
#pragma omp parallel for collapse(2) reduction(+ : sum) firstprivate(p)
  for (index_t i = 0; i < p.n[0]; ++i) {
    for (index_t j = 0; j < p.n[1]; ++j) {
      total<T> of_row = 0;
#pragma omp simd reduction(+ : of_row)
      for (index_t k = 0; k < p.n[2]; ++k) of_row += p.stencil_square(i, j, k, Step);
      sum += of_row;
    }
  }
  *p.sums = static_cast<total<T>>(sum);
}

template <index_t Step, class T>
void sum_rows_together(const series<T> p) {
  const index_t width = p.n[1];
  std::vector<running<T>> kept(width);
  running<T>* const sums = kept.data();
#pragma omp parallel for reduction(+ : sums[ : width]) firstprivate(p)
  for (index_t k = 0; k < p.n[2]; ++k) {
    const T* const row = p.b.data + k * p.b.stride[2];
#pragma omp simd
    for (index_t j = 0; j < width; ++j) sums[j] += row[j * Step];
  }
  std::ranges::transform(kept, p.sums, [](running<T> sum) { return static_cast<total<T>>(sum); });
}

template <class T>
void running_maximum(const series<T> p) {
#pragma omp parallel for collapse(2) firstprivate(p)
  for (index_t i = 0; i < p.n[0]; ++i) {
    for (index_t j = 0; j < p.n[1]; ++j) {
      T greatest = p.b(i, j, 0);
      for (index_t k = 0; k < p.n[2]; ++k)
        p.out(i, j, k) = greatest = larger(greatest, p.b(i, j, k));
    }
  }
}

/// For lanes that lie side by side. Each thread takes the same rows of every plane.
template <index_t Step, class T>
void running_maximum_by_planes(const series<T> p) {
#pragma omp parallel firstprivate(p)
  for (index_t k = 0; k < p.n[2]; ++k) {
#pragma omp for schedule(static) nowait
    for (index_t i = 0; i < p.n[0]; ++i) {
      T* const out = &p.out(i, 0, k);
      const T* const in = &p.b(i, 0, k);
      if (k == 0) {
        for (index_t j = 0; j < p.n[1]; ++j) out[j] = in[j * Step];
        continue;
      }
      const T* const before = &p.out(i, 0, k - 1);
#pragma omp simd
      for (index_t j = 0; j < p.n[1]; ++j) out[j] = larger(before[j], in[j * Step]);
    }
  }
}

template <index_t Step, class T>
void bincount(const series<T> p) {
  double bins[bin_count] = {};
#pragma omp parallel for reduction(+ : bins) firstprivate(p)
  for (index_t j = 0; j < p.n[1]; ++j) {
    for (index_t k = 0; k < p.n[2]; ++k) {
      const int label = p.labels.row(0, j)[k];
      if (label >= 0 && label < bin_count) bins[label] += p.b.row(0, j)[k * Step];
    }
  }
  std::ranges::copy(bins, p.bins);
}

template <index_t Step, class T>
void loop(const series<T>& p) {
  const bool lanes_are_rows = p.b.stride[2] == Step;
  if (p.work == walk::running_maximum) {
    return lanes_are_rows ? running_maximum(p) : running_maximum_by_planes<Step>(p);
  }
  if (p.work == walk::stencil_squares) return sum_stencil_squares<Step>(p);
  if (p.work == walk::bincount) return bincount<Step>(p);
  if (p.work == walk::dot) return sum_all<Step, true>(p);
  if (p.lanes() == 1) return sum_all<Step, false>(p);
  if (lanes_are_rows) return p.n[2] == 4 ? sum_each_four<Step>(p) : sum_each_row<Step>(p);
  return p.n[1] == 4 ? sum_fours_together<Step>(p) : sum_rows_together<Step>(p);
}

}  // namespace

template <class T>
contenders openmp_loops(const series<T>& p) {
  const bool reversed = p.b.stride[1] < 0 || p.b.stride[2] < 0;
  return {{"OpenMP loop", [=] { reversed ? loop<-1>(p) : loop<1>(p); }}};
}

template <class T>
index_t count_wrong_on_cpu(const series<T>& p, bool is_peer) {
  std::vector<double> tallied(p.results());
  double bins[bin_count] = {};  // each thread has its own, since atomics on so few would be slow
#pragma omp parallel for reduction(+ : bins)
  for (index_t number = 0; number < p.stretches(); ++number) {
    p.tally(number, [&](index_t result, double amount) {
      if (p.work == walk::bincount) {
        bins[result] += amount;
      } else {
#pragma omp atomic
        tallied[result] += amount;
      }
    });
  }
  if (p.work == walk::bincount) std::ranges::copy(bins, tallied.begin());
  index_t wrong = 0;
  for (index_t r = 0; r < p.results(); ++r) wrong += p.is_right(r, tallied[r], is_peer) ? 0 : 1;
  return wrong;
}

template contenders openmp_loops(const series<float>&);
template index_t count_wrong_on_cpu(const series<float>&, bool);
#ifndef BENCH_FLOAT_ONLY
template contenders openmp_loops(const series<double>&);
template contenders openmp_loops(const series<std::uint8_t>&);
template contenders openmp_loops(const series<std::uint16_t>&);
template index_t count_wrong_on_cpu(const series<double>&, bool);
template index_t count_wrong_on_cpu(const series<std::uint8_t>&, bool);
template index_t count_wrong_on_cpu(const series<std::uint16_t>&, bool);
#endif

}  // namespace bench
