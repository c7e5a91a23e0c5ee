// Plans rechunking: copying an operand into a temporary array whose chunks suit a loop's tiles.
//
// Lanes along time, over chunks of one time step, need a piece of every chunk for each tile. With
// ten times the data there are ten times the tiles and a hundred times the pieces. One pass that
// reads whole chunks, and writes them as larger pieces, makes the work proportional to the data
// again. If one pass leaves the pieces too small, the temporary is rechunked in its turn.
#pragma once

#include "tiling.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The elements of one operand, in its array and in a new temporary.
struct rechunking {
  /// The loop that copies them into the temporary, or back. It refers to this object.
  tiered_loop copy_loop(const tiered_loop& served, bool goes_back) const;

  std::size_t operand;  // its index in the loop's uses
  access mode;
  selection original, temporary;  // without the repeats of a broadcast
  selection stand_in;             // what the loop uses in the operand's place
};

/// Makes the temporary for the first operand that gains by one, if the disk has room for it.
std::optional<rechunking> plan_rechunking(const tiered_loop& l, const tiling& tiles,
                                          const std::vector<mapped_operand>& operands);

/// Gives an input a `decoded_spill` if the loop returns to its compressed chunks often, memory
/// cannot hold them until then, and the disk has room for them.
void plan_decoding(const tiling& tiles, mapped_operand& o);

}  // namespace strata::inline STRATA_ABI::detail
