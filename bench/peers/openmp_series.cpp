// The obvious loops along lanes, compiled for this very processor. Sums of floats are kept in
// double, without which they would stall.
#include <algorithm>

#include "../harness/series.hpp"

namespace bench {
namespace {

template <class T>
using running = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;

// In all of these, Step is the stride of `b` on its fastest axis.

template <index_t Step, bool Dot, class T>
void sum_all(const series<T> p) {
  running<T> sum = 0;
#pragma omp parallel for reduction(+ : sum) firstprivate(p)
  for (index_t k = 0; k < p.n[2]; ++k) {
    sum += Dot ? total<T>(p.a.data[k]) * p.b.data[k * Step] : p.b.data[k * Step];
  }
  *p.sums = static_cast<total<T>>(sum);
}

template <index_t Step, class T>
void sum_each_row(const series<T> p) {
#pragma omp parallel for firstprivate(p)
  for (index_t j = 0; j < p.n[1]; ++j) {
    running<T> sum = 0;
    for (index_t k = 0; k < p.n[2]; ++k) sum += p.b.row(0, j)[k * Step];
    p.sums[j] = static_cast<total<T>>(sum);
  }
}

template <index_t Step, class T>
void sum_rows_together(const series<T> p) {
  const index_t width = p.n[1];
  std::vector<running<T>> kept(width);
  running<T>* const sums = kept.data();
#pragma omp parallel for reduction(+ : sums[ : width]) firstprivate(p)
  for (index_t k = 0; k < p.n[2]; ++k) {
    for (index_t j = 0; j < width; ++j) sums[j] += p.b.data[k * p.b.stride[2] + j * Step];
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
  if (p.work == walk::running_maximum) return running_maximum(p);
  if (p.work == walk::bincount) return bincount<Step>(p);
  if (p.work == walk::dot) return sum_all<Step, true>(p);
  if (p.lanes() == 1) return sum_all<Step, false>(p);
  return p.b.stride[2] == Step ? sum_each_row<Step>(p) : sum_rows_together<Step>(p);
}

}  // namespace

template <class T>
contender openmp_loop(const series<T>& p) {
  const bool reversed = p.b.stride[1] < 0 || p.b.stride[2] < 0;
  return {"OpenMP loop", [=] { reversed ? loop<-1>(p) : loop<1>(p); }};
}

template <class T>
index_t count_wrong_on_cpu(const series<T>& p, bool is_peer) {
  std::vector<double> tallied(p.results());
#pragma omp parallel for
  for (index_t number = 0; number < p.stretches(); ++number) {
    p.tally(number, [&](index_t result, double amount) {
#pragma omp atomic
      tallied[result] += amount;
    });
  }
  index_t wrong = 0;
  for (index_t r = 0; r < p.results(); ++r) wrong += p.is_right(r, tallied[r], is_peer) ? 0 : 1;
  return wrong;
}

template contender openmp_loop(const series<float>&);
template index_t count_wrong_on_cpu(const series<float>&, bool);
#ifndef BENCH_FLOAT_ONLY
template contender openmp_loop(const series<double>&);
template contender openmp_loop(const series<std::uint8_t>&);
template contender openmp_loop(const series<std::uint16_t>&);
template index_t count_wrong_on_cpu(const series<double>&, bool);
template index_t count_wrong_on_cpu(const series<std::uint8_t>&, bool);
template index_t count_wrong_on_cpu(const series<std::uint16_t>&, bool);
#endif

}  // namespace bench
