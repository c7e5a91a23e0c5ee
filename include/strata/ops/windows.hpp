// The operand that gives a function an element's neighbours.
#pragma once

#include "../core/axes.hpp"
#include "keep.hpp"

// At -O2 GCC would keep these loops, and then not vectorise the one round them.
#ifdef __CUDACC__
#define STRATA_EACH_AXIS STRATA_UNROLL
#else
#define STRATA_EACH_AXIS _Pragma("GCC unroll 8")
#endif

namespace strata::inline STRATA_ABI {

/// How far a window goes before and after its centre: integers, or a shape with one for each axis.
template <class Before, class After>
struct reach {
  Before before;
  After after;
};

template <class Before, class After>
reach(Before, After) -> reach<Before, After>;

namespace detail {

struct no_edges {};
enum class edge_rule { wrap, nearest, reflect };
template <class T>
struct constant_edge {
  T value;
};

/// One axis of a window, and of the view that it lies on.
struct window_axis {
  index_t stride;  // bytes
  index_t before, after, extent;
  // An index i outside the view stands for `slope * i` plus one of these.
  index_t slope, below, above;
};

namespace isolated {

/// What a function gets: `w(-1, 0, 1)` is the element at those offsets from the centre.
template <class T, int K, class Edge>
struct window {
  using value_type = T;
  static constexpr int rank = K;
  static constexpr bool has_edges = !std::is_same_v<Edge, no_edges>;

  STRATA_HD window(const char* centre, const window_axis* axes, const index_t* at, const Edge& edge,
                   bool inside)
      : centre_(centre), edge_(edge), inside_(inside) {
    STRATA_EACH_AXIS
    for (int k = 0; k != K; ++k) {
      const window_axis& a = axes[k];
      axes_[k] = {a.stride, a.before, a.after, a.extent, a.slope, a.below, a.above};
      at_[k] = has_edges ? at[k] : 0;
    }
  }
  // Member by member: GCC keeps a struct of this size in memory if it is copied whole, as for
  // `auto w`, and then does not vectorise.
  STRATA_HD window(const window& w) : window(w.centre_, w.axes_, w.at_, w.edge_, w.inside_) {}
  window& operator=(const window&) = default;

  template <integer... I>
  STRATA_HD T operator()(I... offsets) const {
    static_assert(sizeof...(I) == K, "A window needs one offset for each of its axes.");
    if constexpr (sizeof...(I) == K) return (*this)(coords<K>(offsets...));
    __builtin_unreachable();
  }

  STRATA_HD T operator()(const coords<K>& offsets) const {
    const char* address = centre_;
    STRATA_EACH_AXIS
    for (int k = 0; k != K; ++k) {
      const window_axis& axis = axes_[k];
      index_t offset = offsets[k];
      if (checks_enabled && (offset < -axis.before || offset > axis.after)) {
        fail<index_error>("window: offset ", k + 1, " of ", offsets, " is not from ", -axis.before,
                          " to ", axis.after);
      }
      if constexpr (has_edges) {
        const index_t index = at_[k] + offset;
        if (!inside_ && (offset < 0 ? index < 0 : offset > 0 && index >= axis.extent)) {
          if constexpr (std::is_same_v<Edge, edge_rule>) {
            offset = mapped(axis, index, offset < 0) - at_[k];
          } else {
            return edge_.value;
          }
        }
      }
      address += offset * axis.stride;
    }
    return *reinterpret_cast<const T*>(address);
  }

 private:
  STRATA_HD static index_t mapped(const window_axis& axis, index_t index, bool below) {
    const index_t image = axis.slope * index + (below ? axis.below : axis.above);
    // A radius as long as the axis is reflected twice.
    if (below) return image < axis.extent ? image : greater<index_t>(axis.extent - 2, 0);
    return image >= 0 ? image : lesser<index_t>(axis.extent - 1, 1);
  }

  const char* centre_;
  window_axis axes_[K + 1];
  index_t at_[K + 1];
  Edge edge_;
  bool inside_;
};

}  // namespace isolated

template <class T, int K, class Edge>
struct window_argument : computed {
  using made = isolated::window<T, K, Edge>;
  static constexpr role kind = made::has_edges ? role::edged_window : role::window;
  static constexpr int tracks = made::has_edges ? 1 + K : 1;

  STRATA_HD static constexpr index_t dense_step(int track) {
    return track == 0 ? index_t{sizeof(T)} : any_step;
  }
  STRATA_HD index_t first_inside(int track) const { return axes[track - 1].before; }
  STRATA_HD index_t last_inside(int track) const {
    return axes[track - 1].extent - 1 - axes[track - 1].after;
  }

  STRATA_HD made make(char* data, const index_t* at, bool inside) const {
    return {data + at[0], axes, at + 1, edge, inside};
  }

  window_axis axes[K > 0 ? K : 1];
  Edge edge;
};

template <int N>
void check_reach(const shape<N>& extents, int axis, index_t before, index_t after, bool has_edges) {
  const index_t n = extents[axis];
  const bool fits = has_edges ? layout<N>{extents, {}}.size() == 0 || greater(before, after) <= n
                              : lesser(before, after) < 0 || before <= n - after;
  if (lesser(before, after) < 0 || !fits) {
    fail<shape_error>("windows: a reach of ", before, " before and ", after, " after ",
                      fits ? "is negative, on" : "is too large for", " axis ", axis, " of shape ",
                      extents);
  }
}

template <class T, int N, class Space, int K, class Edge>
class windows_operand : public operand_base {
  using argument = window_argument<T, K, Edge>;
  static constexpr bool has_edges = argument::made::has_edges;

 public:
  static constexpr int rank = N;
  using space = Space;
  template <int>
  using parameter = const typename argument::made;

