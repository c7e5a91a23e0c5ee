// Chunk shapes for arrays whose files or users leave the choice.
#pragma once

#include "chunk_grid.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Sets chunks of at most `most` bytes that are each one run of the array in C order.
void cut_into_slabs(grid& g, index_t most);

/// Sets chunks of at most `most` bytes, about as many along each axis. They are made smaller if a
/// row of them through the whole array, as lanes need it, would exceed `most_in_row`.
void cut_evenly(grid& g, index_t most, index_t most_in_row);

/// Sets the chunks that a user asked for. Throws shape_error.
void cut_as_given(const char* call, grid& g, const std::vector<index_t>& chunks);

}  // namespace strata::inline STRATA_ABI::detail
