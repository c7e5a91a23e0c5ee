// The kernel that reduces segments of groups; plan/groups/segments.hpp has the method.
#pragma once

#include "../plan/gpu/axis_offsets.hpp"
#include "../plan/groups/segments.hpp"

namespace strata::inline STRATA_ABI::detail {

/// What both kernels of a reduction by groups need to know of a loop whose kept axes come first.
template <class Reducer, class Body, int Kept, int Reduced>
struct group_params {
  static group_params of(const Reducer& r, const Body& b, const loop& l, const kept_axes& kept,
                         char* rows) {
    const index_t row_length = kept.rank > 0 ? l.extent[0] : 1;
    group_params made{r,
                      b,
                      {},
                      {},
                      {},
                      decltype(other_kept)::of(l, 1, kept.rank),
                      decltype(reduced)::of(l, kept.rank, l.rank),
                      reinterpret_cast<typename Reducer::accumulator*>(rows),
                      kept.size,
                      static_cast<unsigned>(row_length),
                      make_divider(divide_up(row_length, results_per_thread))};
    for (int k = 0; k < l.track_count; ++k) {
      made.data[k] = l.tracks[k].data;
      made.start[k] = l.tracks[k].start;
      made.column_stride[k] = kept.rank > 0 ? l.tracks[k].stride[0] : 0;
    }
    return made;
  }

  Reducer reducer;
  Body calls;
  char* data[Body::tracks + 2];
  index_t start[Body::tracks + 2];
  index_t column_stride[Body::tracks + 2];  // along axis 0
  axis_offsets<Kept - 1, Body::tracks + 2> other_kept;
  axis_offsets<Reduced, Body::tracks> reduced;
  typename Reducer::accumulator* partials;
  index_t results;       // of one group
  unsigned length;       // of axis 0
  divider teams_in_row;  // along axis 0, for each segment or span
};

/// A cooperative kernel (gpu/cooperative.hpp) for loops of at most Kept kept axes and Reduced
/// reduced ones.
template <class Reducer, class Body, int Kept, int Reduced>
struct segment_kernel;

template <class Reducer, class Function, class... Slots, int Kept, int Reduced>
struct segment_kernel<Reducer, body<Function, Slots...>, Kept, Reduced> {
  using body_type = body<Function, Slots...>;
  using A = typename Reducer::accumulator;
  using R = typename Reducer::result;
  static constexpr int tracks = body_type::tracks;
  static constexpr int threads = thread_block_size;
  static constexpr int least_blocks = 0;
  /// The members whose loads a thread has in flight together.
  static constexpr int batch = sizeof(A) > 16 || tracks > 4 ? 1 : tracks == 1 ? 4 : 2;

  struct params : group_params<Reducer, body_type, Kept, Reduced> {
    group_target<R> target;
    const segment* segments;
    const unsigned* members;
    unsigned teams;
    int team_shift;
    bool segments_are_fastest;        // whether neighbouring teams take different segments
    divider fastest;                  // the number of segments, or else of teams for each
    unsigned team_step, result_step;  // along axis 0, between teams and between a thread's results
  };

  struct thread_state {
    cell<A> so_far[results_per_thread];
  };

  STRATA_ANY_SIDE
  template <class ThreadBlock>
  STRATA_DEVICE static void run(const params& p, ThreadBlock& block) {
    block.each([&](thread_state& own, int thread) {
      accumulate(p, place_of(p, block.number(), thread), own);
    });
    STRATA_ROLLED
    for (int half = (1 << p.team_shift) / 2; half > 0; half /= 2) {
      block.each([&](thread_state& own, int thread) {
        STRATA_UNROLL
        for (cell<A>& one : own.so_far) {
          const A other = block.template of_lane<warp_threads>(one.value, half);
          if ((thread & ((1 << p.team_shift) - 1)) < half)
            accumulate_into(p.reducer.op, one.value, other);
        }
      });
    }
    block.each(
        [&](thread_state& own, int thread) { store(p, place_of(p, block.number(), thread), own); });
  }

 private:
  /// What one thread works on.
  struct place {
    bool exists;
    unsigned member;  // of its team
    segment part;
    unsigned row, column;    // of its first result
    index_t at[tracks + 2];  // of the row
  };

