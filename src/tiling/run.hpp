// Runs the tiles of a loop with tiered operands.
#pragma once

#include "../cache/state.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Runs the loop, and any passes that rechunk its operands. Returns false if the loop ended early.
bool run_passes(const tiered_loop& l);
/// The tiles of a loop, unless it rechunks an operand.
tile_plan plan_first_pass(const tiered_loop& l);

}  // namespace strata::inline STRATA_ABI::detail
