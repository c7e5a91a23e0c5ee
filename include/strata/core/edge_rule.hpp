// The edge rules, which say what a window finds beyond the ends of an axis. Windows in memory and
// on tiered arrays both use `edge_map`, so a new rule that maps indices needs only this file.
#pragma once

#include "config.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

enum class edge_rule { none, wrap, nearest, reflect, symmetric, constant };

// `none` and `constant` have types of their own, because a window compiles to other code for them.
struct no_edges {};
template <class T>
struct constant_edge {
  T value;
};

/// One rule for each axis.
template <class... Rules>
struct edge_list {};
template <class First, class... Rest>
struct edge_list<First, Rest...> {
  First first;
  edge_list<Rest...> rest;
};

/// What the type of a rule, or of a list of rules, says about it.
template <class Edge>
struct edge_traits {
  static constexpr bool is_single = false;
};

template <bool HasEdges, bool HasConstant>
struct single_edge_traits {
  static constexpr bool is_single = true;
  static constexpr bool has_edges = HasEdges;  // on some axis, reads may go beyond the ends
  static constexpr bool has_constant = HasConstant;
  static constexpr unsigned edged_axes = HasEdges ? ~0U : 0;  // a bit for each axis
  static constexpr unsigned constant_axes = HasConstant ? ~0U : 0;
};

template <>
struct edge_traits<no_edges> : single_edge_traits<false, false> {};
template <>
struct edge_traits<edge_rule> : single_edge_traits<true, false> {};
template <class T>
struct edge_traits<constant_edge<T>> : single_edge_traits<true, true> {};

template <>
struct edge_traits<edge_list<>> : single_edge_traits<false, false> {
  static constexpr bool is_single = false;
};
template <class First, class... Rest>
struct edge_traits<edge_list<First, Rest...>> {
  using first = edge_traits<First>;
  using rest = edge_traits<edge_list<Rest...>>;
  static constexpr bool is_single = false;
  static constexpr bool has_edges = first::has_edges || rest::has_edges;
  static constexpr bool has_constant = first::has_constant || rest::has_constant;
  static constexpr unsigned edged_axes = unsigned{first::has_edges} | rest::edged_axes << 1;
  static constexpr unsigned constant_axes = unsigned{first::has_constant} | rest::constant_axes
                                                                                << 1;
};

/// A rule, or a list of rules.
template <class Edge>
concept edge_kind = requires { edge_traits<Edge>::has_edges; };

/// The rule on an axis.
constexpr edge_rule rule_on(no_edges, int) { return edge_rule::none; }
constexpr edge_rule rule_on(edge_rule rule, int) { return rule; }
template <class T>
constexpr edge_rule rule_on(const constant_edge<T>&, int) {
  return edge_rule::constant;
}
constexpr edge_rule rule_on(edge_list<>, int) { return edge_rule::none; }
template <class First, class... Rest>
constexpr edge_rule rule_on(const edge_list<First, Rest...>& rules, int axis) {
  return axis == 0 ? rule_on(rules.first, 0) : rule_on(rules.rest, axis - 1);
}

/// The constant on an axis whose rule is `constant`. The constants must all have one type.
template <class T>
STRATA_HD constexpr const T& constant_on(const constant_edge<T>& rule, int) {
  return rule.value;
}
template <class First, class... Rest>
STRATA_HD constexpr const auto& constant_on(const edge_list<First, Rest...>& rules,
                                            [[maybe_unused]] int axis) {
  if constexpr (!edge_traits<First>::has_constant) {
    return constant_on(rules.rest, axis - 1);
  } else if constexpr (!edge_traits<edge_list<Rest...>>::has_constant) {
    return rules.first.value;
  } else {
    return axis == 0 ? rules.first.value : constant_on(rules.rest, axis - 1);
  }
}

/// A rule for one axis, as numbers, so that a kernel need neither branch on the rule nor divide. An
/// index i just before the axis stands for `slope * i + below`, and one just after it for
/// `slope * i + above`.
struct edge_map {
  /// An offset may be as long as its axis, or as this.
  static constexpr index_t longest_offset = 1 << 20;

