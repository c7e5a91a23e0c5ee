// Reductions with tiered operands or results. Each tile leaves a row of accumulators, and libstrata
// asks for those rows to be combined in a fixed order. So the tiles may run in any order.
#pragma once

#include "../reduce/reduce.hpp"
#include "run_tiles.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A tiered array as the `out` of a reduction. Its elements have no address until a tile finishes.
template <class T, int N, class Space>
struct tiered_results : tiered_array<T, N, Space> {
  T* data() const { return nullptr; }
};

template <class T, int N, class Space>
tiered_results<T, N, Space> results_in(const tiered_array<T, N, Space>& out) {
  return {out};
}

/// A reduce_work whose results go to a tiered array.
template <class Work, class Out>
struct tiered_reduce_work : Work {
  static constexpr bool is_tiered = true;
  const Out& results;
};

template <class Work, class Out>
tiered_reduce_work<Work, Out> into_tiered(const Work& work, const Out& out) {
  return {work, out};
}

/// A copy of the work that leaves accumulators in `row`. Points the loop's last track there.
template <class Reducer, bool KeepsAxes>
reduce_work<Reducer, KeepsAxes> leaving_accumulators(const reduce_work<Reducer, KeepsAxes>& work,
                                                     const untyped_view& row, const loop& l) {
  result_track(l) = track_at(row, l.rank, sizeof work.r.identity, access::discard);
  return {{}, work.r, {row.data, false, 0}};
}

inline namespace STRATA_BUILD {

template <class Work>
  requires requires { typename Work::accumulator; }
struct tiled<Work> {
  template <class Executor>
  static void describe([[maybe_unused]] const Work& work, const loop& whole, tiered_loop& l) {
    if constexpr (Work::is_tiered) l.uses.push_back(use_of<Executor, Work>(work.results, 0));
    l.accumulator_size = sizeof(typename Work::accumulator);
    for (int k = 0; k != whole.rank; ++k) {
      bool reduced = is_reduced(whole, whole.rank - 1 - k);
      if constexpr (Work::is_tiered) reduced = internals::of(work.results).extent[k] <= 1;
      l.reduced |= (reduced ? 1U : 0U) << k;
    }
  }

  template <int Rank, class Executor, class Function, class WithSlots>
  static bool run(const Executor& on, const prepared_loop& p, const Work& work,
                  const Function& function, const WithSlots& with_slots, const tiered_loop& whole,
                  const loop_tile& t) {
    if (t.combines) return combine_rows<Rank>(on, p, work, whole, t);
    const auto into_row = leaving_accumulators(work, t.accumulators, p.l);
    return with_slots(
        [&](const auto& slots) { return submit<Rank>(on, p, into_row, function, slots); });
  }

 private:
  /// Reduces rows of accumulators into the first of them, or into the results if the tile finishes.
  template <int Rank, class Executor>
  static bool combine_rows(const Executor& on, const prepared_loop& p, const Work& work,
                           const tiered_loop& whole, const loop_tile& t) {
    track tracks[2] = {track_at(t.accumulators, Rank, sizeof work.r.identity, access::read)};
    loop l = p.l;
    l.tracks = tracks;
    l.track_count = 2;
    untyped_view first_row = t.accumulators;
    for (int k = 0; k != Rank; ++k) {
      if ((whole.reduced >> k & 1U) != 0) first_row.extent[k] = 1;
    }
    auto combine = leaving_accumulators(work, first_row, l);
    if (t.finishes) {
      track& results = tracks[1] = result_track(p.l);
      if constexpr (Work::is_tiered) {
        results = track_at(t.operands[whole.uses.size() - 1], Rank, sizeof(typename Work::result),
                           access::discard);
      }
      combine.target = work.target;
      if (results.is_memory()) combine.target.data = results.data + results.start;
    }
    return submit<Rank>(on, {p.call, l}, combine, no_function{}, arguments<>{});
  }
};

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail
