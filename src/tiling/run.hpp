// Runs a loop with tiered operands, stage by stage.
#pragma once

#include "../cache/state.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The work of `run_tiles`.
bool run_stages(const tiered_loop& l);

}  // namespace strata::inline STRATA_ABI::detail
