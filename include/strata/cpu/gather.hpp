// Copies a panel of a strided or transposed operand into dense rows, which the vectorised loop can
// read. It is compiled once for each element size, not for each function.
#pragma once

#include <utility>

#include "call_arguments.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Copies `rows` rows of `length` elements from `from` to dense rows at `to`, `pitch` bytes apart.
using gather_function = void (*)(char* to, index_t pitch, const cursor& from, index_t length,
                                 index_t rows);

/// The gather_function for elements of Size bytes, in the form that `multiversioned` takes.
template <int Size>
struct gatherer {
  template <isa Set>
  STRATA_INLINE static void run(char* to, index_t pitch, const cursor& from, index_t length,
                                index_t rows) {
    const char* source = from.data + from.at;
    const index_t step = from.step;
    const index_t row_step = from.row_step;
    index_t row = 0;
    if (row_step == Size && rows >= side) {
      row = rows;
      transpose(to, pitch, source, step, length, rows);
    } else if (row_step == -Size && rows >= side) {
      row = rows;
      transpose(to + (rows - 1) * pitch, -pitch, source - (rows - 1) * Size, step, length, rows);
    }
    for (; row < rows; ++row) {
      char* const out = to + row * pitch;
      const char* const in = source + row * row_step;
      // With a constant step the compiler can use shuffles. These are the common ones: a broadcast,
      // a reversal, and 2 to 4 channels.
      switch (has_shuffles<Set> ? step / Size : 1) {
        case 0:
          gather(out, in, 0, length);
          break;
        case -1:
          gather(out, in, -Size, length);
          break;
        case 2:
          gather(out, in, 2 * Size, length);
          break;
        case 3:
          gather(out, in, 3 * Size, length);
          break;
        case 4:
          gather(out, in, 4 * Size, length);
          break;
        default:
          gather(out, in, step, length);
      }
    }
  }

 private:
  static constexpr int side = 16 / Size;  // of the square that is transposed in registers
  using vector = typename vector_of<unsigned_t<Size>, 16>::type;

  STRATA_INLINE static void gather(char* __restrict to, const char* __restrict from, index_t step,
                                   index_t length) {
    for (index_t i = 0; i < length; ++i) memcpy_fixed<Size>(to + i * Size, from + i * step);
  }

  /// Alternates the elements of the lower halves of a and b, or with H = side / 2 of the upper.
  template <int H>
  STRATA_INLINE static vector interleave(vector a, vector b) {
    // Spelled out, because nvcc garbles a pack expansion here.
#define STRATA_PAIR(k) H + (k), side + H + (k)
    if constexpr (side == 2) {
      return __builtin_shufflevector(a, b, STRATA_PAIR(0));
    } else if constexpr (side == 4) {
      return __builtin_shufflevector(a, b, STRATA_PAIR(0), STRATA_PAIR(1));
    } else if constexpr (side == 8) {
      return __builtin_shufflevector(a, b, STRATA_PAIR(0), STRATA_PAIR(1), STRATA_PAIR(2),
                                     STRATA_PAIR(3));
    } else {
      return __builtin_shufflevector(a, b, STRATA_PAIR(0), STRATA_PAIR(1), STRATA_PAIR(2),
                                     STRATA_PAIR(3), STRATA_PAIR(4), STRATA_PAIR(5), STRATA_PAIR(6),
                                     STRATA_PAIR(7));
    }
#undef STRATA_PAIR
  }

  /// Transposes the square in `v`. Each round of interleaving moves one bit of the row index into
  /// the column index.
  template <int Span, int... K>
  STRATA_INLINE static void shuffle(vector* v, std::integer_sequence<int, K...> all) {
    const vector next[] = {interleave<K % 2 * side / 2>(v[K / 2], v[K / 2 + side / 2])...};
    ((v[K] = next[K]), ...);
    if constexpr (2 * Span < side) shuffle<2 * Span>(v, all);
  }

  template <int... K>
  STRATA_INLINE static void transpose_square(char* to, index_t pitch, const char* from,
                                             index_t step, std::integer_sequence<int, K...> all) {
    vector v[side];
    (memcpy_fixed<16>(v + K, from + K * step), ...);
    shuffle<1>(v, all);
    (memcpy_fixed<16>(to + K * pitch, v + K), ...);
  }

  // Gathers a source that is contiguous across the rows, square by square. It is not inlined, so
  // that all instruction sets share one copy.
  __attribute__((noinline)) static void transpose(char* to, index_t pitch, const char* from,
                                                  index_t step, index_t length, index_t rows) {
    index_t i = 0;
    for (; i + side <= length; i += side) {
      for (index_t next = 0; next < rows; next += side) {
        const index_t row = lesser(next, rows - side);  // the last square may repeat some rows
        transpose_square(to + row * pitch + i * Size, pitch, from + i * step + row * Size, step,
                         std::make_integer_sequence<int, side>());
      }
    }
    for (; i < length; ++i) {
      for (index_t row = 0; row < rows; ++row) {
        memcpy_fixed<Size>(to + row * pitch + i * Size, from + i * step + row * Size);
      }
    }
  }
};

/// The size of a slot's elements, or 0 if the slot has none that could be gathered.
template <class Slot>
constexpr int gathered_size() {
  if constexpr (Slot::kind == role::subarray) {
    return Slot::use == access::scratch ? 0 : sizeof(typename Slot::type);
  } else {
    return Slot::size;
  }
}

/// The gather_function for a slot, or null unless its elements have 1, 2, 4 or 8 bytes.
template <class Slot>
gather_function gather_for(isa set) {
  constexpr int size = gathered_size<Slot>();
  if constexpr (size > 0 && size <= 8 && is_power_of_two(size)) {
    using versions =
        multiversioned<gatherer<size>, char*, index_t, const cursor&, index_t, index_t>;
    return versions::compiled_up_to_avx2(set);  // wider shuffles gained nothing
  }
  return nullptr;
}

}  // namespace strata::inline STRATA_ABI::detail
