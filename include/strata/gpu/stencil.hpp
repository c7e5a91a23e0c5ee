// One thread's calls in a brick: the kernel for functions that read neighbours. Needs no standard
// header.
#pragma once

#include "elementwise.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Body, int Rank>
class stencil_thread;

template <class Function, class... Slots, int Rank>
class stencil_thread<body<Function, Slots...>, Rank> {
  using body_type = body<Function, Slots...>;
  using held_call = packs<body_type, 1, pack_kind::masked>;
  static constexpr int track_count = body_type::track_capacity;
  static constexpr int axis_count = lesser(Rank, 3);

 public:
  STRATA_DEVICE stencil_thread(const kernel_params<track_count>& launch, unsigned block,
                               unsigned thread)
      : launch_(launch) {
    const brick_axis* axes = launch.grid.brick;
    const int layer = static_cast<int>(thread >> launch.grid.group_shift);
    const int column =
        static_cast<int>(thread) - (layer << launch.grid.group_shift) - launch.grid.least_phase;
    index_[0] = column;
    index_[1] = layer * axes[1].layer;
    index_[2] = layer * axes[2].layer;
    locate<Rank>(launch, block, at_, [&](int d, int number) {
      if (d < axis_count) {
        index_[d] += number * axes[d].size;
      } else if (body_type::has_edges) {
        plain_ &= launch.grid.plain[d].has(number);
      }
    });
    STRATA_UNROLL
    for (int d = 0; d < axis_count; ++d) plain_ &= launch.grid.plain[d].has(index_[d]);
    STRATA_UNROLL
    for (int k = 0; k < track_count; ++k) {
      at_[k] += column * launch.tracks[k].along + layer * launch.tracks[k].layer;
    }
  }

  STRATA_DEVICE void run(const body_type& b) const {
    if constexpr (!body_type::has_windows) {
      march(b);
    } else if (launch_.grid.calls == brick_calls &&
               (body_type::has_edges ? holds_for_warp(plain_) : plain_)) {
      run_together(b);
    } else {
      run_singly(b);
    }
  }

 private:
  STRATA_DEVICE bool exists(int call) const {
    bool within = true;
    STRATA_UNROLL
    for (int d = 0; d < axis_count; ++d) {
      const brick_axis& axis = launch_.grid.brick[d];
      within &=
          static_cast<unsigned>(index_[d] + call * axis.march) < static_cast<unsigned>(axis.extent);
    }
    return within;
  }

  STRATA_DEVICE void place_at(held_call& held, int call) const {
    STRATA_UNROLL
    for (int k = 0; k < track_count; ++k)
      held.where.at[k] = at_[k] + call * launch_.tracks[k].across;
  }

  // With no branch and no store between them, the loads of all the calls are in flight together.
  STRATA_DEVICE void run_together(const body_type& b) const {
    held_call held[brick_calls];
    STRATA_UNROLL
    for (int u = 0; u < brick_calls; ++u) place_at(held[u], u);
    STRATA_UNROLL
    for (int u = 0; u < brick_calls; ++u) held[u].settle(launch_.tracks);
    STRATA_UNROLL
    for (int u = 0; u < brick_calls; ++u) held[u].call(b, launch_.tracks, 0, true);
    STRATA_UNROLL
    for (int u = 0; u < brick_calls; ++u) held[u].store_unchecked(launch_.tracks);
    STRATA_UNROLL
    for (int u = 0; u < brick_calls; ++u) held[u].check_offsets();
  }

  STRATA_DEVICE void run_singly(const body_type& b) const {
    STRATA_ROLLED
    for (int u = 0; u < static_cast<int>(launch_.grid.calls); ++u) {
      if (!exists(u)) continue;
      held_call held;
      place_at(held, u);
      held.settle(launch_.tracks);
      held.call(b, launch_.tracks, 0);
      held.store(launch_.tracks);
    }
  }

  // For positions alone. They advance by additions in 64 bits, so the compiler advances the
  // addresses in captured views likewise, where it would multiply by every stride in every call.
  STRATA_DEVICE void march(const body_type& b) const {
    const gpu_track* tracks = launch_.tracks;
    int count = exists(0) ? launch_.grid.calls : 0;
    while (!plain_ && count > 0 && !exists(count - 1)) --count;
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
  int index_[3];
  bool plain_ = true;
};

}  // namespace strata::inline STRATA_ABI::detail
