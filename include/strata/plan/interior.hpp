// Finds the *interior* of a loop: the calls whose windows lie wholly within their arrays, and so
// can skip the edge rules. Both back ends use this one rule. Needs no standard header.
#pragma once

#include "body.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Narrows `inside`, a range of indices i along one axis of a loop, to those at which `window`
/// meets no edge on its count track k. That track is at `at + i * step`. A step other than 1, 0 or
/// -1 leaves no interior. The range is empty afterwards if `low >= high`. `at` and `step` are
/// references because g++ then emits fewer instructions for each row.
template <class Window>
__attribute__((always_inline)) STRATA_HD inline void narrow_to_interior(span& inside,
                                                                        const Window& window, int k,
                                                                        const index_t& at,
                                                                        const index_t& step) {
  const index_t first = window.first_inside(k);
  const index_t last = window.last_inside(k);
  if (step == 1 || step == -1) {
    inside.low = greater(inside.low, step == 1 ? first - at : at - last);
    inside.high = lesser(inside.high, (step == 1 ? last - at : at - first) + 1);
  } else {
    // The test of `high` is redundant, but saves nvcc an instruction for each call of a reduction.
    const bool stays = step == 0 && inside.high > 0 && at >= first && at <= last;
    inside.high = stays ? inside.high : 0;
  }
}

}  // namespace strata::inline STRATA_ABI::detail
