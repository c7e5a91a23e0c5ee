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

}  // namespace strata::inline STRATA_ABI::detail
