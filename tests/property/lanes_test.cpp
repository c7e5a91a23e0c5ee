// Lanes, sub-views and scratch over random layouts and axes, against plain loops.
#include "operand.hpp"

using namespace property;

namespace property {

/// Adds to each element of `out` a running hash of `in`, taken backwards through scratch.
struct hash_backwards {
  template <class Out, class In, class Scratch, class T>
  STRATA_HD void operator()(const Out& out, const In& in, const Scratch& copy, T& last) const {
    index_t count = 0;
    for (const T x : in) copy(count++) = x;
    for (T& y : out) {
      last = static_cast<T>(last * 3U + copy(--count));
      y = static_cast<T>(y + last);
    }
  }
};

/// R of the three axes belong to the calls.
template <class T, int R>
struct subarray_trial {
  explicit subarray_trial(dice& d)
      : shape(random_shape(d, 3)),
        order(shuffled(d)),
        in(d, shape),
        out(d, shape),
        last(d, of(R, 3)),
        in_place(d.chance(15)),
        wanted(out),
        wanted_last(last) {
    for_each_index(of(R, 3), [&](const extents& call) {
      std::vector<extents> indices;
      for_each_index(of(0, R), [&](const extents& own) {
        extents& index = indices.emplace_back(3);
        for (int k = 0; k < 3; ++k) index[order[k]] = k < R ? own[k] : call[k - R];
      });
      T& hash = wanted_last[call];
      for (std::size_t i = 0; i < indices.size(); ++i) {
        hash = static_cast<T>(hash * 3U + (in_place ? out : in)[indices[indices.size() - 1 - i]]);
        wanted[indices[i]] = static_cast<T>(out[indices[i]] + hash);
      }
    });
  }

  /// The calls' axes in any order, and then the loop's.
  static std::vector<int> shuffled(dice& d) {
    std::vector<int> axes{0, 1, 2};
    d.shuffle(axes);
    std::sort(axes.begin() + R, axes.end());
    return axes;
  }
  extents of(int begin, int end) const {
    extents result;
    for (int k = begin; k < end; ++k) result.push_back(shape[order[k]]);
    return result;
  }
  template <class View>
  auto subarrays(const View& v) const {
    if constexpr (R == 1) {
      return st::lanes(v, order[0]);
    } else {
      return st::subviews(v, st::axes{order[0], order[1] - 3});
    }
  }

  template <class Executor, class Space>
  bool operator()(const Executor& on, Space) const {
    const placed<T, 3, Space> from(in);
    const placed<T, 3, Space> to(out);
    const placed<T, 3 - R, Space> hashes(last);
    st::foreach(on, subarrays(to.view), subarrays((in_place ? to : from).view.as_const()),
                st::scratch<T>(shape[order[0]] * (R == 2 ? shape[order[1]] : 1)), hashes.view,
                hash_backwards{});
    return to.equals(wanted) && hashes.equals(wanted_last);
  }

  extents shape;
  std::vector<int> order;
  operand<T> in, out, last;
  bool in_place;
  operand<T> wanted, wanted_last;
};

template <class T, int R>
void try_subarrays(int count, const paths& on_cpu) {
  probe_everywhere(count, on_cpu, {"subarrays", "shared subarrays", "alias copy"},
                   [](dice& d) { return subarray_trial<T, R>(d); });
}

}  // namespace property

TEST_CASE("random layouts: lanes and scratch") {
  try_subarrays<std::uint32_t, 1>(500, {"strided", "transposed", "alias copy"});
  try_subarrays<std::uint8_t, 1>(300, {"strided", "transposed"});
}
TEST_CASE("random layouts: sub-views") { try_subarrays<std::uint64_t, 2>(400, {"strided"}); }
