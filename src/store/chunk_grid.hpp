// Index arithmetic for an array that is cut into chunks of one shape: numbering the chunks, and
// walking over a box of elements in one of them.
#pragma once

#include <strata/tiered/backend_api.hpp>

namespace strata::inline STRATA_ABI::detail {

inline index_t product(const index_list& extents, int rank) {
  index_t count = 1;
  for (int k = 0; k < rank; ++k) count *= extents[k];
  return count;
}

/// The strides of elements in C order.
inline index_list dense_strides(const index_list& extents, int rank) {
  index_list strides{};
  for (index_t k = rank - 1, step = 1; k >= 0; step *= extents[k--]) strides[k] = step;
  return strides;
}

inline index_t offset_of(const index_list& index, const index_list& strides) {
  index_t sum = 0;
  for (int k = 0; k != max_rank; ++k) sum += index[k] * strides[k];
  return sum;
}

/// `whole / piece`, rounded up. Unlike `divide_up`, it cannot overflow.
inline index_t pieces_of(index_t whole, index_t piece) {
  return whole == 0 ? 0 : (whole - 1) / piece + 1;
}

/// A box of an array's elements that lies within one chunk: the unit that a store reads or writes.
/// `offset` counts from the start of the array, and `shape` never reaches beyond the array's end.
struct chunk_box : dynamic_box {
  index_t chunk;  ///< The number of the chunk.
  /// The extents of the buffer that holds the box, in C order. The box starts at the buffer's first
  /// element. For a whole chunk these are the chunk's extents, which exceed `shape` at the array's
  /// far edges. For a partial chunk they equal `shape`.
  index_list room;
};

/// The shape of an array, and of its chunks.
struct chunk_grid {
  int rank = 0;
  int size = 0;  // of an element, in bytes
  index_list extent{}, chunk{};

  index_t chunk_bytes() const { return bytes_in(chunk); }
  index_t bytes_in(const index_list& extents) const { return product(extents, rank) * size; }

  index_t chunk_count() const {
    index_t count = 1;
    for (int k = 0; k < rank; ++k) count *= pieces_of(extent[k], chunk[k]);
    return count;
  }

  /// The number of the chunk that holds an element. Chunks are numbered in C order.
  index_t chunk_at(const index_list& index) const {
    index_t number = 0;
    for (int k = 0; k < rank; ++k)
      number = number * pieces_of(extent[k], chunk[k]) + index[k] / chunk[k];
    return number;
  }

  /// The box of all the array's elements in a chunk.
  chunk_box whole(index_t number) const {
    chunk_box box{{}, number, chunk};
    for (int k = rank - 1; k >= 0; --k) {
      const index_t pieces = greater<index_t>(pieces_of(extent[k], chunk[k]), 1);
      box.offset[k] = number % pieces * chunk[k];
      number /= pieces;
      box.shape[k] = lesser(chunk[k], extent[k] - box.offset[k]);
    }
    return box;
  }

  /// How many elements come before `index` in the buffer of its chunk.
  index_t offset_in_chunk(index_list index) const {
    for (int k = 0; k < rank; ++k) index[k] %= chunk[k];
    return offset_of(index, dense_strides(chunk, rank));
  }
};

/// Walks over a box of extents `count` that lies at the start of two buffers, whose extents are `a`
/// and `b`. Calls `visit(offset_a, offset_b, length)`, in elements, for each run of the box that is
/// contiguous in both buffers.
template <class Visit>
void for_each_run(int rank, const index_list& count, const index_list& a, const index_list& b,
                  const Visit& visit) {
  int outer = rank;
  index_t length = 1;
  for (bool joins = true; joins && outer > 0;) {
    length *= count[--outer];
    joins = count[outer] == a[outer] && count[outer] == b[outer];
  }
  const index_list strides_a = dense_strides(a, rank);
  const index_list strides_b = dense_strides(b, rank);
  for (index_list at{};;) {
    visit(offset_of(at, strides_a), offset_of(at, strides_b), length);
    int k = outer - 1;
    while (k >= 0 && ++at[k] == count[k]) at[k--] = 0;
    if (k < 0) return;
  }
}

/// Fills `to` with `count` copies of an element of `size` bytes.
inline void repeat_element(char* to, const char* element, int size, index_t count) {
  if (count > 0) std::memcpy(to, element, size);
  for (index_t done = 1; done < count; done *= 2)
    std::memcpy(to + done * size, to, lesser(done, count - done) * size);
}

/// Copies a box of extents `count` from the start of one buffer to the start of another. The
/// buffers have the extents `to_room` and `from_room`.
inline void copy_box(int rank, int size, const index_list& count, char* to,
                     const index_list& to_room, const char* from, const index_list& from_room) {
  for_each_run(rank, count, to_room, from_room, [&](index_t here, index_t there, index_t length) {
    std::memcpy(to + here * size, from + there * size, length * size);
  });
}

/// Sets the elements of a box's buffer that lie outside the box.
inline void fill_around(const chunk_grid& g, const chunk_box& box, char* buffer,
                        const char* element) {
  index_t end = 0;
  const auto fill_to = [&](index_t start, index_t, index_t length) {
    repeat_element(buffer + end * g.size, element, g.size, start - end);
    end = start + length;
  };
  if (g.bytes_in(box.shape) > 0) for_each_run(g.rank, box.shape, box.room, box.room, fill_to);
  fill_to(product(box.room, g.rank), 0, 0);
}

}  // namespace strata::inline STRATA_ABI::detail
