// The edge rules, which say what a window finds beyond the ends of an axis. Windows in memory and
// on tiered arrays both use `edge_map`, so a new rule that maps indices needs only this file.
#pragma once

#include "config.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

enum class edge_rule { none, wrap, nearest, reflect, constant };

// `none` and `constant` have types of their own, because a window compiles to other code for them.
struct no_edges {};
template <class T>
struct constant_edge {
  T value;
};

constexpr edge_rule rule_of(no_edges) { return edge_rule::none; }
constexpr edge_rule rule_of(edge_rule rule) { return rule; }
template <class T>
constexpr edge_rule rule_of(const constant_edge<T>&) {
  return edge_rule::constant;
}

/// A rule for one axis, as numbers, so that a kernel need not branch on the rule. An index i before
/// the axis stands for `slope * i + below`, and one after it for `slope * i + above`.
struct edge_map {
  /// `none` and `constant` get the map of `nearest`.
  static constexpr edge_map of(edge_rule rule, index_t extent) {
    if (rule == edge_rule::wrap) return {1, extent, -extent};
    if (rule == edge_rule::reflect) return {-1, 0, 2 * extent - 2};
    return {0, 0, extent - 1};
  }

  /// The index inside the axis that `index` stands for. It is right for an index at most `extent`
  /// beyond either end. Any other index gives some index inside the axis.
  STRATA_HD constexpr index_t inside(index_t index, bool is_below, index_t extent) const {
    const index_t image = slope * index + (is_below ? below : above);
    if (static_cast<unsigned long>(image) < static_cast<unsigned long>(extent)) return image;
    // An index a whole extent beyond an end is reflected twice.
    return is_below ? greater<index_t>(extent - 2, 0) : lesser<index_t>(extent - 1, 1);
  }

  index_t slope, below, above;
};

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
}  // namespace strata::inline STRATA_ABI