  windows_operand(const view<const T, N, Space>& v, const axes<K>& along, const shape<K>& before,
                  const shape<K>& after, const Edge& edge)
      : along_(checked_axes("windows", along, N)),
        whole_(footprint_of(v)),
        argument_{{}, {}, edge} {
    layout<N> centres{v.shape(), v.strides()};
    index_t offset = 0;
    for (int k = 0; k != K; ++k) {
      const int axis = along_.axis[k];
      const index_t n = centres.extents[axis];
      check_reach(v.shape(), axis, before[k], after[k], has_edges);
      window_axis& a = argument_.axes[k];
      a = {v.strides()[axis] * index_t{sizeof(T)}, before[k], after[k], n, 0, 0, n - 1};
      if constexpr (std::is_same_v<Edge, edge_rule>) {
        if (edge == edge_rule::wrap) a = {a.stride, a.before, a.after, n, 1, n, -n};
        if (edge == edge_rule::reflect) a = {a.stride, a.before, a.after, n, -1, 0, 2 * n - 2};
      } else if constexpr (!has_edges) {
        centres.extents[axis] -= before[k] + after[k];
        offset += before[k] * centres.strides[axis];
      }
    }
    if (centres.size() == 0) offset = 0;
    centres_ = {unchecked{}, v.data() + offset, centres};
    whole_.origin = -offset * index_t{sizeof(T)};
  }

  shape<N> extents() const { return centres_.shape(); }

  template <int Rank, bool>
  argument bind(track* tracks) const {
    describe<Rank>(*tracks, centres_, access::read);
    tracks->whole = &whole_;
    for (int k = 0; k != argument::tracks - 1; ++k) {
      const int axis = along_.axis[k];
      tracks[1 + k] = count_from(0);
      tracks[1 + k].stride[N - 1 - axis] = centres_.shape()[axis] == 1 ? 0 : 1;
    }
    return argument_;
  }

  keeper owner;

 private:
  axis_set<K> along_;
  view<const T, N, Space> centres_;
  footprint whole_;
  argument argument_;
};

template <int K, class Radius>
shape<K> radius_on_each_axis(const Radius& radius) {
  shape<K> result;
  if constexpr (std::is_same_v<Radius, shape<K>>) {
    result = radius;
  } else if constexpr (integer<Radius>) {
    for (int k = 0; k != K; ++k) result[k] = saturated(radius);
  } else {
    static_assert(never<Radius>,
                  "A radius must be an integer, an st::shape with one entry for each axis of the "
                  "window, or an st::reach of those.");
  }
  return result;
}

template <int K, class Radius>
reach<shape<K>, shape<K>> reach_of(const Radius& radius) {
  const shape<K> both = radius_on_each_axis<K>(radius);
  return {both, both};
}
template <int K, class Before, class After>
reach<shape<K>, shape<K>> reach_of(const reach<Before, After>& given) {
  return {radius_on_each_axis<K>(given.before), radius_on_each_axis<K>(given.after)};
}

template <class T, class Edge>
  requires is_one_of<Edge, no_edges, edge_rule>
Edge edge_for(Edge edge) {
  return edge;
}
template <class T, class U>
constant_edge<T> edge_for(const constant_edge<U>& edge) {
  const auto value = static_cast<T>(edge.value);
  if constexpr (std::is_integral_v<T> && std::is_integral_v<U>) {
    if (is_less(value, edge.value) || is_less(edge.value, value))
      fail<error>("windows: the constant ", std::to_string(edge.value).c_str(),
                  " does not fit the elements");
  }
  return {value};
}

template <class E>
concept edge_kind = requires(const E& e) { detail::edge_for<int>(e); };

}  // namespace detail

/// What a window finds beyond the ends of an axis that holds a b c d, as in `numpy.pad`.
namespace edge {
inline constexpr auto wrap = detail::edge_rule::wrap;        ///< c d | a b c d | a b
inline constexpr auto nearest = detail::edge_rule::nearest;  ///< a a | a b c d | d d
inline constexpr auto reflect = detail::edge_rule::reflect;  ///< c b | a b c d | c b

template <class T>
constexpr detail::constant_edge<T> constant(const T& value) {
  return {value};
}
}  // namespace edge

/// An operand whose parameter, `auto w`, reads around each element of `a` as `w(-1, 0)`, with one
/// offset for each of `along`. `radius` is an integer, a shape, or a `reach` of either. Without an
/// edge rule, the elements whose windows would leave `a` are left out of the operand's shape.
/// Throws index_error for bad axes, and shape_error for a radius that is negative or too large.
template <detail::viewable A, int K, class Radius, detail::edge_kind Edge = detail::no_edges>
auto windows(A&& a, const axes<K>& along, const Radius& radius, const Edge& rule = {}) {
  using source = detail::view_t<A>;
  using T = typename source::value_type;
  using operand = detail::windows_operand<T, source::rank, typename source::space, K,
                                          decltype(detail::edge_for<T>(rule))>;
  const auto both = detail::reach_of<K>(radius);
  operand result(detail::view_of(a), along, both.before, both.after, detail::edge_for<T>(rule));
  result.owner = detail::keeper::of(static_cast<A&&>(a));
  return result;
}

STRATA_NEEDS_MEMORY(windows)

/// The same along every axis.
template <detail::viewable A, class Radius, detail::edge_kind Edge = detail::no_edges>
auto windows(A&& a, const Radius& radius, const Edge& rule = {}) {
  return strata::windows(static_cast<A&&>(a), detail::every_axis<detail::view_t<A>::rank>(), radius,
                         rule);
}

}  // namespace strata::inline STRATA_ABI

#undef STRATA_EACH_AXIS
