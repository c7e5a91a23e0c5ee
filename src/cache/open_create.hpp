// The steps from a store to a tiered array, which data sets take too.
#pragma once

#include "state.hpp"

namespace strata::inline STRATA_ABI::detail {

// Where these take a cache, null stands for one of the array's own, sized for a single pass.

/// The default size of a chunk: small enough to leave room for prefetching, and large enough to
/// hide a kernel launch. It is a power of two, so that small changes in the free memory change
/// neither the chunks nor the rounding of sums.
index_t chunk_bytes_for(const handle& cache, tier t);

/// The request keeps a reference to the options.
open_request request_to_open(const handle& cache, const file_request& wanted, int rank, bool writes,
                             const load_options& options);

/// The grid of a new array, without its chunks. Throws shape_error if the shape is too large.
chunk_grid grid_of(const char* call, const element_request& elements, tuple_text extents);

/// All the elements of a store, as a new array of the cache.
selection array_over(const handle& cache, store_ptr stored, open_path path_entry = {});

/// $TMPDIR, or else /var/tmp.
std::filesystem::path default_spill_directory();

}  // namespace strata::inline STRATA_ABI::detail
