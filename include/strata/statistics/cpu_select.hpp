// Finds the quantile of a lane of keys on the CPU, by radix selection.
//
// Each round divides the range of the remaining keys into equal bins, counts the keys in each, and
// keeps only those of the bin that holds the wanted rank.
#pragma once

#include "../cpu/isa.hpp"
#include "ranks.hpp"

namespace strata::inline STRATA_ABI::detail {

/// In the form that `multiversioned` takes. It overwrites the keys.
template <class T>
struct cpu_lane_select {
  using key = typename sort_keys<T>::key;

  template <isa>
  STRATA_INLINE static void run(const quantile_rule<T>& rule, key* keys, index_t length,
                                mean_t<T>& result) {
    if (length <= short_lane) return void(result = quantile_by_partitions(rule, keys, length));
    key_range range = range_of(keys, length);
    const index_t numbers = range.numbers;
    if (!rule.is_defined(numbers, length)) return void(result = rule.undefined());

    index_t rank = rule.lower_rank(numbers);
    key above = range.high;  // the least key of those that were dropped for being too great
    while (range.low != range.high && length > few) {
      const int bits = lesser(bit_width(length) - 2, most_bits);
      const int shift = greater(bit_width(range.high - range.low) - bits, 0);
      const index_t bin = find_bin(keys, length, range, shift, rank);
      const auto low = static_cast<key>(range.low + (static_cast<key>(bin) << shift));
      const auto span =
          lesser(static_cast<key>((1UL << shift) - 1), static_cast<key>(range.high - low));
      length = keep_within(keys, length, low, span, above);
      range = range_of(keys, length);
    }
    // If the range is a single key, NaN may be left among the keys, but sorts after it.
    key lower = range.low;
    key upper = rank + 1 < range.numbers ? range.high : above;
    if (range.low != range.high) {
      lower = seq::nth_element(view<key, 1, managed>(keys, {length}), rank);
      for (index_t i = rank + 1; i < length; ++i) upper = lesser(upper, keys[i]);
    }
    result = rule.between(lower, upper, numbers);
  }

 private:
  static constexpr int most_bits = 11;  // of a bin's number; the counts then stay in the L1 cache
  static constexpr index_t few = 16;
  static constexpr int group = 16;  // keys that are tested together for one to keep

  struct key_range {
    key low, high;
    index_t numbers;
  };

  /// Leaves out NaN.
  STRATA_INLINE static key_range range_of(const key* keys, index_t length) {
    const key highest = sort_keys<T>::highest();
    key low = highest;
    key high = 0;
    unsigned numbers = 0;
    for (index_t i = 0; i < length; ++i) {
      low = lesser(low, keys[i]);
      high = greater<key>(high, keys[i] & static_cast<key>(-key{keys[i] <= highest}));
      numbers += keys[i] <= highest ? 1 : 0;
    }
    return {low, high, numbers};
  }

  /// Returns the bin that holds a rank, and makes the rank count from that bin's start.
  STRATA_INLINE static index_t find_bin(const key* keys, index_t length, const key_range& range,
                                        int shift, index_t& rank) {
    // NaN is counted in the last bin, where it sorts after the wanted rank.
    const auto last = static_cast<key>(static_cast<key>(range.high - range.low) >> shift);
    unsigned counts[1 << most_bits];
    __builtin_memset(counts, 0, (last + 1UL) * sizeof *counts);
    constexpr index_t batch = 256;
    for (index_t done = 0; done < length; done += batch) {
      const index_t count = lesser(batch, length - done);
      unsigned bins[batch];
      for (index_t i = 0; i < count; ++i)
        bins[i] = lesser<key>(static_cast<key>(keys[done + i] - range.low) >> shift, last);
      for (index_t i = 0; i < count; ++i) ++counts[bins[i]];
    }
    index_t bin = 0;
    while (rank >= counts[bin]) rank -= counts[bin++];
    return bin;
  }

  /// Moves the keys from `low` to `low + span` to the front, and returns their number. Lowers
  /// `above` to the least key beyond them.
  STRATA_INLINE static index_t keep_within(key* keys, index_t length, key low, key span,
                                           key& above) {
    const auto high = static_cast<key>(low + span);
    key least = above;
    for (index_t i = 0; i < length; ++i)
      least = lesser<key>(least, keys[i] | static_cast<key>(-key{keys[i] <= high}));
    above = least;
    index_t kept = 0;
    for (index_t first = 0; first < length; first += group) {
      if (first + group <= length) {
        key nearest = static_cast<key>(~0UL);
        STRATA_KEEP_LOOP
        for (int i = 0; i < group; ++i)
          nearest = lesser(nearest, static_cast<key>(keys[first + i] - low));
        if (nearest > span) continue;
      }
      for (index_t i = first; i < lesser(first + group, length); ++i) {
        const key one = keys[i];
        keys[kept] = one;
        kept += static_cast<key>(one - low) <= span ? 1 : 0;
      }
    }
    return kept;
  }
};

}  // namespace strata::inline STRATA_ABI::detail
