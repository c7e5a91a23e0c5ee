// Where the headers hand a loop to the library.
#include "run.hpp"

namespace strata::inline STRATA_ABI::detail {

index_t bytes_of(const tiered_loop& l) {
  index_t bytes = 0;
  for (const tiered_use& use : l.uses) {
    if (use.of->array)
      bytes += product(use.of->extent, use.of->rank) * array_of(*use.of).shape.size;
  }
  return bytes;
}

bool run_tiles(const tiered_loop& l) { return run_stages(l); }

}  // namespace strata::inline STRATA_ABI::detail