  /// `none`, `constant` and every rule on an axis of one element get the map of `nearest`.
  static constexpr edge_map of(edge_rule rule, index_t extent) {
    if (extent > 1) {
      if (rule == edge_rule::wrap) return repeating(1, extent, -extent, extent);
      if (rule == edge_rule::reflect) return repeating(-1, 0, 2 * extent - 2, 2 * extent - 2);
      if (rule == edge_rule::symmetric) return repeating(-1, -1, 2 * extent - 1, 2 * extent);
    }
    return {0, 0, extent - 1, 0, 0};
  }

  /// An offset that finds the same element, and is at most one period long. It is 0 or has the same
  /// sign. All reads at one offset share this work, and offsets of 1 need none.
  STRATA_HD constexpr index_t shortened(index_t offset) const {
    const index_t length = magnitude(offset);
    const index_t periods = length > 1 ? length * reciprocal >> reciprocal_bits : 0;
    return offset < 0 ? offset + periods * period : offset - periods * period;
  }

  /// The index inside the axis that `index` stands for. `index` lies beyond an end, by at most one
  /// period if the rule has one.
  STRATA_HD constexpr index_t inside(index_t index, bool is_below, index_t extent) const {
    const index_t image = slope * index + (is_below ? below : above);
    // A mirror image may lie beyond the other end, and is then mirrored there.
    if (is_below) return image < extent ? image : above - image;
    return image >= 0 ? image : below - image;
  }

  /// The index inside the axis that any index stands for, up to `longest_offset` beyond an end.
  STRATA_HD constexpr index_t folded(index_t index, index_t extent) const {
    if (index >= 0 && index < extent) return index;
    const index_t end = index < 0 ? 0 : extent - 1;
    index = end + shortened(index - end);
    return index >= 0 && index < extent ? index : inside(index, index < 0, extent);
  }

  index_t slope, below, above;
  index_t period;      // after which the elements repeat, or 0 if they do not
  index_t reciprocal;  // of the period, in fixed point; 0 if no offset can be longer than a period

 private:
  // These are enough for the quotient of two numbers up to `longest_offset` to be exact.
  static constexpr int reciprocal_bits = 41;

  static constexpr edge_map repeating(index_t slope, index_t below, index_t above, index_t period) {
    const index_t one = index_t{1} << reciprocal_bits;
    return {slope, below, above, period, period < longest_offset ? one / period + 1 : 0};
  }
};

}  // namespace detail

/// What a window finds beyond the ends of an axis that holds a b c d, as in `numpy.pad`.
namespace edge {
inline constexpr auto wrap = detail::edge_rule::wrap;            ///< c d | a b c d | a b
inline constexpr auto nearest = detail::edge_rule::nearest;      ///< a a | a b c d | d d
inline constexpr auto reflect = detail::edge_rule::reflect;      ///< c b | a b c d | c b
inline constexpr auto symmetric = detail::edge_rule::symmetric;  ///< b a | a b c d | d c
inline constexpr detail::no_edges none;  ///< nothing: the shape shrinks along the axis

template <class T>
constexpr detail::constant_edge<T> constant(const T& value) {
  return {value};
}

/// One rule for each axis that has offsets, in the order of the offsets. A read that leaves by
/// several axes finds the constant of the first of them that has one.
constexpr detail::edge_list<> each() { return {}; }
template <class First, class... Rest>
constexpr auto each(const First& first, const Rest&... rest) {
  if constexpr ((detail::edge_traits<First>::is_single && ... &&
                 detail::edge_traits<Rest>::is_single)) {
    return detail::edge_list<First, Rest...>{first, edge::each(rest...)};
  } else {
    static_assert(detail::never<First>,
                  "Each argument of st::edge::each must be one edge rule, such as st::edge::wrap "
                  "or st::edge::constant(0).");
    return none;
  }
}
}  // namespace edge
}  // namespace strata::inline STRATA_ABI
