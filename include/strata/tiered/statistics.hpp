// How reductions by groups and quantiles run on the tiles of tiered operands, and `taken` from a
// tiered array.
//
// This header needs both statistics.hpp and tiered.hpp, so whichever of those comes second includes
// it.
#pragma once

#include "../statistics/groups.hpp"
#include "../statistics/quantile_work.hpp"
#include "../statistics/taken.hpp"
#include "copy.hpp"

namespace strata::inline STRATA_ABI::detail {
inline namespace STRATA_BUILD {

/// A tile may hold few of the groups, as one day does of the months. So the tiles do not each leave
/// accumulators for all groups. They add to one set of them, in a fixed order.
template <class Reducer, int Kept, int Reduced>
struct tiled<group_work<Reducer, Kept, Reduced>> {
  using Work = group_work<Reducer, Kept, Reduced>;
  using A = typename Reducer::accumulator;

  template <class Executor>
  static void describe(const Work& work, const loop&, tiered_loop& l) {
    l.accumulator_size = work.labels->groups * index_t{sizeof(A)};
    l.reduced = work.reduced;
    l.accumulates_in_place = true;
  }

  template <int Rank, class Executor, class Function, class WithSlots>
  static bool run(const Executor& on, const prepared_loop& p, const Work& work,
                  const Function& function, const WithSlots& with_slots, const tiered_loop&,
                  const loop_tile& t) {
    // Each group has a dense box of accumulators, one for each of the tile's results.
    track in_group = count_from(0);
    index_t results = 1;
    for (int d = 0; d != Rank; ++d) {
      if (!is_reduced(p.l, d)) in_group.stride[d] = std::exchange(results, results * p.l.extent[d]);
    }
    if (t.finishes) return finish<Rank>(on, p, work, t.accumulators.data, in_group, results);
    if (t.starts) {
      const view<A, 1, result_space<Executor, void>> all(reinterpret_cast<A*>(t.accumulators.data),
                                                         {results * work.labels->groups});
      fill_view(p.call, on, all, work.r.identity);
    }
    Work adding = work;
    adding.target = {t.accumulators.data, results, false, {}};
    result_track(p.l) = in_group;
    return with_slots(
        [&](const auto& slots) { return submit<Rank>(on, p, adding, function, slots); });
  }

 private:
  /// Turns the accumulators into results, by a reduction in which each group has one member.
  template <int Rank, class Executor>
  static bool finish(const Executor& on, const prepared_loop& p, const Work& work,
                     char* accumulators, const track& in_group, index_t results) {
    group_work<Reducer, Kept, 1> finishing{{}, work.r, work.target, work.labels->one_of_each(), 0};
    track tracks[] = {
        {accumulators, 0, {}, sizeof(A), access::read, false, 0}, count_from(0), result_track(p.l)};
    loop l = p.l;
    l.tracks = tracks;
    l.track_count = 3;
    int group_axis = 0;
    for (int d = 0; d != Rank; ++d) {
      tracks[0].stride[d] = in_group.stride[d] * index_t{sizeof(A)};
      if (!is_reduced(l, d)) continue;
      l.extent[d] = 1;
      group_axis = d;
    }
    l.extent[group_axis] = work.labels->groups;
    tracks[0].stride[group_axis] = results * index_t{sizeof(A)};
    position_track(l).stride[group_axis] = 1;
    return submit<Rank>(on, {p.call, l}, finishing, pass_partial{},
                        arguments<slot<0, 0, element<A, access::read>>>{});
  }
};

/// Every tile has whole lanes.
template <class T>
struct tiled<quantile_work<T>> {
  using Work = quantile_work<T>;

  template <class Executor>
  static void describe(const Work& work, const loop&, tiered_loop& l) {
    l.uncut = work.reduced;
    l.scratch_bytes = [work, rank = l.rank](const index_list& tile) {
      return batch_size(work, tile, rank, Executor::on_gpu) * index_t{sizeof(typename Work::key)};
    };
  }

  template <int Rank, class Executor, class Function, class WithSlots>
  static bool run(const Executor& on, const prepared_loop& p, Work work, const Function& function,
                  const WithSlots& with_slots, const tiered_loop&, const loop_tile& t) {
    work.given_keys = t.scratch;
    work.given_size = batch_size(work, t.shape, Rank, Executor::on_gpu);
    return with_slots(
        [&](const auto& slots) { return submit<Rank>(on, p, work, function, slots); });
  }

 private:
  /// A quarter of a tile, which leaves most of the budget to the tile itself.
  static index_t batch_size(const Work& work, const index_list& tile, int rank, bool on_gpu) {
    index_t lanes = 1;
    for (int k = 0; k < rank; ++k) lanes *= (work.reduced >> k & 1U) != 0 ? 1 : tile[k];
    return work.batch_size(divide_up(lanes, 4) * work.length, on_gpu);
  }
};

/// Each element of the expression picks from a lane of `x`, which is broadcast over the indices.
template <class Executor, class T, int N, class Space, class Indices>
auto taken_from(const Executor& on, const tiered_operand<const T, N, Space, as_elements<false>>& x,
                const Indices& indices, int axis) {
  constexpr int m = Indices::rank;
  const selection& whole = internals::of(x.elements);
  selection lanes = whole;
  lanes.rank = N + m;
  for (int k = axis + 1; k != lanes.rank; ++k) {
    const bool is_new = k <= axis + m;
    lanes.extent[k] = is_new ? 1 : whole.extent[k - m];
    lanes.step[k] = is_new ? 0 : whole.step[k - m];
    lanes.base[k] = is_new ? 0 : whole.base[k - m];
  }
  return make_expression(
      "taken", look_up_in_lane{}, offsets_for<N - 1 + m, Space>(on, indices, x.extents(), axis, 1),
      strata::lanes(tiered_array<const T, N + m, Space>(unchecked{}, std::move(lanes)), axis));
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail
