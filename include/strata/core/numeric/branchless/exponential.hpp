// The branchless `exp`, `sinh`, `cosh` and `tanh`.
#pragma once

#include "tools.hpp"

namespace strata::inline STRATA_ABI::detail::branchless {

// log(2) in two parts. The product of the first and any exponent is exact.
template <class T>
inline constexpr T log_two_high = by_type<T>(0x1.62e4p-1f, 0x1.62e42fefa4p-1);
template <class T>
inline constexpr T log_two_low = by_type<T>(0x1.7f7d1cp-20f, -0x1.8432a1b0e2634p-43);
template <class T>
inline constexpr T inverse_log_two = static_cast<T>(1.4426950408889634);

/// Beyond this, `exp` gives infinity or zero.
template <class T>
inline constexpr T exp_limit = by_type<T>(110, 750);

/// `(exp(r) - 1 - r) / r^2` for `|r| <= log(2) / 2`.
template <class T>
STRATA_MATH T exp_series(T r) {
  if constexpr (is_float<T>) {
    return polynomial(r, 0x1p-1f, 0x1.5554dcp-3f, 0x1.555518p-5f, 0x1.120cp-7f, 0x1.6d119ap-10f);
  } else {
    return polynomial(r, 0x1p-1, 0x1.5555555555557p-3, 0x1.5555555555556p-5, 0x1.11111111100b6p-7,
                      0x1.6c16c16c162bfp-10, 0x1.a01a01abfc8ddp-13, 0x1.a01a01a6e448ep-16,
                      0x1.71de01f07539bp-19, 0x1.27e4db3f36203p-22, 0x1.af4e70dd7207dp-26,
                      0x1.1f7350a074034p-29);
  }
}

/// `2^k`, where the lowest bits of `k` hold an exponent of a normal T.
template <class T>
STRATA_MATH T power_of_two(bits_t<T> k) {
  return from_bits<T>((k + exponent_bias<T>) << fraction_bits<T>);
}

/// `x * 2^k`. It takes two steps, so that the result can overflow or be subnormal.
template <class T>
STRATA_MATH T scaled(T x, bits_t<T> k) {
  const bits_t<T> half = k >> 1;
  return x * power_of_two<T>(half) * power_of_two<T>(k - half);
}

/// The number `(1 + excess) * 2^k`. Only the lowest bits of `k` count.
template <class T>
struct exp_parts {
  T excess;
  bits_t<T> k;
};

/// `exp(x)`, for `|x| <= exp_limit` or NaN.
template <class T>
STRATA_MATH exp_parts<T> split_exp(T x) {
  const T rounded = multiply_add(x, inverse_log_two<T>, rounder<T>);
  const T k = rounded - rounder<T>;
  const T r = multiply_add(k, -log_two_low<T>, multiply_add(k, -log_two_high<T>, x));
  return {multiply_add(r * r, exp_series(r), r), to_bits(rounded)};
}

/// The lesser of `x` and `limit`, or NaN if `x` is.
template <class T>
STRATA_MATH T at_most(T x, T limit) {
  return select(x > limit, limit, x);
}

template <class T>
STRATA_MATH T exp(T x) {
  const exp_parts<T> e = split_exp(x);
  const T result = scaled(1 + e.excess, e.k);
  if (rarely(!(real_fabs(x) <= exp_limit<T>))) {
    const T limit = select(sign_of(x) == 0, infinity<T>, T(0));
    return select(size_of(x) > to_bits(infinity<T>), result, limit);
  }
  return result;
}

/// `exp(size) / 2`, which is finite a little further than `exp(size)`.
template <class T>
STRATA_MATH T half_exp(T size) {
  const exp_parts<T> e = split_exp(at_most(size, exp_limit<T>));
  return scaled(1 + e.excess, e.k - 1);
}

template <class T>
STRATA_MATH T cosh(T x) {
  const T half = half_exp(real_fabs(x));
  return half + T(0.25) / half;
}

/// `(sinh(x) - x) / x^3` for `z = x^2 <= 1`.
template <class T>
STRATA_MATH T sinh_series(T z) {
  if constexpr (is_float<T>) {
    return polynomial(z, 0x1.555562p-3f, 0x1.1103e4p-7f, 0x1.a8dc1p-13f);
  } else {
    return polynomial(z, 0x1.5555555555555p-3, 0x1.11111111110fdp-7, 0x1.a01a01a01ee7p-13,
                      0x1.71de3a4e14f4p-19, 0x1.ae6460fae3728p-26, 0x1.611cb330c1fe8p-33,
                      0x1.b41232cf9950fp-41);
  }
}

template <class T>
STRATA_MATH T sinh(T x) {
  const T size = real_fabs(x);
  const T z = size * size;
  const T half = half_exp(size);
  const T near_zero = multiply_add(size * z, sinh_series(z), size);
  return flip(select(size < 1, near_zero, half - T(0.25) / half), sign_of(x));
}

template <class T>
STRATA_MATH T tanh(T x) {
  const exp_parts<T> e = split_exp(2 * at_most(real_fabs(x), T(20)));  // tanh(20) rounds to 1
  const T scale = power_of_two<T>(e.k);
  const T exp_minus_one = multiply_add(scale, e.excess, scale - 1);
  return flip(exp_minus_one / (exp_minus_one + 2), sign_of(x));
}

}  // namespace strata::inline STRATA_ABI::detail::branchless
