// The operands that tell a function where in the loop it is: `indices` and `box`, and for Strata's
// own loops a flat offset.
#pragma once

#include "../core/index_box.hpp"
#include "operand.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// Sets one counting track for each axis, and starts track k at `first[k]`.
template <int N>
position<N> bind_position(track* tracks, const coords<N>& first) {
  for (int k = 0; k != N; ++k) {
    tracks[k] = count_from(first[k]);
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

/// A Fixed box must have the loop's shape. A box within an expression is not Fixed, so that it
/// broadcasts when the expression does.
template <int N, bool Fixed = true>
struct box_operand : operand_base {
  static constexpr int rank = N;
  template <int>
  using parameter = const coords<N>;
  static constexpr const char* fixed = Fixed ? " is a box" : nullptr;

  shape<N> extents() const { return box.shape; }

  template <int, bool>
  position<N> bind(track* tracks) const {
    bind_position<N>(tracks, box.offset);
    for (int k = 0; k != N; ++k) tracks[k].stride[N - 1 - k] = !Fixed && box.shape[k] == 1 ? 0 : 1;
    return {};
  }

  index_box<N> box;
};

/// Gives the function the offset, in elements, that each index has in a layout.
template <int N>
struct offsets_operand : operand_base {
  static constexpr int rank = N;
  template <int>
  using parameter = const index_t;

  shape<N> extents() const { return of.extents; }

  template <int, bool>
  counter bind(track* tracks) const {
    *tracks = count_from(0);
    for (int k = 0; k != N; ++k) tracks->stride[N - 1 - k] = of.extents[k] == 1 ? 0 : of.strides[k];
    return {};
  }

  layout<N> of;
};

}  // namespace detail

/// An operand whose parameter is the `coords` in the loop's shape, counted from zero.
inline constexpr detail::indices_operand indices{};

/// An operand whose parameter is each `coords` inside `extents`. Throws shape_error for a bad
/// shape.
template <int N>
detail::box_operand<N> box(const shape<N>& extents) {
  detail::checked_count("box", extents);
  return {{}, {{}, extents}};
}

/// An operand whose parameter is each `coords` from `first` up to but not including `last`. It is
/// empty unless `last` is above `first` on every axis. Throws shape_error if it is too large.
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
  detail::checked_count("box", extents);
  return {{}, {first, extents}};
}

}  // namespace strata::inline STRATA_ABI
