// Closes the arrays and blocks that are still open when the program exits. `std::exit` destroys no
// local variable, so their changes would otherwise be lost.
#pragma once

#include "state.hpp"

namespace strata::inline STRATA_ABI::detail {

// These must be called without the cache's lock.

void close_at_exit(chunked_array& array);
void cancel_close_at_exit(chunked_array& array);

/// A static array's destructor runs before the exit handlers that were added before the array, and
/// is not told the exit status. This adds a later handler, which sets `is_exiting_with_failure`.
void watch_exit_status();
bool is_exiting_with_failure();

/// Exit handlers run in reverse order. After work on the GPU, this makes sure that the arrays are
/// closed while CUDA can still download their chunks.
void close_before_cuda_ends();

}  // namespace strata::inline STRATA_ABI::detail
