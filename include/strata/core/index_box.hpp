// The one type for a box of indices, such as a rank's subdomain, a tile of a loop or a box within a
// chunk.
#pragma once

#include "shape.hpp"

namespace strata::inline STRATA_ABI::detail {

// Users hold boxes as mpi::part. This namespace keeps the rest of detail out of their
// argument-dependent lookup.
namespace isolated {

/// On each axis k, the `shape[k]` indices from `offset[k]` on.
template <class Offset, class Shape>
struct basic_box {
  Offset offset;
  Shape shape;
};

}  // namespace isolated

using isolated::basic_box;

/// A box whose rank is known at compile time. For a run-time rank, see `dynamic_box`.
template <int N>
using index_box = basic_box<coords<N>, shape<N>>;

/// The index after a box's last, on an axis.
template <class Offset, class Shape>
STRATA_HD constexpr auto end_on(const basic_box<Offset, Shape>& box, int axis) {
  return box.offset[axis] + box.shape[axis];
}

/// Gives a box the indices from `low` up to `high` on an axis, which may be none.
template <class Offset, class Shape, class Low, class High>
STRATA_HD constexpr void set_on(basic_box<Offset, Shape>& box, int axis, Low low, High high) {
  using index = decltype(end_on(box, axis));
  box.offset[axis] = static_cast<index>(low);
  box.shape[axis] = static_cast<index>(high > low ? high - low : 0);
}

template <class Offset, class Shape>
STRATA_HD constexpr basic_box<Offset, Shape> intersection(basic_box<Offset, Shape> a,
                                                          const basic_box<Offset, Shape>& b) {
  int k = 0;
  for (const auto low : b.offset) {
    set_on(a, k, greater(a.offset[k], low), lesser(end_on(a, k), end_on(b, k)));
    ++k;
  }
  return a;
}

template <int N>
STRATA_HD constexpr index_t cells_in(const shape<N>& extents) {
  index_t cells = 1;
  for (const index_t extent : extents) cells *= extent;
  return cells;
}

}  // namespace strata::inline STRATA_ABI::detail
