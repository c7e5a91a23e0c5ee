// The loop of a transpose that is cut into blocks for the cache.
#pragma once

#include <algorithm>

#include "../harness/problem.hpp"

namespace bench {

/// Calls `f(outer, across, along)` for all indices below the three extents. The output is
/// contiguous in `along`, and the input in `across`.
template <class F>
void for_each_in_blocks(index_t outers, index_t height, index_t width, F f) {
  // Measured on Zen 5 against the transposes. A few rows, such as channels, take longer blocks.
  const index_t rows = 256;
  const index_t columns = height < 8 ? 1024 : 16;
#pragma omp parallel for collapse(3) firstprivate(f)
  for (index_t outer = 0; outer < outers; ++outer) {
    for (index_t top = 0; top < height; top += rows) {
      for (index_t left = 0; left < width; left += columns) {
        const index_t bottom = std::min(top + rows, height);
        const index_t right = std::min(left + columns, width);
        for (index_t across = top; across < bottom; ++across) {
#pragma omp simd
          for (index_t along = left; along < right; ++along) f(outer, across, along);
        }
      }
    }
  }
}

}  // namespace bench
