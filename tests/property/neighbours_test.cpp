// Windows over random layouts, reaches and edge rules, against plain loops.
#include "operand.hpp"

using namespace property;

namespace property {

/// Reads the centre and both far corners.
struct weigh {
  st::shape<3> before, after;
  STRATA_ANY_SIDE
  template <class Window>
  STRATA_HD std::uint64_t operator()(const Window& w) const {
    return std::uint64_t{w(0, 0, 0)} + 3 * std::uint64_t{w(-before[0], after[1], -before[2])} +
           7 * std::uint64_t{w(after[0], -before[1], after[2])};
  }

  STRATA_ANY_SIDE
  template <class T, class Window>
  STRATA_HD void operator()(T& out, const Window& w) const {
    out = static_cast<T>(out + (*this)(w));
  }
};

enum class rule { none, wrap, nearest, reflect, symmetric, constant };
constexpr int outside = 123;

/// Where numpy.pad finds index i, or -1 for the constant.
inline index_t padded(rule r, index_t i, index_t n) {
  while (i < 0 || i >= n) {
    if (r == rule::constant) return -1;
    if (r == rule::wrap) i += i < 0 ? n : -n;
    if (r == rule::nearest || n == 1) i = std::clamp<index_t>(i, 0, n - 1);
    if (r == rule::symmetric) i = i < 0 ? -1 - i : i >= n ? 2 * n - 1 - i : i;
    if (r == rule::reflect) i = i < 0 ? -i : i >= n ? 2 * (n - 1) - i : i;
  }
  return i;
}

/// Elements of type T. With Reduces it sums over the windows, and otherwise it stores. To save
/// compile time, it has EveryRule or only those that are chosen at run time.
template <class T, bool Reduces, bool EveryRule>
struct stencil_trial {
  explicit stencil_trial(dice& d)
      : r(static_cast<rule>(EveryRule ? d.between(0, 5) : d.between(1, 4))),
        shape(random_shape(d, 3)),
        in(d, grown(d)),
        out(d, shape),
        wanted(out) {
    in_place = r != rule::none && d.chance(15);
    if (in_place) wanted = out = in;
    for_each_index(shape, [&](const extents& index) {
      const auto window = [&](auto... offsets) -> T {
        extents at{offsets...};
        for (int k = 0; k < 3; ++k) {
          at[k] += index[k];
          at[k] = r == rule::none ? at[k] + f.before[k] : padded(r, at[k], shape[k]);
          if (at[k] < 0) return outside;
        }
        return in[at];
      };
      f(wanted[index], window);
      sum += f(window);
    });
  }

  /// Picks the reach, and returns the shape of the input.
  extents grown(dice& d) {
    extents result = shape;
    for (int k = 0; k < 3; ++k) {
      f.before[k] = shape[k] == 0 ? 0 : d.between(0, 3);
      f.after[k] = shape[k] == 0 ? 0 : d.between(0, 3);
      if (r == rule::none) result[k] += f.before[k] + f.after[k];
    }
    return result;
  }

  template <class Executor, class Space>
  bool operator()(const Executor& on, Space) const {
    const placed<T, 3, Space> from(in);
    const placed<T, 3, Space> to(out);
    const auto v = in_place ? to.view : from.view;
    const st::reach reach{f.before, f.after};
    const auto agrees = [&](const auto& windows) {
      if constexpr (Reduces) {
        return st::reduce(on, std::uint64_t{0}, st::plus, windows, f) == sum;
      } else {
        st::foreach(on, to.view, windows, f);
        return to.equals(wanted);
      }
    };
    if constexpr (EveryRule) {
      if (r == rule::none) return agrees(st::windows(v, reach));
      if (r == rule::constant) return agrees(st::windows(v, reach, st::edge::constant(outside)));
    }
    return agrees(st::windows(v, reach,
                              r == rule::wrap      ? st::edge::wrap
                              : r == rule::nearest ? st::edge::nearest
                              : r == rule::reflect ? st::edge::reflect
                                                   : st::edge::symmetric));
  }

  rule r;
  weigh f;
  extents shape;
  operand<T> in, out, wanted;
  bool in_place;
  std::uint64_t sum = 0;
};

}  // namespace property

TEST_CASE("random layouts: windows with every edge rule") {
  probe_everywhere(700, {"strided", "dense", "alias copy"}, {"stencil", "split", "alias copy"},
                   [](dice& d) { return stencil_trial<std::uint32_t, false, true>(d); });
}

TEST_CASE("random layouts: windows of 1 and 8 bytes") {
  probe_everywhere(200, {"strided", "dense"}, {"stencil", "split"},
                   [](dice& d) { return stencil_trial<std::uint8_t, false, false>(d); });
  probe_everywhere(200, {"strided", "dense"}, {"stencil", "split"},
                   [](dice& d) { return stencil_trial<std::uint64_t, false, false>(d); });
}

TEST_CASE("random layouts: reductions over windows") {
  probe_everywhere(300, {"turns", "further pass"}, {"bricks", "further pass", "split"},
                   [](dice& d) { return stencil_trial<std::uint16_t, true, false>(d); });
}
