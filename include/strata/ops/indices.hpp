// The operands that give a function its position: indices and box.
#pragma once

#include "operand.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

template <int N>
position<N> bind_position(track* tracks, const coords<N>& first) {
  for (int k = 0; k != N; ++k) {
    tracks[k] = {nullptr, first[k], {}, 0, access::count, false, 0};
    tracks[k].stride[N - 1 - k] = 1;
  }
  return {};
}

struct indices_operand : operand_base {
  template <int N>
  using parameter = const coords<N>;

  template <int N, bool>
  position<N> bind(track* tracks) const {
    return bind_position<N>(tracks, {});
  }
};

template <int N>
struct box_operand : operand_base {
  static constexpr int rank = N;
  template <int>
  using parameter = const coords<N>;
  static constexpr bool fixed = true;

  shape<N> extents() const { return size; }

  template <int, bool>
  position<N> bind(track* tracks) const {
    return bind_position<N>(tracks, first);
  }

  coords<N> first;
  shape<N> size;
};

}  // namespace detail

/// An operand whose parameter is the `coords` in the loop's shape, counted from zero.
inline constexpr detail::indices_operand indices{};

/// An operand whose parameter is each `coords` inside `extents`. Throws shape_error for a bad
/// shape.
template <int N>
detail::box_operand<N> box(const shape<N>& extents) {
  detail::checked_count("box", extents);
  return {{}, {}, extents};
}

/// Likewise from `first` up to but not including `last`; empty if `last` is not above `first`.
template <int N>
detail::box_operand<N> box(const coords<N>& first, const coords<N>& last) {
  shape<N> extents;
  for (int k = 0; k != N; ++k) {
    if (first[k] < 0 && last[k] > detail::max_index + first[k]) {
      detail::fail<shape_error>("box: from ", first, " to ", last,
                                " is more than 64 bits can count");
    }
    extents[k] = last[k] > first[k] ? last[k] - first[k] : 0;
  }
  return {{}, first, box(extents).size};
}

}  // namespace strata::inline STRATA_ABI
