// The store for a variable that lies in several files, one after the other along an axis.
#pragma once

#include "../store/store.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The parts have one element type, and their extents differ only along `axis`. Chunks that must be
/// kept for a moment go to a file in `spill_directory`. The store is only read.
store_ptr joined_store(std::vector<store_ptr> parts, int axis, index_t chunk_bytes,
                       const std::filesystem::path& spill_directory);

/// Copies a box of extents `count` between two places whose strides count bytes.
void copy_strided(int rank, int size, const index_list& count, char* to,
                  const index_list& to_strides, const char* from, const index_list& from_strides);

}  // namespace strata::inline STRATA_ABI::detail
