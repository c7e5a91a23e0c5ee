// One thread's work in the stencil kernel, for functions that read neighbouring elements.
// plan/gpu/stencil.hpp explains bricks. Needs no standard header.
//
// A thread whose `brick_calls` calls are all in the interior makes them together, without edge
// rules or bounds tests. If there are edge rules, its whole warp must be in the interior, so that
// no warp runs both versions. Any other thread makes its calls one by one.
#pragma once

#include "pack.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Body, int Rank>
class stencil_thread;

template <class Function, class... Slots, int Rank>
class stencil_thread<body<Function, Slots...>, Rank> {
  using body_type = body<Function, Slots...>;
  using call_packs = pack_set<body_type, 1, pack_kind::masked>;
  static constexpr int track_count = body_type::track_capacity;
  static constexpr int axis_count = lesser(Rank, 3);

 public:
  STRATA_DEVICE stencil_thread(const kernel_params<track_count>& launch, unsigned thread_block,
                               unsigned thread)
      : launch_(launch) {
    const brick_axis* axes = launch.grid.brick;
    const int layer = static_cast<int>(thread >> launch.grid.group_shift);
    const int column =
        static_cast<int>(thread) - (layer << launch.grid.group_shift) - launch.grid.least_phase;
    index_[0] = column;
    index_[1] = layer * axes[1].layer_step;
    index_[2] = layer * axes[2].layer_step;
    locate<Rank>(launch, thread_block, at_, [&](int d, int number) {
      if (d < axis_count) {
        index_[d] += number * axes[d].size;
      } else if (body_type::has_edges) {
        is_interior_ &= launch.grid.interior[d].has(number);
      }
    });
    STRATA_UNROLL
    for (int d = 0; d < axis_count; ++d) is_interior_ &= launch.grid.interior[d].has(index_[d]);
    STRATA_UNROLL
    for (int k = 0; k < track_count; ++k) {
      at_[k] += column * launch.tracks[k].along + layer * launch.tracks[k].layer;
    }
  }

  STRATA_DEVICE void run(const body_type& b) const {
    if constexpr (!body_type::has_windows) {
      run_positions(b);
    } else if (launch_.grid.calls == brick_calls &&
               (body_type::has_edges ? holds_for_warp(is_interior_) : is_interior_)) {
      run_together(b);
    } else {
      run_singly(b);
    }
  }

 private:
  /// Whether this thread's call number `call` lies within the loop.
  STRATA_DEVICE bool exists(int call) const {
    bool within = true;
    STRATA_UNROLL
    for (int d = 0; d < axis_count; ++d) {
      const brick_axis& axis = launch_.grid.brick[d];
      within &= static_cast<unsigned>(index_[d] + call * axis.call_step) <
                static_cast<unsigned>(axis.extent);
    }
    return within;
  }

  STRATA_DEVICE void move_to_call(call_packs& packs, int call) const {
    STRATA_UNROLL
    for (int k = 0; k < track_count; ++k)
      packs.where.at[k] = at_[k] + call * launch_.tracks[k].across;
  }

  /// With no branch and no store between the calls, all their loads are in flight together.
  STRATA_DEVICE void run_together(const body_type& b) const {
    call_packs packs[brick_calls];
    STRATA_UNROLL
    for (int u = 0; u < brick_calls; ++u) move_to_call(packs[u], u);
    STRATA_UNROLL
    for (int u = 0; u < brick_calls; ++u) packs[u].finish_loads(launch_.tracks);
    STRATA_UNROLL
    for (int u = 0; u < brick_calls; ++u) packs[u].call(b, launch_.tracks, 0, true);
    STRATA_UNROLL
    for (int u = 0; u < brick_calls; ++u) packs[u].store_unchecked(launch_.tracks);
    STRATA_UNROLL
    for (int u = 0; u < brick_calls; ++u) packs[u].check_offsets();
  }

  STRATA_DEVICE void run_singly(const body_type& b) const {
    STRATA_ROLLED
    for (int u = 0; u < static_cast<int>(launch_.grid.calls); ++u) {
      if (!exists(u)) continue;
      call_packs packs;
      move_to_call(packs, u);
      packs.finish_loads(launch_.tracks);
      packs.call(b, launch_.tracks, 0);
      packs.store(launch_.tracks);
    }
  }

  /// For a function that gets only positions, and indexes views that it captured. The positions
  /// advance by 64-bit additions, so the compiler advances the addresses in those views likewise.
  /// Otherwise it would multiply by every stride in every call.
  STRATA_DEVICE void run_positions(const body_type& b) const {
    const gpu_track* tracks = launch_.tracks;
    int count = exists(0) ? launch_.grid.calls : 0;
    while (!is_interior_ && count > 0 && !exists(count - 1)) --count;
    index_t at[track_count + 1];
    STRATA_UNROLL
    for (int k = 0; k < track_count; ++k) at[k] = tracks[k].start + static_cast<int>(at_[k]);
    STRATA_ROLLED
    for (; count > 0; --count) {
      b.function(as_lvalue(argument_of<Slots>(b).make(nullptr, at + Slots::track, false))...);
      STRATA_UNROLL
      for (int k = 0; k < track_count; ++k) at[k] += static_cast<int>(tracks[k].across);
    }
  }

  const kernel_params<track_count>& launch_;
  unsigned at_[track_count];  // the tracks' offsets at the first call
  int index_[3];              // the first call's indices on the loop's first three axes
  bool is_interior_ = true;   // whether all the calls lie within the loop and meet no edge
};

}  // namespace strata::inline STRATA_ABI::detail
