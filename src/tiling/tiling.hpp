// tiling: how a loop is cut into tiles, and the memory that they need.
//
// Along each axis the cuts follow the chunks of one operand, the *ruler*, into *cells*. A cell
// spans several of those where another operand's chunks are longer. It is cut further, into tiles,
// only if what it gathers would not fit. So a reduction, whose cells are single chunks, adds its
// terms in an order that no budget changes until then.
#pragma once

#include "chunk_mapping.hpp"

namespace strata::inline STRATA_ABI::detail {

/// What a loop needs of one tier of one cache.
struct account {
  index_t need() const { return buffers + chunks; }

  cache_state* cache;
  tier where;
  index_t available;    // beside leases
  index_t passage = 0;  // left unclaimed, for chunks on their way to or from the device
  index_t buffers = 0;  // for staging and accumulators
  index_t chunks = 0;   // the most that are held at once
};

/// A tile to run or, in a reduction, rows of accumulators to combine.
struct stage {
  index_list first, extent;
  index_t row;  // that a tile fills; or the number to combine
  bool combines, finishes;
};

class tiling {
 public:
  /// Accumulators up to this size are not the cache's memory.
  static constexpr index_t small_accumulators = 64 << 10;

  tiling(const tiered_loop& l, std::vector<tiled_operand>& operands);

  /// Calls `visit` on each stage until it returns false, and returns whether it never did. Tiles
  /// may run in any order between two stages that combine, unless the loop is ordered.
  bool for_each_stage(const std::function<bool(const stage&)>& visit) const;

  /// About how many tiles want a piece of one chunk, and how many chunks they go through meanwhile.
  index_t visits(const tiled_operand& o) const;
  index_t chunks_between_visits(const tiled_operand& o) const;

  /// The extents of the largest tile.
  const index_list& tile_extent() const { return longest_; }
  /// Whether other chunks for that operand would change the bits of a reduction.
  bool orders_sums_by(const tiled_operand& o) const;

  index_t staging_bytes(const tiled_operand& o) const;
  index_t accumulator_bytes() const { return rows() * row_bytes(); }
  /// Where a stage's accumulators lie, in memory of that size.
  placement accumulators(const stage& s, char* data) const;
  /// The index in `accounts` of an operand's; with null, that of large accumulators.
  std::size_t account_of(const tiled_operand* o) const;

  std::vector<account> accounts;  // in the order in which all loops make their claims

 private:
  bool is_reduced(int axis) const { return (loop_.reduced >> axis & 1U) != 0; }
  index_t row_bytes() const;
  index_t rows() const;
  const tiled_operand* ruler(int axis) const;
  /// Returns the most pieces that an operand has in a cell.
  index_t cut(const index_list& multiples);
  /// Whether the buffers take at most that many quarters of what the chunks leave.
  bool fits(int quarters);
  bool is_needlessly_large() const;
  bool is_finest() const;
  bool shrink();
  void keep_c_order();

  const tiered_loop& loop_;
  std::vector<tiled_operand>& operands_;
  std::array<std::vector<index_t>, max_rank> cuts_;  // from 0 to the extent
  index_list longest_{};                             // of a tile
  index_list longest_cell_{};
};

}  // namespace strata::inline STRATA_ABI::detail
