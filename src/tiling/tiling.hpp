// Cuts a loop into tiles, and works out the memory that they need.
//
// Along each axis, the borders of the chunks of one operand, the *guide*, cut the loop into
// *cells*. A cell spans several of the guide's chunks where another operand's chunks are longer. A
// cell is one tile, unless its gather buffers would not fit; then it is cut further. The cells of a
// reduction are single chunks, so only a budget that cuts cells changes the order of its terms.
#pragma once

#include "chunk_mapping.hpp"

namespace strata::inline STRATA_ABI::detail {

/// What a loop needs of one tier of one cache.
struct tier_demand {
  index_t need() const { return buffers + chunks; }

  cache_state* cache;
  tier where;
  index_t available;           // the capacity that leases and transfers leave
  index_t transfer_bytes = 0;  // left unclaimed, for chunks on their way to or from the device
  index_t buffers = 0;         // gather buffers, accumulators and scratch
  index_t chunks = 0;          // the most bytes of chunks that are retained at once
};

/// A tile to run or, in a reduction, rows of accumulators to combine.
struct tiling_step : dynamic_box {
  index_t row;  // of accumulators that a tile fills, or the number of rows to combine
  bool combines, finishes;
};

class tiling {
 public:
  /// Accumulators up to this size do not count against the cache's budget.
  static constexpr index_t small_accumulators = 64 << 10;

  tiling(const tiered_loop& l, std::vector<mapped_operand>& operands);

  /// Calls `visit` on each step. If `visit` returns false, this stops and returns false. Unless the
  /// loop is ordered or accumulates in place, the tiles between two steps that combine may run in
  /// any order.
  bool for_each_step(const std::function<bool(const tiling_step&)>& visit) const;

  /// Estimates of how many tiles need a piece of one chunk, and of how many of the operand's chunks
  /// the loop uses before it returns to that chunk.
  index_t visits(const mapped_operand& o) const;
  index_t chunks_between_visits(const mapped_operand& o) const;

  /// The extents of the largest tile.
  const index_list& tile_extent() const { return longest_; }
  /// Whether rechunking that operand would change the order, and so the rounding, of a reduction.
  bool orders_sums_by(const mapped_operand& o) const;

  index_t gather_buffer_bytes(const mapped_operand& o) const;
  index_t accumulator_bytes() const { return rows() * row_bytes(); }
  index_t scratch_bytes() const { return loop_.scratch_bytes ? loop_.scratch_bytes(longest_) : 0; }
  /// A step's accumulators, within a buffer of `accumulator_bytes()` at `data`.
  untyped_view accumulators(const tiling_step& s, char* data) const;
  /// The index in `demands` for an operand or, given null, for large accumulators and scratch.
  std::size_t demand_of(const mapped_operand* o) const;

  std::vector<tier_demand> demands;  // sorted, so that all loops claim in the same order

 private:
  bool is_reduced(int axis) const { return (loop_.reduced >> axis & 1U) != 0; }
  bool is_uncut(int axis) const { return (loop_.uncut >> axis & 1U) != 0; }
  index_t row_bytes() const;
  index_t rows() const;
  const mapped_operand* guide(int axis) const;
  /// Cuts each axis into cells of that many of its guide's chunks. Returns the most pieces that an
  /// operand has in one cell.
  index_t cut(const index_list& multiples);
  /// Updates `demands`. Returns whether the buffers take at most that many quarters of the memory
  /// that the chunks leave.
  bool fits(int quarters);
  bool is_needlessly_large() const;
  bool is_finest() const;
  bool shrink();
  void keep_c_order();

  const tiered_loop& loop_;
  std::vector<mapped_operand>& operands_;
  std::array<std::vector<index_t>, max_rank> cuts_;  // the cells' borders, from 0 to the extent
  index_list longest_{};                             // of a tile
  index_list longest_cell_{};
};

}  // namespace strata::inline STRATA_ABI::detail
