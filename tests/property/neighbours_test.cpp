// Windows over random layouts, reaches and edge rules, against plain loops.
#include "operand.hpp"

using namespace property;
using word = std::uint32_t;

namespace property {

/// Reads the centre and both far corners.
struct weigh {
  st::shape<3> before, after;
  STRATA_ANY_SIDE
  template <class Window>
  STRATA_HD void operator()(word& out, const Window& w) const {
    out += w(0, 0, 0) + 3 * w(-before[0], after[1], -before[2]) +
           7 * w(after[0], -before[1], after[2]);
  }
};

enum class rule { none, wrap, nearest, reflect, constant };
constexpr word outside = 12345;

/// Where numpy.pad finds index i, or -1 for the constant.
inline index_t padded(rule r, index_t i, index_t n) {
  while (i < 0 || i >= n) {
    if (r == rule::constant) return -1;
    if (r == rule::wrap) i += i < 0 ? n : -n;
    if (r == rule::nearest || n == 1) i = std::clamp<index_t>(i, 0, n - 1);
    if (r == rule::reflect) i = i < 0 ? -i : i >= n ? 2 * (n - 1) - i : i;
  }
  return i;
}

struct stencil_trial {
  stencil_trial(dice& d, rule edges)
      : r(edges), shape(random_shape(d, 3)), in(d, grown(d)), out(d, shape), wanted(out) {
    in_place = r != rule::none && d.chance(15);
    if (in_place) wanted = out = in;
    for_each_index(shape, [&](const extents& index) {
      f(wanted[index], [&](auto... offsets) {
        extents at{offsets...};
        for (int k = 0; k < 3; ++k) {
          at[k] += index[k];
          at[k] = r == rule::none ? at[k] + f.before[k] : padded(r, at[k], shape[k]);
          if (at[k] < 0) return outside;
        }
        return in[at];
      });
    });
  }

  /// Picks the reach, and returns the shape of the input.
  extents grown(dice& d) {
    extents result = shape;
    for (int k = 0; k < 3; ++k) {
      f.before[k] = std::min(d.between(0, 3), shape[k]);
      f.after[k] = std::min(d.between(0, 3), shape[k]);
      if (r == rule::none) result[k] += f.before[k] + f.after[k];
    }
    return result;
  }

  template <class Executor, class Space>
  bool operator()(const Executor& on, Space) const {
    const placed<word, 3, Space> from(in);
    const placed<word, 3, Space> to(out);
    const auto v = in_place ? to.view : from.view;
    const st::reach reach{f.before, f.after};
    if (r == rule::none) {
      st::foreach(on, to.view, st::windows(v, reach), f);
    } else if (r == rule::constant) {
      st::foreach(on, to.view, st::windows(v, reach, st::edge::constant(outside)), f);
    } else {
      const auto edge = r == rule::wrap      ? st::edge::wrap
                        : r == rule::nearest ? st::edge::nearest
                                             : st::edge::reflect;
      st::foreach(on, to.view, st::windows(v, reach, edge), f);
    }
    return to.equals(wanted);
  }

  rule r;
  weigh f;
  extents shape;
  operand<word> in, out, wanted;
  bool in_place;
};

}  // namespace property

TEST_CASE("random layouts: windows with every edge rule") {
  probe_everywhere(700, {"strided", "dense", "reversed output", "snapshot"},
                   {"bricks", "split", "snapshot"},
                   [](dice& d) { return stencil_trial(d, static_cast<rule>(d.between(0, 4))); });
}
