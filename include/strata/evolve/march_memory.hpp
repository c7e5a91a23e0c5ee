// How a thread of the march kernel loads and stores its packs. plan/evolve/march.hpp explains that
// kernel.
#pragma once

#include "../gpu/intrinsics.hpp"
#include "../gpu/pack_position.hpp"
#include "../plan/evolve/march.hpp"
#include "scheme.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Whether one instruction can load or store P elements of type T, if they are aligned.
template <class T, int P>
inline constexpr bool fills_a_vector = P > 1 && is_power_of_two(sizeof(T));

/// Copies a pack from or to aligned memory.
template <class T, int P>
STRATA_DEVICE void load_pack(cell<T> (&to)[P], const T* from) {
  if constexpr (fills_a_vector<T, P>) {
    const auto loaded = *reinterpret_cast<const gpu_vector<sizeof to>*>(from);
    memcpy_fixed<sizeof to>(&to, &loaded);
  } else {
    STRATA_UNROLL
    for (int j = 0; j < P; ++j) to[j].value = from[j];
  }
}
template <class T, int P>
STRATA_DEVICE void store_pack(T* to, const cell<T> (&from)[P]) {
  if constexpr (fills_a_vector<T, P>) {
    gpu_vector<sizeof from> packed;
    memcpy_fixed<sizeof from>(&packed, &from);
    *reinterpret_cast<gpu_vector<sizeof from>*>(to) = packed;
  } else {
    STRATA_UNROLL
    for (int j = 0; j < P; ++j) to[j] = from[j].value;
  }
}

/// Where a thread's cells lie within a plane: P neighbours from column `x` on, in each of the Rows
/// rows from `y` on. A set of those cells is a mask with bit `row * P + j` for each.
template <class Scheme, int P, int Rows>
struct march_place {
  static constexpr unsigned whole_pack = (1U << P) - 1;

  /// The cells within these rows and columns.
  STRATA_DEVICE unsigned cells_within(int low_y, int high_y, int low_x, int high_x) const {
    const unsigned columns = mask_of<P>(x - low_x, high_x - low_x);
    if constexpr (Scheme::rank < 3) return columns;
    unsigned cells = 0;
    STRATA_UNROLL
    for (int row = 0; row < Rows; ++row)
      cells |= y + row >= low_y && y + row < high_y ? columns << row * P : 0;
    return cells;
  }
  STRATA_DEVICE unsigned cells_within(const small_box& box) const {
    return cells_within(box.offset[1], end_on(box, 1), box.offset[2], end_on(box, 2));
  }

  /// An index that lies at most one period beyond the ends of an axis, wrapped around if `wraps`.
  STRATA_DEVICE static int wrapped(const evolve_domain& domain, int axis, int index,
                                   bool wraps = true) {
    if constexpr (!Scheme::maps_indices) return index;
    const auto extent = static_cast<int>(domain.extent[axis]);
    const int period = wraps ? extent : 0;
    return index + (index < 0 ? period : index >= extent ? -period : 0);
  }

  /// Loads the `wanted` cells of plane `z`.
  template <class T>
  STRATA_DEVICE void load(const evolve_domain& domain, const field_memory& memory, int z,
                          unsigned wanted, cell<T> (&to)[Rows][P]) const {
    const int column = wrapped(domain, 2, x, memory.is_whole);
    // Element `wraps_at` of the pack is the first after the row has wrapped around.
    const int extent = static_cast<int>(domain.extent[2]);
    const bool may_wrap = Scheme::maps_indices && memory.is_whole;
    const int wraps_at = may_wrap ? extent - column : P;
    STRATA_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const T* from =
          row_start<T>(domain, memory, z, row, memory.is_whole) + column * memory.stride[2];
      const unsigned own = wanted >> row * P & whole_pack;
      if (is_vector(from, memory.stride[2] == 1 && wraps_at >= P, own)) {
        load_pack(to[row], from);
      } else if (own != 0) {
        STRATA_UNROLL
        for (int j = 0; j < P; ++j, from += memory.stride[2]) {
          if (j > 0 && j == wraps_at) from -= extent * memory.stride[2];
          if ((own >> j & 1U) != 0) to[row][j].value = *from;
        }
      }
    }
  }

  /// Stores the `wanted` cells of plane `z`. A whole array is only written within its ends.
  template <class T>
  STRATA_DEVICE void store(const evolve_domain& domain, const field_memory& memory, int z,
                           unsigned wanted, const cell<T> (&from)[Rows][P]) const {
    STRATA_UNROLL
    for (int row = 0; row < Rows; ++row) {
      T* to = row_start<T>(domain, memory, z, row, false) + x * memory.stride[2];
      const unsigned own = wanted >> row * P & whole_pack;
      if (is_vector(to, memory.stride[2] == 1, own)) {
        store_pack(to, from[row]);
      } else if (own != 0) {
        STRATA_UNROLL
        for (int j = 0; j < P; ++j, to += memory.stride[2]) {
          if ((own >> j & 1U) != 0) *to = from[row][j].value;
        }
      }
    }
  }

  int y, x;

 private:
  template <class T>
  STRATA_DEVICE T* row_start(const evolve_domain& domain, const field_memory& memory, int z,
                             [[maybe_unused]] int row, bool wraps) const {
    const int plane = wrapped(domain, Scheme::first_axis, z, wraps);
    if constexpr (Scheme::rank < 3) return memory.at<T>(0, plane, 0);
    return memory.at<T>(plane, wrapped(domain, 1, y + row, wraps), 0);
  }

  template <class T>
  STRATA_DEVICE static bool is_vector(const T* first, bool is_dense, unsigned wanted) {
    return fills_a_vector<T, P> && is_dense && wanted == whole_pack &&
           low_bits(reinterpret_cast<const char*>(first)) % (P * sizeof(T)) == 0;
  }
};

}  // namespace strata::inline STRATA_ABI::detail
