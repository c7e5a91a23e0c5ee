// Copies a panel of a strided or transposed operand into dense rows, which the vectorised loop can
// read. It is compiled once for each element size, not for each function.
#pragma once

#include <utility>

#include "call_arguments.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Copies `rows` rows of `length` elements from `from` to dense rows at `to`, `pitch` bytes apart.
/// A reversed row is copied from its first element on, or with `from_last` in the order of its
/// addresses. The caller knows which order continues a stream that the prefetcher follows.
using gather_function = void (*)(char* to, index_t pitch, const cursor& from, index_t length,
                                 index_t rows, bool from_last);

/// The gather_function for elements of Size bytes, in the form that `multiversioned` takes.
template <int Size>
struct gatherer {
  template <isa Set>
  STRATA_INLINE static void run(char* to, index_t pitch, const cursor& from, index_t length,
                                index_t rows, bool from_last) {
    const char* source = from.data + from.at;
    const index_t step = from.step;
    const index_t row_step = from.row_step;
    index_t row = 0;
    const bool has_squares = rows >= side && length >= side && (step != 0 || !has_shuffles<Set>);
    if (row_step == Size && has_squares) {
      row = rows;
      transpose(to, pitch, source, step, length, rows);
    } else if (row_step == -Size && has_squares) {
      row = rows;
      transpose(to + (rows - 1) * pitch, -pitch, source - (rows - 1) * Size, step, length, rows);
    }
    for (; row < rows; ++row) {
      char* const out = to + row * pitch;
      const char* const in = source + row * row_step;
      if constexpr (has_shuffles<Set>) {
        constexpr int bytes = Set == isa::baseline ? 16 : 32;
        if (step == -Size && length * Size >= bytes) {
          reverse<bytes>(out, in + Size, length * Size, from_last);
          continue;
        }
      }
      // With a constant step the compiler can use shuffles. These are the common ones: a broadcast,
      // and 2 to 4 channels.
      switch (has_shuffles<Set> ? step / Size : 1) {
        case 0:
          gather(out, in, 0, length);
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
  // Measured on Zen 5 against the transposes and lanes of strata-bench.
  static constexpr index_t distant = 4096;            // bytes; runs further apart are prefetched
  static constexpr index_t ahead = greater(side, 8);  // runs
  using vector = typename vector_of<unsigned_t<Size>, 16>::type;

  STRATA_INLINE static void gather(char* __restrict to, const char* __restrict from, index_t step,
                                   index_t length) {
    for (index_t i = 0; i < length; ++i) memcpy_fixed<Size>(to + i * Size, from + i * step);
  }

  /// Copies the vector that ends at `end`, with its elements in reverse order.
  template <int Bytes>
  STRATA_INLINE static void reverse_vector(char* to, const char* end) {
    typename vector_of<unsigned char, Bytes>::type v;
    memcpy_fixed<Bytes>(&v, end - Bytes);
#define STRATA_BYTE(k) (Bytes - 1 - (k)) ^ (Size - 1)
#define STRATA_FOUR(k) \
  STRATA_BYTE(k), STRATA_BYTE((k) + 1), STRATA_BYTE((k) + 2), STRATA_BYTE((k) + 3)
#define STRATA_SIXTEEN(k) \
  STRATA_FOUR(k), STRATA_FOUR((k) + 4), STRATA_FOUR((k) + 8), STRATA_FOUR((k) + 12)
    if constexpr (Bytes == 16) {
      v = __builtin_shufflevector(v, v, STRATA_SIXTEEN(0));
    } else {
      v = __builtin_shufflevector(v, v, STRATA_SIXTEEN(0), STRATA_SIXTEEN(16));
    }
#undef STRATA_SIXTEEN
#undef STRATA_FOUR
#undef STRATA_BYTE
    memcpy_fixed<Bytes>(to, &v);
  }

  /// Reverses the elements in the `bytes` before `end`, which fill at least one vector. The last
  /// vector may repeat some of them.
  template <int Bytes>
  STRATA_INLINE static void reverse(char* to, const char* end, index_t bytes, bool from_last) {
    const index_t last = bytes - Bytes;
    if (from_last) {
      for (index_t i = last; i > 0; i -= Bytes) reverse_vector<Bytes>(to + i, end - i);
      reverse_vector<Bytes>(to, end);
    } else {
      for (index_t i = 0; i < last; i += Bytes) reverse_vector<Bytes>(to + i, end - i);
      reverse_vector<Bytes>(to + last, end - last);
    }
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

  // Gathers a source that is contiguous across the rows, square by square. The last squares on
  // both axes may repeat some elements. It is not inlined, so that all instruction sets share one
  // copy.
  __attribute__((noinline)) static void transpose(char* to, index_t pitch, const char* from,
                                                  index_t step, index_t length, index_t rows) {
    // One side is a buffer in the cache. The other is in memory, as *runs* of contiguous elements.
    // A strip of squares finishes a few runs before the next strip starts.
    const bool writes_runs = magnitude(pitch) > greater(magnitude(step), distant);
    const index_t runs = writes_runs ? rows : length;
    const index_t run_length = writes_runs ? length : rows;
    const index_t run_step = writes_runs ? pitch : step;
    const index_t to_step = writes_runs ? Size : pitch;
    const index_t from_step = writes_runs ? step : Size;
    for (index_t next_run = 0; next_run < runs; next_run += side) {
      const index_t run = lesser(next_run, runs - side);
      char* const out = to + run * (writes_runs ? pitch : Size);
      const char* const in = from + run * (writes_runs ? Size : step);
      // The processor's own prefetcher finds a short run only when most of it has been read.
      const bool prefetches = magnitude(run_step) > distant && run + ahead + side <= runs;
      for (index_t next = 0; next < run_length; next += side) {
        const index_t i = lesser(next, run_length - side);
        if (prefetches && next % (cache_line / Size) == 0) {
          const char* const line = (writes_runs ? out : in) + ahead * run_step + next * Size;
          for (int k = 0; k != side; ++k) __builtin_prefetch(line + k * run_step);
        }
        transpose_square(out + i * to_step, pitch, in + i * from_step, step,
                         std::make_integer_sequence<int, side>());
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
        multiversioned<gatherer<size>, char*, index_t, const cursor&, index_t, index_t, bool>;
    return versions::compiled_up_to_avx2(set);  // wider shuffles gained nothing
  }
  return nullptr;
}

}  // namespace strata::inline STRATA_ABI::detail
