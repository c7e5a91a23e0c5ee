// Maps a tile of a loop to the chunks of one tiered operand. The operand's *region* is all that it
// needs for the tile, with whole lanes and the margins of windows. The borders of chunks cut the
// region into *pieces*.
#pragma once

#include "../cache/decoded_spill.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A piece along one axis: `count` elements from `at` in the region. They lie in one chunk, `step`
/// apart from the array's `index` on, unless they are a window's constant.
struct axis_run {
  index_t at, count, index, step;
  bool is_constant;
};

/// A box of the region that lies in one chunk. `index` is its first element's index in the array.
struct piece : dynamic_box {
  index_list step, index;
  int constant;  // which of the window's constants fills it instead, or -1
};

/// `axis` is always an axis of the loop, and `k` one of the operand.
class mapped_operand {
 public:
  mapped_operand(const array_use& given, int loop_rank);

  /// Throws shape_error if the operand spans more chunks than a schedule may list.
  void check_chunk_counts(const char* call) const;
  /// Throws memory_error if one window with its margins is larger than any memory.
  void check_margins(const char* call) const;

  bool is_result() const { return use.operand == 0; }
  bool is_written() const { return mode != access::read; }

  /// Whether the operand's elements change along a loop's axis, and which of its own axes that is.
  bool moves_on(int axis) const { return own_axis_[axis] >= 0; }
  int own_axis(int axis) const { return own_axis_[axis]; }
  /// The number of chunks that the operand spans along an axis, or one fewer.
  index_t chunks_along(int k) const;
  /// The number of the loop's indices that one chunk covers, or 0 if the operand does not move.
  index_t period(int axis) const;
  /// The number of the loop's indices from `from` to the next border of a chunk.
  index_t to_border(int axis, index_t from) const;
  /// The number of elements, `step` apart from the array's `index` on, that lie in the same chunk.
  index_t within_chunk(int k, index_t index, index_t step) const;

  /// The extents of the region for a tile of those extents.
  index_list region(const index_list& tile_extent) const;
  /// The period of the edge rule if a margin is longer than the axis, and otherwise 0. Pieces then
  /// cover only the region's first period along that axis, since the rest repeats it.
  index_t repeat_length(int k) const;
  std::vector<axis_run> runs(int k, const loop_tile& t) const;
  void for_each_piece(const loop_tile& t, const std::function<void(const piece&)>& visit) const;

  /// A tile's region in the gather buffer at `data`, dense in the array's order of axes.
  untyped_view gather_view(const loop_tile& t, char* data) const;
  /// Completes a gathered region, along the axes that have a `repeat_length`.
  void repeat_periods(const char* call, const untyped_view& gathered) const;
  /// A piece, in dense memory of extents `room` whose first element is the array's `first`.
  untyped_view view_of_piece(const piece& p, char* data, const index_list& first,
                             const index_list& room) const;
  /// The smallest box of the array that contains a piece.
  chunk_box bounding_box(const piece& p) const;
  /// Whether the operand has every element of a chunk.
  bool covers(const chunk_box& whole) const;

  const array_use& use;
  const selection& of;
  chunked_array& array;
  access mode;
  int rechunkings = 0;              // how often its elements have been rechunked
  bool is_preferred_guide = false;  // tiles follow its chunks even if another is written
  bool is_gathered = false;         // into a buffer, since some tile crosses its chunks
  bool allows_partial = false;      // small pieces may move without their chunks
  index_list pieces{};              // the most pieces of a cell, along each of the operand's axes
  std::unique_ptr<decoded_spill> decoded;  // if its chunks would be decoded many times

 private:
  index_t margins(int k) const { return use.before[k] + use.after[k]; }
  bool has_edges(int k) const { return use.edges[k] != edge_rule::none; }

  std::array<int, max_rank> loop_axis_, own_axis_;  // -1 where it does not move
};

/// Copies elements of `size` bytes between two views with the same extents.
void copy_untyped(const char* call, loop_copier copier, int rank, int size, const untyped_view& to,
                  const untyped_view& from);

/// Throws overlap_error unless each written operand is disjoint from the others or has exactly the
/// same elements. In the second case the written operand's old elements are no longer discarded.
void check_tiered_overlap(const tiered_loop& l, std::vector<mapped_operand>& operands);

}  // namespace strata::inline STRATA_ABI::detail