  STRATA_DEVICE static place place_of(const params& p, unsigned thread_block, int thread) {
    const unsigned number = thread_block * threads + thread;
    const unsigned team = lesser(number >> p.team_shift, p.teams - 1);
    const unsigned slow = p.fastest.quotient(team);
    const unsigned fast = team - slow * p.fastest.divisor;
    const unsigned in_segment = p.segments_are_fastest ? slow : fast;
    place found{team == number >> p.team_shift,
                number & ((1U << p.team_shift) - 1),
                p.segments[p.segments_are_fastest ? fast : slow],
                p.teams_in_row.quotient(in_segment),
                0,
                {}};
    found.column = (in_segment - found.row * p.teams_in_row.divisor) * p.team_step;
    STRATA_UNROLL
    for (int k = 0; k < tracks + 2; ++k) found.at[k] = p.start[k];
    p.other_kept.add_to(found.at, found.row);
    return found;
  }

  template <class Slot>
  STRATA_DEVICE static auto argument_at(const params& p, const index_t* at) {
    if constexpr (is_element<Slot>) {
      return *reinterpret_cast<const typename Slot::type*>(p.data[Slot::track] + at[Slot::track]);
    } else {
      return argument_of<Slot>(p.calls).make(nullptr, at + Slot::track, false);
    }
  }

  /// Results and members beyond the ends repeat the last one. With no branch around any load, all
  /// loads of a batch are in flight together.
  STRATA_DEVICE static void accumulate(const params& p, const place& where, thread_state& own) {
    index_t first[results_per_thread][tracks + 1];
    STRATA_UNROLL
    for (int j = 0; j < results_per_thread; ++j) {
      own.so_far[j].value = p.reducer.identity;
      const unsigned column = lesser(where.column + j * p.result_step, p.length - 1);
      STRATA_UNROLL
      for (int k = 0; k < tracks; ++k) first[j][k] = where.at[k] + column * p.column_stride[k];
    }
    const unsigned step = 1U << p.team_shift;
    const unsigned end = where.part.end;
    unsigned next = where.part.begin + where.member;
    if (!where.exists || next >= end) return;
    unsigned members[batch];
    const auto load_members = [&] {
      STRATA_UNROLL
      for (int u = 0; u < batch; ++u) members[u] = p.members[lesser(next + u * step, end - 1)];
    };
    load_members();
    STRATA_ROLLED
    while (next < end) {
      cell<A> terms[batch][results_per_thread];
      index_t offsets[batch][tracks + 1] = {};
      STRATA_UNROLL
      for (int u = 0; u < batch; ++u) p.reduced.add_to(offsets[u], members[u]);
      const unsigned current = next;
      next += batch * step;
      load_members();
      STRATA_UNROLL
      for (int u = 0; u < batch; ++u) {
        STRATA_UNROLL
        for (int j = 0; j < results_per_thread; ++j) {
          index_t at[tracks + 1];
          STRATA_UNROLL
          for (int k = 0; k < tracks; ++k) at[k] = first[j][k] + offsets[u][k];
          terms[u][j].value =
              static_cast<A>(p.calls.function(as_lvalue(argument_at<Slots>(p, at))...));
        }
      }
      STRATA_UNROLL
      for (int u = 0; u < batch; ++u) {
        const bool counts = u == 0 || current + u * step < end;
        STRATA_UNROLL
        for (int j = 0; j < results_per_thread; ++j)
          accumulate_into(p.reducer.op, own.so_far[j].value,
                          counts ? terms[u][j].value : p.reducer.identity);
      }
    }
  }

  STRATA_DEVICE static void store(const params& p, const place& where, const thread_state& own) {
    if (!where.exists || where.member != 0) return;
    STRATA_UNROLL
    for (int j = 0; j < results_per_thread; ++j) {
      const unsigned column = where.column + j * p.result_step;
      if (column >= p.length) break;
      const index_t at = where.at[tracks + 1] + column * p.column_stride[tracks + 1] +
                         where.part.label * p.target.group_step;
      if (where.part.partial >= 0) {
        p.partials[where.part.partial * p.results + index_t{where.row} * p.length + column] =
            own.so_far[j].value;
      } else if (where.part.begin == where.part.end) {
        reinterpret_cast<R*>(p.target.data)[at] = p.target.if_empty;
      } else {
        store_group(p.reducer, p.target, at, own.so_far[j].value);
      }
    }
  }
};

}  // namespace strata::inline STRATA_ABI::detail
