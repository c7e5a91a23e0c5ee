// The kernel that finds the quantiles of lanes of keys, by radix selection.
//
// A team of threads takes a lane. Each round divides the range that holds the wanted rank into 256
// bins, counts the lane's keys in each, and narrows the range to one bin. The counts are integers,
// so the order of the atomic additions does not show in the result.
#pragma once

#include "../core/numeric/atomic.hpp"
#include "../plan/gpu/axis_offsets.hpp"
#include "ranks.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A cooperative kernel (gpu/cooperative.hpp).
template <class T>
struct select_kernel {
  using key = typename sort_keys<T>::key;
  using word = unsigned_t<greater<int>(sizeof(key), 4)>;  // a key, as atomics take it
  static constexpr int threads = thread_block_size;
  static constexpr int least_blocks = 0;
  static constexpr int digit_bits = 8;
  static constexpr int bins = 1 << digit_bits;
  static constexpr int bins_in_group = 16;

  struct params {
    quantile_rule<T> rule;
    key* keys;
    unsigned lanes, length;
    int team_shift;  // log2 of the threads in a team; 0 for short lanes
    mean_t<T>* results;
    axis_offsets<max_rank, 1> places;  // of the lanes' results
  };

  /// In shared memory, for each team.
  struct team_state {
    unsigned counts[bins], group_counts[bins / bins_in_group];
    word low, high, above;  // the range; the least key beyond it
    unsigned numbers, rank, in_range;
  };

  struct thread_state {};

  /// log2 of the threads for lanes of that length.
  static int team_shift_for(index_t length) {
    constexpr index_t keys_for_a_thread = 16;
    return length <= short_lane
               ? 0
               : log2_down(clamped<index_t>(length / keys_for_a_thread, warp_threads, threads));
  }
  static index_t shared_bytes(int team_shift) {
    return team_shift == 0 ? 0 : (threads >> team_shift) * index_t{sizeof(team_state)};
  }

  STRATA_ANY_SIDE
  template <class ThreadBlock>
  STRATA_DEVICE static void run(const params& p, ThreadBlock& block) {
    // Calls `work(team, lane, member)` on all threads that have a lane, and waits for them all.
    const auto phase = [&](const auto& work) {
      block.each([&](thread_state&, int thread) {
        const unsigned lane = (block.number() * threads + thread) >> p.team_shift;
        auto* const teams = reinterpret_cast<team_state*>(block.shared_memory());
        if (lane < p.lanes)
          work(teams + (p.team_shift == 0 ? 0 : thread >> p.team_shift), lane,
               thread & ((1U << p.team_shift) - 1));
      });
      block.barrier();
    };
    if (p.team_shift == 0) {
      return phase([&](team_state*, unsigned lane, unsigned) {
        store(p, lane, quantile_by_partitions(p.rule, p.keys + index_t{lane} * p.length, p.length));
      });
    }
    phase([&](team_state* s, unsigned, unsigned member) {
      for (unsigned bin = member; bin < bins; bin += 1U << p.team_shift) s->counts[bin] = 0;
      if (member != 0) return;
      s->low = sort_keys<T>::highest();
      s->high = s->numbers = 0;
    });
    phase([&](team_state* s, unsigned lane, unsigned member) { find_range(p, *s, lane, member); });
    phase([&](team_state* s, unsigned, unsigned member) {
      if (member != 0) return;
      s->in_range = s->numbers;
      s->above = s->high;
      if (!p.rule.is_defined(s->numbers, p.length)) s->low = s->high;
      s->rank = s->numbers > 0 ? static_cast<unsigned>(p.rule.lower_rank(s->numbers)) : 0;
    });
    STRATA_ROLLED
    for (int round = 0; round < int{sizeof(key)} * 8 / digit_bits; ++round) {
      phase([&](team_state* s, unsigned lane, unsigned member) { count(p, *s, lane, member); });
      phase([&](team_state* s, unsigned, unsigned member) {
        if (member >= bins / bins_in_group || s->low == s->high) return;
        unsigned sum = 0;
        // Each thread starts at another bin of its group, so that they read different banks.
        for (unsigned k = 0; k < bins_in_group; ++k)
          sum += s->counts[member * bins_in_group + (k + member) % bins_in_group];
        s->group_counts[member] = sum;
      });
      phase([&](team_state* s, unsigned, unsigned member) {
        if (member == 0 && s->low != s->high) narrow(*s);
      });
      phase([&](team_state* s, unsigned, unsigned member) {
        for (unsigned bin = member; bin < bins; bin += 1U << p.team_shift) s->counts[bin] = 0;
      });
    }
    phase([&](team_state* s, unsigned lane, unsigned member) { find_above(p, *s, lane, member); });
    phase([&](team_state* s, unsigned lane, unsigned member) {
      if (member != 0) return;
      const word upper = s->rank + 1 < s->in_range ? s->low : s->above;
      store(p, lane,
            p.rule.is_defined(s->numbers, p.length)
                ? p.rule.between(static_cast<key>(s->low), static_cast<key>(upper), s->numbers)
                : p.rule.undefined());
    });
  }

