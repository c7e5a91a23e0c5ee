// Works out the shape of a loop from the shapes of its operands, by NumPy's broadcasting rules.
#pragma once

#include "loop.hpp"

namespace strata::inline STRATA_ABI::detail {

struct operand_shape {
  tuple_text extents;
  /// Null if the operand may be broadcast. Otherwise the reason why not, such as " is written".
  const char* fixed_because;
  /// Bit d is set if a window's radius shrank axis d, counted from the last axis.
  unsigned shrunk_axes = 0;
};

/// Throws shape_error if an axis that a radius shrank would be broadcast. An extent of 1 that is
/// left over from a radius is a mistake in the shapes, not a row to repeat.
STRATA_RARE void check_shrunk_axes(const char* call, int number, const operand_shape& operand,
                                   tuple_text whole) {
  const tuple_text& own = operand.extents;
  for (int d = 0; d < own.count; ++d) {
    const int axis = own.count - 1 - d;
    if ((operand.shrunk_axes >> d & 1U) != 0 &&
        own.values[axis] != whole.values[whole.count - 1 - d]) {
      fail<shape_error>(call, ": operand ", number, " has shape ", own,
                        ", which does not broadcast to ", whole,
                        " because the radius of a window shrank its axis ", axis);
    }
  }
}

/// Sets the extents of `l` and returns its size. Its rank must already be the highest of the
/// operands'. Throws shape_error if the shapes do not fit together.
inline index_t broadcast_shapes(const char* call, loop& l, const operand_shape* operands,
                                int count) {
  index_t extents[max_rank];
  for (index_t& extent : extents) extent = 1;
  const tuple_text whole{extents, l.rank};
  // The first operand that cannot be broadcast, if there is one, dictates the shape.
  const operand_shape* fixed = nullptr;
  for (int i = count - 1; i >= 0; --i) {
    if (operands[i].fixed_because != nullptr) fixed = operands + i;
  }
  for (int k = 0; fixed != nullptr && k < l.rank; ++k) extents[k] = fixed->extents.values[k];

  for (int i = 0; i < count; ++i) {
    const tuple_text& own = operands[i].extents;
    const char* const fixed_because = operands[i].fixed_because;
    index_t* const shared = extents + (l.rank - own.count);
    for (int k = 0; k < own.count; ++k) {
      if (own.values[k] == shared[k]) continue;
      if (fixed_because != nullptr) {
        fail<shape_error>(call, ": operand ", i + 1, fixed_because, " and has shape ", own,
                          ", but the loop has shape ", whole);
      }
      if (own.values[k] != 1 && (shared[k] != 1 || fixed != nullptr)) {
        fail<shape_error>(call, ": operand ", i + 1, " has shape ", own,
                          ", which does not broadcast to ", whole,
                          (operands[i].shrunk_axes >> (own.count - 1 - k) & 1U) != 0
                              ? " because its window has no edge rule"
                              : "");
      }
    }
    for (int k = 0; k < own.count; ++k) {
      if (shared[k] == 1) shared[k] = own.values[k];
    }
  }
  for (int i = 0; i < count; ++i) {
    if (operands[i].shrunk_axes != 0) check_shrunk_axes(call, i + 1, operands[i], whole);
  }
  for (int d = 0; d < l.rank; ++d) l.extent[d] = extents[l.rank - 1 - d];
  return checked_count(call, whole);
}

}  // namespace strata::inline STRATA_ABI::detail
