// tiled_operand: which elements of which chunks a tiered operand needs for a tile.
#pragma once

#include "../cache/decoded_spill.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Along one axis: `count` elements from `at` in the tile's region, which lie `step` apart from
/// `index` in one chunk, or else hold a window's constant.
struct run {
  index_t at, count, index, step;
  bool is_constant;
};

/// One run along each of the operand's axes. `index` is along the array's own axes.
struct piece {
  index_list at, count, step, index;
  bool is_constant;
};

class tiled_operand {
 public:
  tiled_operand(const tiered_use& given, int loop_rank);

  /// Throws shape_error if it spans more chunks than a plan may list.
  void check_chunk_counts(const char* call) const;

  bool is_result() const { return use.operand == 0; }
  bool is_written() const { return mode != access::read; }

  /// Whether its elements change along a loop's axis, and its own axis there.
  bool moves_on(int axis) const { return own_axis_[axis] >= 0; }
  int own_axis(int axis) const { return own_axis_[axis]; }
  /// The chunks that it spans along one of its own axes, or one fewer.
  index_t chunks_along(int k) const;
  /// The loop's indices that one chunk covers along an axis; 0 if it stays in its chunk.
  index_t period(int axis) const;
  /// Those from index `from` to the next border of a chunk.
  index_t to_border(int axis, index_t from) const;
  /// The elements `step` apart, from the array's `index` along own axis `k`, that share a chunk.
  index_t within_chunk(int k, index_t index, index_t step) const;

  /// The extents of what it needs for a tile, with the margins of windows.
  index_list region(const index_list& tile_extent) const;
  std::vector<run> runs(int k, const loop_tile& t) const;
  void for_each_piece(const loop_tile& t, const std::function<void(const piece&)>& visit) const;

  /// A tile's region, dense in the array's order of axes.
  placement staged(const loop_tile& t, char* data) const;
  /// A piece, in dense memory of extents `room` whose first element is the array's `first`.
  placement placed(const piece& p, char* data, const index_list& first,
                   const index_list& room) const;
  /// The least box around a piece.
  chunk_box hull(const piece& p) const;
  /// Whether the operand has every element of a chunk.
  bool covers(const chunk_box& whole) const;

  const tiered_use& use;
  const selection& of;
  chunked& array;
  access mode;
  int rechunkings = 0;     // the passes that brought its elements into this array
  bool leads = false;      // whether tiles follow its chunks even if another operand is written
  bool is_staged = false;  // whether it is gathered, since some tile crosses its chunks
  bool in_parts = false;   // whether small pieces are moved without their chunks
  index_list pieces{};     // the most that a cell has along each of its axes
  std::unique_ptr<decoded_chunks> decoded;  // if those pieces would be decoded many times

 private:
  index_t margins(int k) const { return use.before[k] + use.after[k]; }

  std::array<int, max_rank> loop_axis_, own_axis_;  // -1 where it does not move
};

/// Copies elements of `size` bytes between two placements with the same extents.
void copy_placed(const char* call, loop_copier copier, int rank, int size, const placement& to,
                 const placement& from);

/// Throws overlap_error unless written operands are disjoint from the others, or the very same
/// elements as one that is read; those are then not discarded.
void check_tiered_overlap(const tiered_loop& l, std::vector<tiled_operand>& operands);

}  // namespace strata::inline STRATA_ABI::detail
