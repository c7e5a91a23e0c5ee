// Runs a loop on the CPU: erases a body's type and hands it to the block walker.
#pragma once

#include "blocks.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Runs a simplified loop in any order, and returns how.
template <class Function, class... Slots>
cpu_plan run_on_cpu(const body<Function, Slots...>& b, loop& l, int threads, isa set = best_isa(),
                    const cpu_tuning& tuning = {}) {
  using body_type = body<Function, Slots...>;
  cpu_track wishes[body_type::track_capacity];
  stage_function stagers[body_type::track_capacity];
  const auto describe = [&](int first, int count, index_t (*dense_step)(int), stage_function stage) {
    for (int k = 0; k < count; ++k) {
      wishes[first + k] = {dense_step(k), stage != nullptr};
      stagers[first + k] = stage;
    }
  };
  (describe(Slots::track, Slots::tracks, Slots::dense_step, stager_for<Slots>(set)), ...);
  using dense =
      multiversioned<dense_rows<body_type>, const void*, const cursor*, index_t, index_t, bool>;
  return run_blocks({&b, strided_rows<body_type>, dense::compiled_for(set), wishes, stagers}, l,
                    threads, tuning);
}

/// Runs a loop in the order of its axes; returns false as soon as the function does.
template <class Body>
bool run_in_order(const Body& b, loop& l) {
  return run_blocks_in_order({&b, strided_rows<Body>, nullptr, nullptr, nullptr}, l);
}

}  // namespace strata::inline STRATA_ABI::detail
