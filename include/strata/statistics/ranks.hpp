// What every way of finding a quantile shares: which two elements of a sorted lane it lies between,
// and how it follows from those. The method is NumPy's default, "linear".
#pragma once

#include "../algorithms/sort_keys.hpp"
#include "../core/seq.hpp"
#include "../reduce/accumulators.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class T>
struct quantile_rule {
  using key = typename sort_keys<T>::key;
  using result = mean_t<T>;

  /// Whether a lane has a quantile, given how many of its elements are not NaN.
  STRATA_HD bool is_defined(index_t numbers, index_t length) const {
    return numbers > 0 && (skips_nan || numbers == length);
  }
  STRATA_HD static result undefined() { return static_cast<result>(__builtin_nanf("")); }

  /// The *rank* of the lower element, which is its index in the sorted lane.
  STRATA_HD index_t lower_rank(index_t numbers) const {
    return lesser(static_cast<index_t>(position(numbers)), numbers - 1);
  }
  STRATA_HD index_t upper_rank(index_t numbers) const {
    return lesser(lower_rank(numbers) + 1, numbers - 1);
  }

  /// Interpolates from the nearer element, so that the result never lies beyond either.
  STRATA_HD result between(key lower, key upper, index_t numbers) const {
    const auto a = static_cast<double>(sort_keys<T>::value(lower));
    const auto b = static_cast<double>(sort_keys<T>::value(upper));
    const double t = position(numbers) - static_cast<double>(lower_rank(numbers));
    const double gap = b - a;
    const bool is_finite = gap - gap == 0;  // NOLINT(misc-redundant-expression)
    return static_cast<result>(t == 0 || a == b ? a
                               : !is_finite     ? a * (1 - t) + b * t
                               : t < 0.5        ? a + gap * t
                                                : b - gap * (1 - t));
  }

  double q;
  bool skips_nan;

 private:
  /// It must be rounded before the rank is subtracted, or a whole number would not give 0.
  STRATA_HD double position(index_t numbers) const {
#ifdef __CUDA_ARCH__
    return __dmul_rn(q, static_cast<double>(numbers - 1));
#else
    const volatile double rounded = q * static_cast<double>(numbers - 1);
    return rounded;
#endif
  }
};

/// The number of binary digits in a number.
STRATA_HD inline int bit_width(unsigned long number) {
#ifdef __CUDA_ARCH__
  return 64 - __clzll(static_cast<long long>(number));
#else
  return number == 0 ? 0 : 64 - __builtin_clzl(number);
#endif
}

/// Lanes up to this long are not worth counting digits for.
inline constexpr index_t short_lane = 64;

/// The quantile of a short lane of keys, within one thread. It reorders the keys.
template <class T, class Key>
STRATA_HD mean_t<T> quantile_by_partitions(const quantile_rule<T>& rule, Key* keys,
                                           index_t length) {
  index_t numbers = 0;
  for (index_t i = 0; i < length; ++i) numbers += keys[i] <= sort_keys<T>::highest() ? 1 : 0;
  if (!rule.is_defined(numbers, length)) return rule.undefined();
  const index_t rank = rule.lower_rank(numbers);
  const Key lower = seq::nth_element(view<Key, 1, managed>(keys, {length}), rank);
  Key upper = keys[rule.upper_rank(numbers)];
  for (index_t i = rank + 1; i < length; ++i) upper = lesser(upper, keys[i]);
  return rule.between(lower, upper, numbers);
}

}  // namespace strata::inline STRATA_ABI::detail
