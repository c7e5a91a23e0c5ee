// The shape of a loop, from the shapes of its operands.
#pragma once

#include "loop.hpp"

namespace strata::inline STRATA_ABI::detail {

struct operand_shape {
  tuple_text extents;
  const char* fixed_because;  // null if the operand may be broadcast
};

/// Sets the extents of `l`, whose rank is the highest of the operands', and returns its size.
/// Throws shape_error if the shapes do not fit together.
inline index_t broadcast_shapes(const char* call, loop& l, const operand_shape* operands,
                                int count) {
  index_t extents[max_rank];
  for (index_t& extent : extents) extent = 1;
  const tuple_text whole{extents, l.rank};
  const operand_shape* fixed = nullptr;
  for (int i = count - 1; i >= 0; --i) {
    if (operands[i].fixed_because != nullptr) fixed = operands + i;
  }
  for (int k = 0; fixed != nullptr && k < l.rank; ++k) extents[k] = fixed->extents.values[k];

  for (int i = 0; i < count; ++i) {
    const auto& [own, fixed_because] = operands[i];
    index_t* const shared = extents + (l.rank - own.count);
    for (int k = 0; k < own.count; ++k) {
      if (own.values[k] == shared[k]) continue;
      if (fixed_because != nullptr) {
        fail<shape_error>(call, ": operand ", i + 1, fixed_because, " and has shape ", own,
                          ", but the loop has shape ", whole);
      }
      if (own.values[k] != 1 && (shared[k] != 1 || fixed != nullptr)) {
        fail<shape_error>(call, ": operand ", i + 1, " has shape ", own,
                          ", which does not broadcast to ", whole);
      }
    }
    for (int k = 0; k < own.count; ++k) {
      if (shared[k] == 1) shared[k] = own.values[k];
    }
  }
  for (int d = 0; d < l.rank; ++d) l.extent[d] = extents[l.rank - 1 - d];
  return checked_count(call, whole);
}

}  // namespace strata::inline STRATA_ABI::detail
