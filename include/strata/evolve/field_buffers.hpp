// Lays out buffers for the fields of an `evolve`, to hold them between passes or between stages.
#pragma once

#include "../plan/gpu/kernel_params.hpp"
#include "scheme.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The elements from one row of a buffer to the next. Long rows are padded so that they all start
/// equally aligned.
inline index_t buffer_pitch(index_t length) {
  constexpr index_t multiple = 8;
  return length >= 32 * multiple ? round_up(length, multiple) : length;
}

/// The bytes of a buffer for a box of that shape, with room to align it in any way.
inline index_t buffer_bytes(const shape<3>& extents, index_t element_size) {
  return round_up(
      extents[0] * extents[1] * buffer_pitch(extents[2]) * element_size + pack_bytes * 2,
      host_alignment);
}

/// A field for the cells of a box, in a buffer at `memory` that has room for the shape `room`. Its
/// rows are aligned as those of `like` are.
inline field_memory place_field(char* memory, const shape<3>& room, const cell_box& box,
                                index_t element_size, const field_memory& like, bool is_whole) {
  const index_t pitch = buffer_pitch(room[2]);
  field_memory field{nullptr, {room[1] * pitch, pitch, 1}, is_whole};
  const auto start_in = [&](const field_memory& m) {
    return element_size * (box.offset[0] * m.stride[0] + box.offset[1] * m.stride[1] +
                           box.offset[2] * m.stride[2]);
  };
  const index_t phase =
      (reinterpret_cast<index_t>(like.data) + start_in(like)) & (2 * pack_bytes - 1);
  field.data = memory + (phase - start_in(field));
  return field;
}

/// Hands out buffers for fields, one after the other.
template <class Scheme>
class field_buffers {
 public:
  /// Each buffer has room for a box of shape `room`. Local fields get one only `with_locals`.
  field_buffers(const shape<3>& room, bool with_locals) : room_(room), with_locals_(with_locals) {}

  /// The bytes for one buffer of each field.
  index_t bytes() const {
    index_t total = 0;
    for (int k = 0; k != Scheme::operand_count; ++k) total += bytes_of(k);
    return total;
  }

  /// Points `fields` at buffers for a box, from `memory` on, as `place_field` does. The operands
  /// that get no buffer are copied from `like`.
  void place(char* memory, const cell_box& box, bool is_whole, const field_memory* like,
             field_memory* fields) const {
    for (int k = 0; k != Scheme::operand_count; memory += bytes_of(k++)) {
      fields[k] = like[k];
      if (bytes_of(k) > 0)
        fields[k] = place_field(memory, room_, box, Scheme::sizes[k], like[k], is_whole);
    }
  }

 private:
  index_t bytes_of(int k) const {
    const operand_role role = Scheme::roles[k];
    const bool has_buffer =
        role == operand_role::written || (with_locals_ && role == operand_role::local);
    return has_buffer ? buffer_bytes(room_, Scheme::sizes[k]) : 0;
  }

  shape<3> room_;
  bool with_locals_;
};

}  // namespace strata::inline STRATA_ABI::detail