 private:
  /// Visits this thread's keys, with several loads in flight.
  template <class Visit>
  STRATA_DEVICE static void for_each_key(const params& p, unsigned lane, unsigned member,
                                         const Visit& visit) {
    constexpr int batch = 4;
    const key* const keys = p.keys + index_t{lane} * p.length;
    const unsigned step = 1U << p.team_shift;
    STRATA_ROLLED
    for (unsigned first = member; first < p.length; first += batch * step) {
      word loaded[batch];
      STRATA_UNROLL
      for (int u = 0; u < batch; ++u) loaded[u] = keys[lesser(first + u * step, p.length - 1)];
      STRATA_UNROLL
      for (int u = 0; u < batch; ++u) {
        if (first + u * step < p.length) visit(loaded[u]);
      }
    }
  }

  STRATA_DEVICE static void find_range(const params& p, team_state& s, unsigned lane,
                                       unsigned member) {
    const word highest = sort_keys<T>::highest();
    word low = highest;
    word high = 0;
    unsigned numbers = 0;
    for_each_key(p, lane, member, [&](word one) {
      if (one > highest) return;
      low = lesser(low, one);
      high = greater(high, one);
      ++numbers;
    });
    atomic_min(s.low, low);
    atomic_max(s.high, high);
    atomic_add(s.numbers, numbers);
  }

  STRATA_DEVICE static int shift_of(const team_state& s) {
    return greater(bit_width(s.high - s.low) - digit_bits, 0);
  }

  STRATA_DEVICE static void count(const params& p, team_state& s, unsigned lane, unsigned member) {
    const word low = s.low;
    const word span = s.high - low;
    const int shift = shift_of(s);
    if (span == 0) return;
    for_each_key(p, lane, member, [&](word one) {
      if (one - low <= span) atomic_add(s.counts[(one - low) >> shift], 1U);
    });
  }

  STRATA_DEVICE static void narrow(team_state& s) {
    unsigned rank = s.rank;
    unsigned bin = 0;
    for (; rank >= s.group_counts[bin / bins_in_group]; bin += bins_in_group)
      rank -= s.group_counts[bin / bins_in_group];
    while (rank >= s.counts[bin]) rank -= s.counts[bin++];
    const int shift = shift_of(s);
    s.low += word{bin} << shift;
    s.high = s.low + lesser<word>((word{1} << shift) - 1, s.high - s.low);
    s.rank = rank;
    s.in_range = s.counts[bin];
  }

  STRATA_DEVICE static void find_above(const params& p, team_state& s, unsigned lane,
                                       unsigned member) {
    if (s.rank + 1 < s.in_range || !p.rule.is_defined(s.numbers, p.length)) return;
    const word low = s.low;
    word least = ~word{0};
    for_each_key(p, lane, member,
                 [&](word one) { least = one > low ? lesser(least, one) : least; });
    atomic_min(s.above, least);
  }

  STRATA_DEVICE static void store(const params& p, unsigned lane, const mean_t<T>& value) {
    index_t at = 0;
    p.places.add_to(&at, lane);
    p.results[at] = value;
  }
};

}  // namespace strata::inline STRATA_ABI::detail
