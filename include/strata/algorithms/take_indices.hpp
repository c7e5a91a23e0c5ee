// What `take` and `taken` share: the checks of their indices, and the shape of their result.
#pragma once

#include "common.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Gives an index back if it is outside an axis of `extent`, and else 0. Index 0 is invalid only on
/// an empty axis, which `check_indices` tests for itself.
struct invalid_index {
  index_t extent;
  template <class I>
  STRATA_HD index_t operator()(const I& index) const {
    index_t i = saturated(index);
    if constexpr (sizeof(I) > sizeof(index_t)) i = static_cast<I>(i) == index ? i : max_index;
    return i >= -extent && i < extent ? 0 : i;
  }
};

/// Reduces the results of `invalid_index` to the one that the error message names.
struct greatest_nonzero {
  STRATA_HD index_t operator()(index_t a, index_t b) const {
    return a == 0 || b == 0 ? a + b : greater(a, b);
  }
};

/// The shape of the result of `take`: `extents` with one axis replaced by the axes of the indices.
template <int N, int M>
auto taken_shape(const shape<N>& extents, const shape<M>& indices, int axis) {
  shape<greater(N - 1, 0) + M> result;
  for (int k = 0; k != result.size(); ++k)
    result[k] = k < axis ? extents[k] : k < axis + M ? indices[k - axis] : extents[k - M + 1];
  return result;
}

/// Whether elements I can be indices; if not, compilation fails with the reason.
template <class I>
constexpr bool check_index_type() {
  constexpr bool is_integer = std::is_integral_v<I> && !std::is_same_v<I, bool>;
  static_assert(is_integer, "take needs integer indices: for a mask, use st::extract.");
  return is_integer;
}

inline namespace STRATA_BUILD {

/// Throws index_error unless every element of the operand `indices` is valid for an axis of a
/// shape.
template <class Executor, class Indices, int N>
void check_indices(const char* call, const Executor& on, const Indices& indices,
                   const shape<N>& extents, int axis) {
  static_assert(N > 0, "take needs an operand with at least one axis.");
  const index_t extent = extents[axis];
  index_t invalid = 0;
  checked_reduction(call, in_any_order(on), returned<index_t>{&invalid},
                    reducer_of<index_t>(invalid, greatest_nonzero{}), invalid_index{extent},
                    indices);
  if (invalid != 0 || (extent == 0 && checked_count(call, indices.extents()) > 0)) {
    fail<index_error>(call, ": index ", invalid, " is out of range for axis ", axis, " of shape ",
                      extents);
  }
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail
