// Runs a loop on the CPU: erases a body's type and hands it to the block walker.
#pragma once

#include "blocks.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Sets a slot's cursors for a loop of one axis, and returns whether its steps suit the dense loop.
template <class Slot>
bool points_densely(const loop& l, cursor* cursors) {
  for (int k = 0; k != Slot::tracks; ++k) {
    const track& t = l.tracks[Slot::track + k];
    if (t.stride[0] != Slot::dense_step(k)) return false;
    cursors[Slot::track + k] = {t.data, t.start, t.stride[0], 0};
  }
  return true;
}

/// Runs a simplified loop in any order, on `threads` threads or with 0 as many as it is worth, and
/// returns how.
template <class Function, class... Slots>
cpu_plan run_on_cpu(const body<Function, Slots...>& b, loop& l, int threads, isa set = best_isa(),
                    const cpu_tuning& tuning = default_cpu_tuning) {
  using body_type = body<Function, Slots...>;
  using dense =
      multiversioned<dense_rows<body_type>, const void*, const cursor*, index_t, index_t, bool>;
  constexpr index_t bytes_a_call =
      (0 + ... + (Slots::tracks * (is_element<Slots> ? Slots::size : 8)));
  threads = team_size(lesser(l.size(), bytes_worth_a_team) * bytes_a_call, threads);

  // One short dense row needs no plan, whose cost would show.
  cursor cursors[body_type::track_capacity];
  if (threads == 1 && l.rank == 1 && l.extent[0] <= tuning.block_elements &&
      (points_densely<Slots>(l, cursors) && ...)) {
    dense::compiled_for(set)(&b, cursors, l.extent[0], 1, false);
    return {cpu_path::dense, l.extent[0], 1, false, false};
  }

  cpu_track wishes[body_type::track_capacity];
  stage_function stagers[body_type::track_capacity];
  const auto describe = [&](int first, int count, index_t (*dense_step)(int),
                            stage_function stage) {
    for (int k = 0; k < count; ++k) {
      wishes[first + k] = {dense_step(k), stage != nullptr};
      stagers[first + k] = stage;
    }
  };
  (describe(Slots::track, Slots::tracks, Slots::dense_step, stager_for<Slots>(set)), ...);
  return run_blocks({&b, strided_rows<body_type>, dense::compiled_for(set), wishes, stagers}, l,
                    threads, tuning);
}

/// Runs a loop in the order of its axes; returns false as soon as the function does.
template <class Body>
bool run_in_order(const Body& b, loop& l) {
  return run_blocks_in_order({&b, strided_rows<Body>, nullptr, nullptr, nullptr}, l);
}

}  // namespace strata::inline STRATA_ABI::detail
