// Reductions over random axes of random layouts, against plain loops.
#include "operand.hpp"

using namespace property;
using total = std::uint64_t;

namespace property {

/// Writes too, so a call that is repeated or left out shows twice.
struct mix_and_count {
  template <class T>
  STRATA_HD total operator()(T& x, const T& y) const {
    x = static_cast<T>(x + y + 1);
    return total{x} * 0x9e3779b97f4a7c15U + y;
  }
};

template <class T, int N>
struct reduction_trial {
  explicit reduction_trial(dice& d)
      : shape(random_shape(d, N)),
        x(d, shape),
        y(d, shape, true),
        out(d, kept(d)),
        wanted_x(x),
        wanted(out) {
    for_each_index(out.place.shape, [&](const extents& index) { wanted[index] = 0; });
    for_each_index(shape, [&](const extents& index) {
      wanted[index] += mix_and_count{}(wanted_x[index], y[index]);
    });
  }

  extents kept(dice& d) const {
    extents result = shape;
    for (index_t& extent : result) extent = d.chance(50) ? 1 : extent;
    return result;
  }

  template <class Executor, class Space>
  bool operator()(const Executor& on, Space) const {
    const placed<T, N, Space> first(x);
    const placed<T, N, Space> second(y);
    const placed<total, N, Space> to(out);
    st::reduce_into(on, to.view, total{0}, st::plus, first.view, second.view, mix_and_count{});
    return to.equals(wanted) && first.equals(wanted_x);
  }

  extents shape;
  operand<T> x, y;
  operand<total> out;
  operand<T> wanted_x;
  operand<total> wanted;
};

template <class T, int N>
void try_reductions(int count) {
  probe_everywhere(count, {"turns", "no turns", "direct", "further pass"},
                   {"whole along", "masked along", "whole across", "masked across", "spread",
                    sizeof(T) < 4 ? "narrow" : "spread", "further pass", "split"},
                   [](dice& d) { return reduction_trial<T, N>(d); });
}

/// Sums one operand that is only read, along random axes and as a whole. On the CPU, only such a
/// reduction adds several rows at a time, and on the GPU it loads the most packs at a time.
struct sum_trial : reduction_trial<std::uint32_t, 3> {
  explicit sum_trial(dice& d) : reduction_trial(d) {
    for_each_index(out.place.shape, [&](const extents& index) { wanted[index] = 0; });
    for_each_index(shape, [&](const extents& index) {
      wanted[index] += x[index];
      whole += x[index];
    });
  }

  template <class Executor, class Space>
  bool operator()(const Executor& on, Space) const {
    const placed<std::uint32_t, 3, Space> terms(x);
    const placed<total, 3, Space> to(out);
    st::reduce_into(on, to.view, total{0}, st::plus, terms.view, sd::identity_function{});
    return to.equals(wanted) && st::sum(on, terms.view) == whole;
  }

  total whole = 0;
};

}  // namespace property

TEST_CASE("random axes: sums of one operand") {
  probe_everywhere(400, {"turns", "no turns", "direct", "further pass"},
                   {"whole along", "masked along", "whole across", "masked across", "further pass"},
                   [](dice& d) { return sum_trial(d); });
}

TEST_CASE("random axes: rank 3") { try_reductions<std::uint32_t, 3>(1000); }
TEST_CASE("random axes: rank 8, with 2-byte elements") { try_reductions<std::uint16_t, 8>(1000); }
