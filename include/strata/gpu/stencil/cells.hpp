// One thread's work in the stencil kernel, which makes one call at a time. It serves any layout and
// any function, and needs the fewest registers. Needs no standard header.
#pragma once

#include "brick.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Body, int Rank>
class stencil_thread;

template <class Function, class... Slots, int Rank>
class stencil_thread<body<Function, Slots...>, Rank> {
  using body_type = body<Function, Slots...>;
  static constexpr int track_count = body_type::track_capacity;

 public:
  STRATA_DEVICE stencil_thread(const kernel_params<track_count>& launch, unsigned thread_block,
                               unsigned thread)
      : brick_(launch, thread_block), first_(brick_.template cell_of<1>(thread)) {}

  template <class Sink = const no_sink>
  STRATA_DEVICE void run(const body_type& b, [[maybe_unused]] Sink&& sink = {}) const {
    if constexpr (!body_type::has_windows) {
      run_positions(b);
    } else if (body_type::has_edges && holds_for_warp(brick_.is_interior(first_))) {
      // The whole warp must be in the interior to skip the edge rules, or it would run both loops.
      run_windows(b, true, sink);
    } else {
      run_windows(b, false, sink);
    }
  }

 private:
  STRATA_DEVICE brick_cell in_row(int row) const { return {0, first_.layer, row, first_.column}; }

  /// The number of this thread's rows that lie within the loop.
  STRATA_DEVICE int row_count() const {
    int count = static_cast<int>(brick_.launch.grid.calls);
    if (brick_.is_interior(first_)) return count;
    if (!brick_.exists(first_)) return 0;
    while (!brick_.exists(in_row(count - 1))) --count;
    return count;
  }

  /// A call waits for its loads. So later rows are prefetched, or each would wait for memory in
  /// turn.
  template <class Sink>
  STRATA_DEVICE void run_windows(const body_type& b, bool inside, Sink& sink) const {
    constexpr int rows_ahead = 4;
    const int count = row_count();
    STRATA_UNROLL
    for (int row = 1; row < rows_ahead; ++row) {
      if (row < count) brick_.prefetch(in_row(row));
    }
    STRATA_ROLLED
    for (int row = 0; row < count; ++row) {
      if (row + rows_ahead < count) brick_.prefetch(in_row(row + rows_ahead));
      brick_.call(b, in_row(row), inside, sink);
    }
  }

  /// For a function that gets only positions, and indexes views that it captured. The positions
  /// advance by 64-bit additions, so the compiler advances the addresses in those views likewise.
  /// Otherwise it would multiply by every stride in every call.
  STRATA_DEVICE void run_positions(const body_type& b) const {
    const gpu_track* tracks = brick_.launch.tracks;
    index_t at[track_count + 1];
    STRATA_UNROLL
    for (int k = 0; k < track_count; ++k)
      at[k] = tracks[k].start + static_cast<int>(brick_.offset(first_, k));
    STRATA_ROLLED
    for (int count = row_count(); count > 0; --count) {
      b.function(as_lvalue(argument_of<Slots>(b).make(nullptr, at + Slots::track, false))...);
      STRATA_UNROLL
      for (int k = 0; k < track_count; ++k) at[k] += static_cast<int>(tracks[k].across);
    }
  }

  brick<body_type, Rank> brick_;
  brick_cell first_;
};

}  // namespace strata::inline STRATA_ABI::detail
