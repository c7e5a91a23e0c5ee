// Finds the quantiles of lanes that are too long to hold, or too few to share among the threads.
//
// Each pass over the operand finds the next digit of two keys in each lane: those at the lower and
// the upper rank. It counts the digits of the keys that start as those two do, with `bincount`. So
// it needs no copy of the operand, and its result does not depend on any order.
#pragma once

#include <vector>

#include "../algorithms/bincount.hpp"
#include "ranks.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The leading digits of a lane's two keys that are known so far.
struct known_digits {
  unsigned long lower, upper;
};

/// An element's bin, or -1. Each lane has bins for its lower key, and then bins for its upper key,
/// which stay empty for as long as both start alike.
template <class T>
struct digit_bin {
  int shift, bits;

  STRATA_HD index_t operator()(const T& x, index_t lane, const known_digits& known) const {
    const unsigned long key = sort_keys<T>::of(x);
    const unsigned long leading = key >> shift >> bits;
    const auto digit = static_cast<index_t>(key >> shift & ((1UL << bits) - 1));
    if (key > sort_keys<T>::highest()) return -1;
    return leading == known.lower   ? (2 * lane << bits) + digit
           : leading == known.upper ? ((2 * lane + 1) << bits) + digit
                                    : -1;
  }
};

/// Appends to `digits` the one that holds a rank, and makes the rank count from that digit's start.
inline void append_digit(const index_t* counts, int bits, unsigned long& digits, index_t& rank) {
  index_t digit = 0;
  // The limit matters only for an operand that changes between the passes.
  while (digit + 1 < index_t{1} << bits && rank >= counts[digit]) rank -= counts[digit++];
  digits = digits << bits | static_cast<unsigned long>(digit);
}

inline namespace STRATA_BUILD {

/// `results` is contiguous, and has an extent of 1 on the axes of a lane. This waits for each pass.
template <class T, class Executor, int N, class Space, class X>
void quantile_in_passes(const char* call, const Executor& on, const quantile_rule<T>& rule,
                        const view<mean_t<T>, N, Space>& results, index_t length, const X& x) {
  constexpr int key_bits = 8 * sizeof(typename sort_keys<T>::key);
  const index_t lanes = results.size();
  // Up to 11 bits a pass, while all bins take at most 2 MiB.
  const int most_bits = clamped(log2_down((1 << 17) / lanes), 4, 11);
  struct wanted_ranks {
    index_t numbers, lower, upper;
  };
  std::vector<wanted_ranks> wanted(lanes);
  array<known_digits, N> known(results.shape());
  const offsets_operand<N> lane_number{{}, {results.shape(), results.strides()}};

  for (int left = key_bits; left > 0;) {
    const int bits = static_cast<int>(divide_up(left, divide_up(left, most_bits)));
    const bool is_first = left == key_bits;
    left -= bits;
    const auto uploaded = strata::to<working_space<Executor>>(on, known);
    const auto bins =
        make_expression(call, digit_bin<T>{left, bits}, x, lane_number, as_operand(uploaded));
    const auto counts =
        strata::to<host>(on, sum_into_bins<index_t>(call, on, bins, 1, 2 * lanes << bits));
    for (index_t lane = 0; lane < lanes; ++lane) {
      const index_t* const own = counts.data() + (2 * lane << bits);
      wanted_ranks& ranks = wanted[lane];
      if (is_first) {
        for (index_t digit = 0; digit < index_t{1} << bits; ++digit) ranks.numbers += own[digit];
        ranks.lower = rule.lower_rank(ranks.numbers);
        ranks.upper = rule.upper_rank(ranks.numbers);
      }
      known_digits& digits = known.data()[lane];
      append_digit(own + (digits.lower == digits.upper ? 0 : index_t{1} << bits), bits,
                   digits.upper, ranks.upper);
      append_digit(own, bits, digits.lower, ranks.lower);
    }
  }

  using key = typename sort_keys<T>::key;
  array<mean_t<T>, N> found(results.shape(), uninitialized);
  for (index_t lane = 0; lane < lanes; ++lane) {
    const known_digits& keys = known.data()[lane];
    const index_t numbers = wanted[lane].numbers;
    found.data()[lane] =
        rule.is_defined(numbers, length)
            ? rule.between(static_cast<key>(keys.lower), static_cast<key>(keys.upper), numbers)
            : rule.undefined();
  }
  copy_views(call, on, results, found.view());
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail
