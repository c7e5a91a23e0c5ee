// The kernel that reduces the groups in a span of positions from shared memory;
// plan/groups/spans.hpp has the method.
#pragma once

#include "../gpu/intrinsics.hpp"
#include "../plan/groups/spans.hpp"
#include "segment_kernel.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A cooperative kernel (gpu/cooperative.hpp) for loops of at most Kept kept axes and Reduced
/// reduced ones.
template <class Reducer, class Body, int Kept, int Reduced>
struct span_kernel;

template <class Reducer, class Function, class... Slots, int Kept, int Reduced>
struct span_kernel<Reducer, body<Function, Slots...>, Kept, Reduced> {
  using body_type = body<Function, Slots...>;
  using A = typename Reducer::accumulator;
  static constexpr int tracks = body_type::tracks;
  static constexpr int threads = thread_block_size;
  static constexpr int least_blocks = 0;

  struct params : group_params<Reducer, body_type, Kept, Reduced> {
    const unsigned* tables;
    unsigned span_count, in_bundle;
    divider blocks_per_bundle;
    // In shared memory, the list of members comes first, and then each operand's elements: a row
    // for each result, or with a pitch of 0 one row for all.
    int origin[tracks + 1], pitch[tracks + 1];
    bool in_vectors[tracks + 1];  // whether a track's rows are contiguous and aligned
    bool shares_rest;  // whether all results share the operands after the first, such as weights
  };

  struct thread_state {
    span_thread place;
    cell<A> so_far[results_per_thread];
  };

  /// The positions whose elements fit in `bytes`, or 0 if the body has no elements.
  static index_t span_length(const loop& l, const kept_axes& kept, index_t bytes) {
    index_t each = 0;
    for (int k = 0; k != tracks; ++k) each += rows_of(l.tracks[k], kept) * l.tracks[k].size;
    constexpr index_t longest = 32 * threads;
    return each == 0 ? 0 : lesser(bytes / each / warp_threads * warp_threads, longest);
  }

  /// Sets the parameters that describe the operands, and returns the bytes of shared memory.
  static index_t lay_out(params& p, const loop& l, const kept_axes& kept, index_t length) {
    index_t bytes = length * index_t{sizeof(span_member)};
    p.shares_rest = true;
    for (int k = 0; k != tracks; ++k) {
      const index_t rows = rows_of(l.tracks[k], kept);
      p.origin[k] = static_cast<int>(bytes);
      p.pitch[k] = rows == 1 ? 0 : static_cast<int>(length * l.tracks[k].size);
      bytes += rows * length * l.tracks[k].size;
      if (k > 0 && p.pitch[k] != 0) p.shares_rest = false;
      p.in_vectors[k] = has_aligned_rows(l, kept, l.tracks[k]);
    }
    return greater<index_t>(bytes, sizeof(A) * results_per_thread * threads);
  }

  STRATA_ANY_SIDE
  template <class ThreadBlock>
  STRATA_DEVICE static void run(const params& p, ThreadBlock& block) {
    const unsigned bundle = p.blocks_per_bundle.quotient(block.number());
    const unsigned place = block.number() - bundle * p.blocks_per_bundle.divisor;
    const unsigned row = p.teams_in_row.quotient(place);
    const unsigned column = (place - row * p.teams_in_row.divisor) * results_per_thread;
    // Results beyond the end repeat the last one.
    index_t in_row[tracks + 2];
    STRATA_UNROLL
    for (int k = 0; k < tracks + 2; ++k) in_row[k] = p.start[k];
    p.other_kept.add_to(in_row, row);
    result_starts first;
    STRATA_UNROLL
    for (int j = 0; j < results_per_thread; ++j) {
      STRATA_UNROLL
      for (int k = 0; k < tracks; ++k)
        first[j][k] = in_row[k] + lesser(column + j, p.length - 1) * p.column_stride[k];
    }

    const block_results results{
        first, p.partials + index_t{row} * p.length + column,
        static_cast<int>(lesser<unsigned>(p.length - column, results_per_thread))};
    const unsigned end = lesser((bundle + 1) * p.in_bundle, p.span_count);
    STRATA_ROLLED
    for (unsigned span = bundle * p.in_bundle; span < end; ++span) {
      run_span(p, block, reinterpret_cast<const span_header*>(p.tables)[span], results);
      block.barrier();  // the next span overwrites shared memory, and may read the partials
    }
  }

 private:
  static constexpr int small_team = 16;  // accumulators that one thread combines
  using result_starts = index_t[results_per_thread][tracks + 1];

  /// The results that a thread block works on.
  struct block_results {
    const result_starts& first;
    A* partials;  // in the first row
    int count;
  };

  STRATA_ANY_SIDE
  template <class ThreadBlock>
  STRATA_DEVICE static void run_span(const params& p, ThreadBlock& block, span_header span,
                                     const block_results& results) {
    char* const shared = block.shared_memory();
    block.each([&](thread_state& own, int thread) {
      const auto* const places = reinterpret_cast<const span_thread*>(p.tables + span.table);
      own.place = places[thread];
      const int member_bytes = span.members * int{sizeof(span_member)};
      for (int at = thread * 16; at < member_bytes; at += threads * 16)
        async_copy_16(shared + at, reinterpret_cast<const char*>(places + threads) + at);
      (copy_elements<Slots>(p, span, results.first, shared, thread), ...);
      const bool continues = own.place.number == 0 && own.place.partial < 0;
      if (own.place.partial < 0) own.place.partial = ~own.place.partial;
      const A* const from = results.partials + own.place.partial * p.results;
      STRATA_UNROLL
      for (int j = 0; j < results_per_thread; ++j)
        own.so_far[j].value = continues && j < results.count ? from[j] : p.reducer.identity;
      wait_for_async_copies();
    });
    block.barrier();
    block.each([&](thread_state& own, int) {
      if constexpr (tracks > 1) {
        if (p.shares_rest) return accumulate<true>(p, span, results.first, shared, own);
      }
      accumulate<false>(p, span, results.first, shared, own);
    });

    // The teams combine their accumulators in the memory that the elements had. Large teams first
    // halve theirs, as a tree.
    block.barrier();
    auto* const handed_on = reinterpret_cast<cell<A>*>(shared);
    STRATA_ROLLED
    for (int half = (1 << bits_for(span.largest_team - 1)) / 2; half >= small_team; half /= 2) {
      block.each([&](thread_state& own, int thread) {
        if (half > own.place.number || own.place.number >= 2 * half) return;
        STRATA_UNROLL
        for (int j = 0; j < results_per_thread; ++j)
          handed_on[j * threads + thread].value = own.so_far[j].value;
      });
      block.barrier();
      block.each([&](thread_state& own, int thread) {
        if (own.place.number >= half || own.place.number + half >= own.place.team) return;
        STRATA_UNROLL
        for (int j = 0; j < results_per_thread; ++j)
          accumulate_into(p.reducer.op, own.so_far[j].value,
                          handed_on[j * threads + thread + half].value);
      });
    }
    block.each([&](thread_state& own, int thread) {
      if (own.place.number >= lesser<int>(own.place.team, small_team)) return;
      STRATA_UNROLL
      for (int j = 0; j < results_per_thread; ++j)
        handed_on[j * threads + thread].value = own.so_far[j].value;
    });
    block.barrier();
    // Each of a team's first threads then finishes another result.
    block.each([&](thread_state& own, int thread) {
      const int count = lesser<int>(own.place.team, small_team);
      STRATA_ROLLED
      for (int j = own.place.number; j < results.count && count > 0; j += count) {
        const cell<A>* const from = handed_on + j * threads + thread - own.place.number;
        A total = from[0].value;
        STRATA_ROLLED
        for (int k = 1; k < count; ++k) accumulate_into(p.reducer.op, total, from[k].value);
        results.partials[own.place.partial * p.results + j] = total;
      }
    });
  }

  static index_t rows_of(const track& t, const kept_axes& kept) {
    return kept.rank > 0 && t.stride[0] != 0 ? results_per_thread : 1;
  }

  static bool has_aligned_rows(const loop& l, const kept_axes& kept, const track& t) {
    index_t offsets = t.address();
    for (int d = 0; d < kept.rank; ++d) offsets |= t.stride[d];
    index_t dense = t.size;
    for (int d = kept.rank; d < l.rank; dense *= l.extent[d++]) {
      if (t.stride[d] != dense) return false;
    }
    return offsets % pack_bytes == 0 && is_power_of_two(t.size);
  }

  template <class Slot>
  STRATA_DEVICE static void copy_elements([[maybe_unused]] const params& p,
                                          [[maybe_unused]] const span_header& span,
                                          [[maybe_unused]] const result_starts& first,
                                          [[maybe_unused]] char* shared,
                                          [[maybe_unused]] int thread) {
    if constexpr (is_element<Slot>) {
      using T = typename Slot::type;
      constexpr int k = Slot::track;
      const auto for_each_row = [&](unsigned to, index_t from, const auto& copy) {
        STRATA_UNROLL
        for (int j = 0; j < results_per_thread; ++j) {
          if (j == 0 || p.pitch[k] != 0)
            copy(shared + p.origin[k] + j * p.pitch[k] + to, p.data[k] + first[j][k] + from);
        }
      };
      const unsigned in_vectors =
          p.in_vectors[k] ? span.length * Slot::size / pack_bytes * pack_bytes : 0;
      for (unsigned at = thread * pack_bytes; at < in_vectors; at += threads * pack_bytes) {
        for_each_row(at, index_t{span.first} * Slot::size + at,
                     [](char* to, const char* from) { async_copy_16(to, from); });
      }
      for (unsigned i = in_vectors / Slot::size + thread; i < span.length; i += threads) {
        index_t offsets[tracks + 1] = {};
        p.reduced.add_to(offsets, span.first + i);
        for_each_row(i * Slot::size, offsets[k], [](char* to, const char* from) {
          if constexpr (alignof(T) >= 4) {
            STRATA_UNROLL
            for (int byte = 0; byte < Slot::size; byte += 4) async_copy_4(to + byte, from + byte);
          } else {
            *reinterpret_cast<T*>(to) = *reinterpret_cast<const T*>(from);
          }
        });
      }
    }
  }

  /// A slot's argument for one member of result j. The kernel is bound by shared memory, so with
  /// SharesRest the compiler is shown that it need read most operands only once.
  template <class Slot, bool SharesRest>
  STRATA_DEVICE static decltype(auto) argument(const params& p, [[maybe_unused]] const index_t* at,
                                               [[maybe_unused]] const char* shared,
                                               [[maybe_unused]] int j,
                                               [[maybe_unused]] int member) {
    if constexpr (is_element<Slot>) {
      constexpr int k = Slot::track;
      const int row = SharesRest && k > 0 ? 0 : j;
      return reinterpret_cast<const typename Slot::type*>(shared + p.origin[k] +
                                                          row * p.pitch[k])[member];
    } else {
      return argument_of<Slot>(p.calls).make(nullptr, at + Slot::track, false);
    }
  }

  template <bool SharesRest>
  STRATA_DEVICE static void accumulate(const params& p, const span_header& span,
                                       const result_starts& first, const char* shared,
                                       thread_state& own) {
    STRATA_ROLLED
    for (int m = own.place.begin + own.place.number; m < own.place.end; m += own.place.team) {
      const span_member member = reinterpret_cast<const span_member*>(shared)[m];
      index_t offsets[tracks + 1] = {};
      p.reduced.add_to(offsets, span.first + member);
      STRATA_UNROLL
      for (int j = 0; j < results_per_thread; ++j) {
        index_t at[tracks + 1];
        STRATA_UNROLL
        for (int k = 0; k < tracks; ++k) at[k] = first[j][k] + offsets[k];
        accumulate_into(p.reducer.op, own.so_far[j].value,
                        static_cast<A>(p.calls.function(
                            as_lvalue(argument<Slots, SharesRest>(p, at, shared, j, member))...)));
      }
    }
  }
};

}  // namespace strata::inline STRATA_ABI::detail
