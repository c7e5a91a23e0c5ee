// st::windows, the operand that gives a function the neighbours of each element.
#pragma once

#include "../core/axes.hpp"
#include "../core/numeric/checked_scalar.hpp"
#include "keep_alive.hpp"
#include "window.hpp"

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

/// Throws shape_error for a reach that is negative or too large. With an edge rule, each side may
/// be longer than the axis, within a limit. Without one, the two sides together must fit in the
/// axis.
template <int N>
void check_reach(const shape<N>& extents, int axis, index_t before, index_t after, edge_rule rule) {
  const index_t n = extents[axis];
  const bool fits = rule != edge_rule::none
                        ? layout<N>{extents, {}}.size() == 0 ||
                              greater(before, after) <= greater(n, +edge_map::longest_offset)
                        : lesser(before, after) < 0 || before <= n - after;
  if (lesser(before, after) < 0 || !fits) {
    fail<shape_error>("windows: a reach of ", before, " before and ", after, " after ",
                      fits ? "is negative, on" : "is too large for", " axis ", axis, " of shape ",
                      extents);
  }
}

/// The axes that windows make shorter for lack of an edge rule, as bits that count from the last.
template <int K, class Edge>
unsigned axes_shrunk_by(const axis_set<K>& along, int rank, const shape<K>& before,
                        const shape<K>& after, const Edge& edge) {
  unsigned bits = 0;
  for (int k = 0; k != K; ++k) {
    if (rule_on(edge, k) == edge_rule::none && (before[k] != 0 || after[k] != 0))
      bits |= 1U << (rank - 1 - along.axis[k]);
  }
  return bits;
}

template <class T, int N, class Space, int K, class Edge>
class windows_operand : public operand_base {
  using argument = window_argument<T, K, Edge>;

 public:
  static constexpr int rank = N;
  using space = Space;
  template <int>
  using parameter = const typename argument::made;

  windows_operand(const view<const T, N, Space>& v, const axes<K>& along, const shape<K>& before,
                  const shape<K>& after, const Edge& edge)
      : along_(checked_axes("windows", along, N)),
        shrunk_(axes_shrunk_by(along_, N, before, after, edge)),
        whole_(footprint_of(v)),
        argument_{{}, {}, edge, {}} {
    layout<N> centres{v.shape(), v.strides()};
    index_t offset = 0;
    for (int k = 0; k != K; ++k) {
      const int axis = along_.axis[k];
      const index_t n = centres.extents[axis];
      const edge_rule rule = rule_on(edge, k);
      check_reach(v.shape(), axis, before[k], after[k], rule);
      argument_.check.refused |= stray_set::bits_outside(k, before[k], after[k]);
      argument_.axes[k] = {v.strides()[axis] * index_t{sizeof(T)}, before[k], after[k], n,
                           edge_map::of(rule, n)};
      if (rule == edge_rule::none) {
        centres.extents[axis] -= before[k] + after[k];
        offset += before[k] * centres.strides[axis];
      }
    }
    if constexpr (argument::made::pinnable_axes != 0) argument_.fill_steps();
    if (centres.size() == 0) offset = 0;
    centres_ = {unchecked{}, v.data() + offset, centres};
    whole_.origin = -offset * index_t{sizeof(T)};
  }

  shape<N> extents() const { return centres_.shape(); }
  unsigned shrunk_axes() const { return shrunk_; }

  template <int Rank, bool>
  argument bind(track* tracks) const {
    describe<Rank>(*tracks, centres_, access::read);
    tracks->whole = &whole_;
    for (int k = 0; k != argument::tracks - 1; ++k) {
      const int axis = along_.axis[k];
      const bool is_shrunk = rule_on(argument_.edge, k) == edge_rule::none;
      tracks[1 + k] = count_from(is_shrunk ? argument_.axes[k].before : 0);
      tracks[1 + k].stride[N - 1 - axis] = centres_.shape()[axis] == 1 ? 0 : 1;
    }
    return argument_;
  }

  keep_alive owner;

 private:
  axis_set<K> along_;
  unsigned shrunk_;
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

/// A rule, or a list of rules, with its constants converted to T.
template <class T, class Edge>
  requires is_one_of<Edge, no_edges, edge_rule, edge_list<>>
Edge with_constants_as(const char*, Edge edge) {
  return edge;
}
template <class T, class U>
constant_edge<T> with_constants_as(const char* call, const constant_edge<U>& edge) {
  return {checked_scalar<T>(call, edge.value)};
}
template <class T, class First, class... Rest>
auto with_constants_as(const char* call, const edge_list<First, Rest...>& rules) {
  using converted = edge_list<decltype(with_constants_as<T>(call, rules.first)),
                              decltype(with_constants_as<T>(call, std::declval<Rest>()))...>;
  return converted{with_constants_as<T>(call, rules.first), with_constants_as<T>(call, rules.rest)};
}

template <class Edge, int K>
inline constexpr bool suits_axes = true;
template <class... Rules, int K>
inline constexpr bool suits_axes<edge_list<Rules...>, K> = sizeof...(Rules) == K;

/// The user's rule, as a window with K axes on elements of type T holds it.
template <class T, int K, class Edge>
auto edge_for(const Edge& edge, const char* call = "windows") {
  static_assert(suits_axes<Edge, K>, "st::edge::each needs one rule for each axis of the window.");
  return with_constants_as<T>(call, edge);
}

}  // namespace detail

/// An operand whose parameter, `auto w`, reads around each element of `a` as `w(-1, 0)`, with one
/// offset for each of `along`. `radius` is an integer, a shape, or a `reach` of either. Along an
/// axis with no edge rule, the elements whose windows would leave `a` are left out of the operand's
/// shape. Throws index_error for bad axes, shape_error for a radius that is negative or too large,
/// and error for a constant that the elements cannot hold. A loop throws index_error for an offset
/// outside the radius.
template <detail::viewable A, int K, class Radius, detail::edge_kind Edge = detail::no_edges>
auto windows(A&& a, const axes<K>& along, const Radius& radius, const Edge& rule = {}) {
  using source = detail::view_t<A>;
  using T = typename source::value_type;
  using operand = detail::windows_operand<T, source::rank, typename source::space, K,
                                          decltype(detail::edge_for<T, K>(rule))>;
  const auto both = detail::reach_of<K>(radius);
  operand result(detail::view_of(a), along, both.before, both.after, detail::edge_for<T, K>(rule));
  result.owner = detail::keep_alive::of(static_cast<A&&>(a));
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
