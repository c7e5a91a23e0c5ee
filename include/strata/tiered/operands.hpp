// Tiered arrays as operands of a loop, with their lanes, sub-views and windows. On each tile, a
// tiered operand turns into the matching operand for arrays in memory.
#pragma once

#include "../operands/subarrays.hpp"
#include "../operands/windows.hpp"
#include "array.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

// The kinds of tiered operand. The call operator of each makes the operand in memory from a tile's
// view, and `describe` tells libstrata how that operand uses the elements.

template <bool Discards>
struct as_elements {
  template <class View>
  auto operator()(const View& v) const {
    return make_view_operand<Discards>(v);
  }
  void describe(array_use& use, bool writes, bool) const {
    use.mode = Discards ? access::discard : writes ? access::write : access::read;
  }
};

template <int R, bool Discards>
struct as_subarrays {
  template <class View>
  auto operator()(const View& v) const {
    auto subarrays = subarrays_of("lanes", v, along);
    if constexpr (Discards) {
      return strata::discard(subarrays);
    } else {
      return subarrays;
    }
  }
  void describe(array_use& use, bool, bool is_const) const {
    use.mode = is_const ? access::read : Discards ? access::discard : access::write;
    use.inner = bits;
  }

  axes<R> along;
  unsigned bits;
};

/// libstrata applies the edge rule as it gathers a tile's margins, so the tile's window needs none.
template <int K, class Edge>
struct as_windows {
  template <class T, int N, class Space>
  auto operator()(const view<const T, N, Space>& v) const {
    return windows_operand<T, N, Space, K, no_edges>(v, along, radius.before, radius.after, {});
  }
  void describe(array_use& use, bool, bool) const {
    use.mode = access::read;
    use.is_window = true;
    for (int k = 0; k != K; ++k) {
      const index_t axis = along[k] < 0 ? along[k] + use.of->rank : along[k];
      use.before[axis] = radius.before[k];
      use.after[axis] = radius.after[k];
      use.edges[axis] = rule_on(edge, k);
      if constexpr (edge_traits<Edge>::has_constant) {
        if (use.edges[axis] == edge_rule::constant)
          use.constants.push_back({static_cast<int>(axis), &constant_on(edge, k)});
      }
    }
  }

  axes<K> along;
  reach<shape<K>, shape<K>> radius;
  Edge edge;
};

template <class T, int N, class Space>
view<T, N, Space> view_at(const untyped_view& p) {
  layout<N> own;
  for (int k = 0; k != N; ++k) {
    own.extents[k] = p.extent[k];
    own.strides[k] = p.stride[k];
  }
  return {unchecked{}, reinterpret_cast<T*>(p.data), own};
}

/// Its tracks are placeholders, until `at` gives the operand in memory for a tile.
template <class T, int N, class Space, class Kind>
struct tiered_operand : operand_base {
  using in_memory = decltype(std::declval<Kind>()(view<T, N, Space>()));
  static constexpr int rank = in_memory::rank;
  using space = Space;
  template <int Rank>
  using parameter = typename in_memory::template parameter<Rank>;
  static constexpr bool must_write = in_memory::must_write;
  static constexpr bool is_tiered = true;
  static constexpr const char* fixed = in_memory::fixed;

  shape<rank> extents() const { return size; }
  unsigned shrunk_axes() const { return shrunk; }

  template <int Rank, bool Writes>
  auto bind(track* tracks) const {
    using argument = decltype(std::declval<in_memory>().template bind<Rank, Writes>(tracks));
    for (int k = 0; k != argument::tracks; ++k) tracks[k] = count_from(0);
    return argument{};
  }

  in_memory at(const untyped_view& p) const { return kind(view_at<T, N, Space>(p)); }

  tiered_array<T, N, Space> elements;
  Kind kind;
  shape<rank> size;
  unsigned shrunk = 0;
};

template <class T, int N, class Space>
tiered_operand<T, N, Space, as_elements<false>> as_operand(const tiered_array<T, N, Space>& a) {
  return {{}, a, {}, a.shape()};
}

template <class T, int N, class Space>
tiered_operand<T, N, Space, as_elements<true>> as_discarded(const tiered_array<T, N, Space>& a) {
  return {{}, a, {}, a.shape()};
}

template <class T, int N, class Space, int R, bool Discards>
tiered_operand<const T, N, Space, as_subarrays<R, false>> read_only_operand(
    const tiered_operand<T, N, Space, as_subarrays<R, Discards>>& subarrays) {
  return {{}, subarrays.elements, {subarrays.kind.along, subarrays.kind.bits}, subarrays.size};
}

template <class T, int N, class Space, int R>
auto tiered_subarrays(const char* call, const tiered_array<T, N, Space>& a, const axes<R>& along) {
  const axis_set<R> set = checked_axes(call, along, N);
  tiered_operand<T, N, Space, as_subarrays<R, false>> result{{}, a, {along, set.bits}, {}};
  for (int k = 0, kept = 0; k != N; ++k) {
    if (!set.has(k)) result.size.values[kept++] = a.shape()[k];
  }
  return result;
}

}  // namespace detail

// These are as for arrays in memory.

template <class T, int N, class Space, int R>
auto subviews(const tiered_array<T, N, Space>& a, const axes<R>& along) {
  return detail::tiered_subarrays("subviews", a, along);
}

template <class T, int N, class Space, detail::integer I>
auto lanes(const tiered_array<T, N, Space>& a, I axis) {
  return detail::tiered_subarrays("lanes", a, axes{axis});
}

template <class T, int N, class Space, int R>
detail::tiered_operand<T, N, Space, detail::as_subarrays<R, true>> discard(
    const detail::tiered_operand<T, N, Space, detail::as_subarrays<R, false>>& subarrays) {
  return {{}, subarrays.elements, {subarrays.kind.along, subarrays.kind.bits}, subarrays.size};
}

template <class T, int N, class Space, int K, class Radius,
          detail::edge_kind Edge = detail::no_edges>
auto windows(const tiered_array<T, N, Space>& a, const axes<K>& along, const Radius& radius,
             const Edge& rule = {}) {
  const auto own_rule = detail::edge_for<std::remove_const_t<T>, K>(rule);
  using kind = detail::as_windows<K, std::remove_const_t<decltype(own_rule)>>;
  const auto set = detail::checked_axes("windows", along, N);
  const auto both = detail::reach_of<K>(radius);
  shape<N> size = a.shape();
  for (int k = 0; k != K; ++k) {
    const detail::edge_rule on_axis = detail::rule_on(own_rule, k);
    detail::check_reach(a.shape(), set.axis[k], both.before[k], both.after[k], on_axis);
    if (on_axis == detail::edge_rule::none) size[set.axis[k]] -= both.before[k] + both.after[k];
  }
  const unsigned shrunk = detail::axes_shrunk_by(set, N, both.before, both.after, own_rule);
  return detail::tiered_operand<const T, N, Space, kind>{
      {}, a, {along, both, own_rule}, size, shrunk};
}

template <class T, int N, class Space, class Radius, detail::edge_kind Edge = detail::no_edges>
auto windows(const tiered_array<T, N, Space>& a, const Radius& radius, const Edge& rule = {}) {
  return strata::windows(a, detail::every_axis<N>(), radius, rule);
}

}  // namespace strata::inline STRATA_ABI
