// The cases in Eigen's Tensor module, on a pool of as many threads as OpenMP has.
#define EIGEN_USE_THREADS
#include <omp.h>

#include <unsupported/Eigen/CXX11/Tensor>

#include "../harness/series.hpp"

namespace bench {
namespace {

template <class T, int N>
using tensor = Eigen::TensorMap<Eigen::Tensor<T, N, Eigen::RowMajor>>;
template <class T, int N>
using input = Eigen::TensorMap<const Eigen::Tensor<T, N, Eigen::RowMajor>>;
template <int N>
using ints = Eigen::array<Eigen::Index, N>;

const Eigen::ThreadPoolDevice& pool() {
  static Eigen::ThreadPool threads(omp_get_max_threads());
  static const Eigen::ThreadPoolDevice device(&threads, omp_get_max_threads());
  return device;
}

void run(const std::string& name, const problem<float>& p) {
  const index_t m = p.n[2];
  if (name == "interior3d") {
    const index_t c = m + 2;
    const index_t corner = c * c + c + 1;
    const ints<3> first{1, 1, 1};
    const ints<3> size{m, m, m};
    tensor<float, 3>(p.out.data - corner, c, c, c).slice(first, size).device(pool()) =
        input<float, 3>(p.a.data - corner, c, c, c).slice(first, size) +
        input<float, 3>(p.b.data - corner, c, c, c).slice(first, size) * 0.4f;
  } else if (name == "stencil7") {
    const index_t c = m + 2;
    const index_t corner = c * c + c + 1;
    const ints<3> size{m, m, m};
    const input<float, 3> u(p.b.data - corner, c, c, c);
    const auto from = [&](int i, int j, int k) { return u.slice(ints<3>{i, j, k}, size); };
    tensor<float, 3>(p.out.data - corner, c, c, c).slice(ints<3>{1, 1, 1}, size).device(pool()) =
        from(1, 1, 1) * 0.4f + (from(0, 1, 1) + from(2, 1, 1) + from(1, 0, 1) + from(1, 2, 1) +
                                from(1, 1, 0) + from(1, 1, 2)) *
                                   0.1f;
  } else if (name == "bcast_row") {
    tensor<float, 2>(p.out.data, m, m).device(pool()) =
        input<float, 2>(p.a.data, m, m) + input<float, 2>(p.b.data, 1, m).broadcast(ints<2>{m, 1});
  } else if (name.starts_with("add_transposed")) {
    tensor<float, 2>(p.out.data, m, m).device(pool()) =
        input<float, 2>(p.a.data, m, m) + input<float, 2>(p.b.data, m, m).shuffle(ints<2>{1, 0});
  } else if (name == "permute210") {
    tensor<float, 3>(p.out.data, m, m, m).device(pool()) =
        input<float, 3>(p.b.data, m, m, m).shuffle(ints<3>{2, 1, 0});
  } else if (name == "hwc_to_chw") {
    tensor<float, 3>(p.out.data, 3, m, m).device(pool()) =
        input<float, 3>(p.b.data, m, m, 3).shuffle(ints<3>{2, 0, 1});
  } else {
    tensor<float, 1>(p.out.data, m).device(pool()) =
        input<float, 1>(p.a.data, m) + input<float, 1>(p.b.data, m) * 0.4f;
  }
}

void run(const std::string&, const problem<std::uint8_t>& p) {
  tensor<std::uint8_t, 1>(p.out.data, p.size()).device(pool()) =
      input<std::uint8_t, 1>(p.a.data, p.size()) + input<std::uint8_t, 1>(p.b.data, p.size());
}

void run(const series<float>& p) {
  const input<float, 1> all(p.b.data, p.lanes() * p.n[2]);
  tensor<float, 1> sums(p.sums, p.lanes());
  if (p.work == walk::dot) {
    tensor<float, 0>(p.sums).device(pool()) = (all * input<float, 1>(p.a.data, p.n[2])).sum();
  } else if (p.lanes() == 1) {
    tensor<float, 0>(p.sums).device(pool()) = all.sum();
  } else if (p.b.stride[2] == 1) {
    sums.device(pool()) = input<float, 2>(p.b.data, p.lanes(), p.n[2]).sum(ints<1>{1});
  } else {
    sums.device(pool()) = input<float, 2>(p.b.data, p.n[2], p.lanes()).sum(ints<1>{0});
  }
}

}  // namespace

template <class T>
void add_eigen(const std::string& name, const problem<T>& p, contenders& to) {
  if (p.work == formula::gather || name.starts_with("stencil7_")) return;
  to.push_back({"Eigen", [=] { run(name, p); }});
}

void add_eigen(const std::string&, const series<float>& p, contenders& to) {
  if (p.work == walk::sum || p.work == walk::dot) to.push_back({"Eigen", [=] { run(p); }});
}

template void add_eigen(const std::string&, const problem<float>&, contenders&);
template void add_eigen(const std::string&, const problem<std::uint8_t>&, contenders&);

}  // namespace bench
