// Chooses the shape of an array's chunks. Each function needs the rank, element size and extents of
// the grid, and sets its `chunk`.
#pragma once

#include "chunk_grid.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Chooses chunks of at most `most_chunk_bytes` that are each contiguous in the array's C order.
void choose_contiguous_chunks(chunk_grid& g, index_t most_chunk_bytes);

/// Chooses chunks of at most `most_chunk_bytes`, with about as many chunks along each axis. A loop
/// over lanes holds a row of chunks through the whole array, so chunks are made smaller if such a
/// row would exceed `most_bytes_in_row` bytes.
void choose_balanced_chunks(chunk_grid& g, index_t most_chunk_bytes, index_t most_bytes_in_row);

/// Sets the chunks that the user asked for. Throws shape_error if they do not suit the array.
void set_given_chunks(const char* call, chunk_grid& g, const std::vector<index_t>& chunks);

/// Checks the shards that the user asked for, if any, and throws shape_error if they do not suit
/// the array. Unless the user gave the chunks too, shortens the chunks so that they divide the
/// shards.
void fit_chunks_to_shards(const char* call, chunk_grid& g, const std::vector<index_t>& shards,
                          bool has_given_chunks);

}  // namespace strata::inline STRATA_ABI::detail
