// The branchless `log` and `log10`.
#pragma once

#include "exponential.hpp"

namespace strata::inline STRATA_ABI::detail::branchless {

/// The number `(1 + f) * 2^k`, where `1 + f` is between `sqrt(1/2)` and `sqrt(2)`.
template <class T>
struct log_parts {
  T f, k;
};

/// The parts of `x / 2^Shift`, for a positive normal `x` whose exponent may run into the sign bit.
template <int Shift, class T>
STRATA_MATH log_parts<T> split_normal(T x) {
  constexpr bits_t<T> unit = bits_t<T>{1} << fraction_bits<T>;
  const bits_t<T> least = to_bits(static_cast<T>(0.7071067811865476));
  const bits_t<T> moved = to_bits(x) + (to_bits(T(1)) - least);
  // Only AVX-512 converts 64-bit integers, so the exponent goes into the lowest bits of a real.
  const T exponent = from_bits<T>(to_bits(first_whole<T>) | moved / unit);
  return {from_bits<T>(moved % unit + least) - 1,
          exponent - (first_whole<T> + exponent_bias<T> + Shift)};
}

/// The parts of a positive finite `x`. A subnormal is made normal by a multiplication.
template <class T>
STRATA_MATH log_parts<T> split_positive(T x) {
  constexpr bits_t<T> unit = bits_t<T>{1} << fraction_bits<T>;
  const T raised = from_bits<T>(to_bits(x) + 64 * unit);
  return split_normal<64>(select(to_bits(x) < unit, x * T(0x1p64), raised));
}

template <class T>
STRATA_MATH bool is_positive_and_finite(T x) {
  return both(x > 0, x < infinity<T>);
}

/// `(2 * atanh(s) - 2 * s) / s^3` for `z = s^2 < 0.0295`.
template <class T>
STRATA_MATH T log_series(T z) {
  if constexpr (is_float<T>) {
    return polynomial(z, 0x1.55555cp-1f, 0x1.997c1p-2f, 0x1.2eebdap-2f);
  } else {
    return polynomial(z, 0x1.5555555555558p-1, 0x1.99999999951f5p-2, 0x1.2492492e0b70cp-2,
                      0x1.c71c62c42db89p-3, 0x1.7462be245eae3p-3, 0x1.39fd25d62ab23p-3,
                      0x1.2b6776a1bf0b9p-3);
  }
}

/// `log(1 + f)`, which is `2 * atanh(s)` for `s = f / (2 + f)`. Since `2 * s = f - s * f`, the
/// rounding of `s` touches only the lesser term.
template <class T>
STRATA_MATH T log_one_plus(T f) {
  const T s = f / (2 + f);
  const T z = s * s;
  return multiply_add(s, multiply_add(z, log_series(z), -f), f);
}

/// `result` if `x` is positive and finite, and otherwise the logarithm of `x` to any base.
template <class T>
STRATA_MATH T with_log_limits(T x, T result) {
  if (rarely(!is_positive_and_finite(x))) {
    const T others = select(to_bits(x) < to_bits(infinity<T>), result, not_a_number<T>);
    return select(size_of(x) == 0, -infinity<T>,
                  select(to_bits(x) == to_bits(infinity<T>), x, others));
  }
  return result;
}

template <class T>
STRATA_MATH T log(T x) {
  const log_parts<T> p = split_positive(x);
  const T low = multiply_add(p.k, log_two_low<T>, log_one_plus(p.f));
  return with_log_limits(x, multiply_add(p.k, log_two_high<T>, low));
}

template <class T>
STRATA_MATH T log10(T x) {
  constexpr T log10_two_high = by_type<T>(0x1.344p-2f, 0x1.34413509f8p-2);
  constexpr T log10_two_low = by_type<T>(0x1.3509f8p-18f, -0x1.80433b83b532ap-44);
  constexpr T log10_e = static_cast<T>(0.4342944819032518);
  const log_parts<T> p = split_positive(x);
  const T low = multiply_add(log_one_plus(p.f), log10_e, p.k * log10_two_low);
  return with_log_limits(x, multiply_add(p.k, log10_two_high, low));
}

}  // namespace strata::inline STRATA_ABI::detail::branchless
