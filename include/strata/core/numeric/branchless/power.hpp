// The branchless `pow` and `hypot`.
#pragma once

#include "logarithm.hpp"

namespace strata::inline STRATA_ABI::detail::branchless {

/// A power, which is valid only if the magnitude of its logarithm is below `power_limit`. Beyond
/// that, it is infinity or zero. The logarithm has the base 2 for floats, and e for doubles.
template <class T>
struct raw_power {
  T value, logarithm;
};
template <class T>
inline constexpr T power_limit = by_type<T>(160, exp_limit<double>);

/// `2^(y * log2(x))` for a positive finite `x`. The exponential magnifies the error of the
/// logarithm, so floats are computed as doubles, with short polynomials.
template <class T>
  requires is_float<T>
STRATA_MATH raw_power<T> positive_power(T x, T y) {
  const log_parts<double> p = split_normal<0, double>(x);
  const double s = p.f / (2 + p.f);
  const double log2_over_s =
      polynomial(s * s, 0x1.71547652bee3ap1, 0x1.ec709d123948p-1, 0x1.2777807dc7f0ep-1,
                 0x1.a58d345c7fd67p-2, 0x1.5cef535314c71p-2);
  const double log2_x = multiply_add(s, log2_over_s, p.k);
  const double rounded = multiply_add<double>(y, log2_x, rounder<double>);
  const double r = multiply_add<double>(y, log2_x, rounder<double> - rounded);
  const double tail =
      polynomial(r, 0x1.62e4302fc626ep-1, 0x1.ebfbe00e63baep-3, 0x1.c6af6cdbbdcc7p-5,
                 0x1.3b2a53045179ap-7, 0x1.5f0890162a90ap-10, 0x1.4413896e1ad27p-13);
  const double exp2_r = multiply_add(r, tail, 1.0);
  const double power =
      from_bits<double>(to_bits(exp2_r) + (to_bits(rounded) << fraction_bits<double>));
  return {static_cast<T>(power), static_cast<T>(y * log2_x)};
}

/// The number `high + low`, with more precision than one T has.
template <class T>
struct long_sum {
  T high, low;
};

/// `a + b` without rounding, where `a` is 0 or has no lesser exponent than `b`.
template <class T>
STRATA_MATH long_sum<T> exact_sum(T a, T b) {
  const T high = a + b;
  return {high, (a - high) + b};
}

/// The logarithm of a positive finite double to about 64 bits. Its high part has 26.
///
/// As in `log_one_plus`, `log(1 + f) = 2 * atanh(f / (2 + f))`. Here that is split into
/// `2 * atanh(s) + 2 * atanh(d)`, where `d` is tiny, and `s = 3 * u` has so few bits that the first
/// two terms of its series, `6 * u` and `18 * u^3`, are exact.
template <class T>
STRATA_MATH long_sum<T> long_log(T x) {
  const log_parts<T> p = split_positive(x);
  const T f = p.f;
  const T u = leading<16>(f / multiply_add(f, 3.0, 6.0));
  const T s = 3 * u;
  const T z = s * s;
  const T f_high = leading<32>(f);
  const T remainder = multiply_add(-s, f - f_high, multiply_add(-s, f_high, f - 2 * s));
  const T d = remainder / multiply_add(-s, f, 2 + f);

  const long_sum<T> first = exact_sum(p.k * log_two_high<T>, 2 * s);
  const long_sum<T> second = exact_sum(first.high, 2 * u * z);
  const T tail = polynomial(z, 0x1.999999999999ap-2, 0x1.2492492492524p-2, 0x1.c71c71c6ea01fp-3,
                            0x1.745d177b22bcfp-3, 0x1.3b1395976d2fp-3, 0x1.1118d458653bcp-3,
                            0x1.df7a2eafecf14p-4, 0x1.e0499f72e39b9p-4);
  const T errors = multiply_add(p.k, log_two_low<T>, first.low + second.low);
  const T with_d = multiply_add(d, multiply_add(d * d, 2.0 / 3, 2.0), errors);
  const T low = multiply_add(z * z * s, tail, with_d);
  const T high = leading<26>(second.high + low);
  return {high, (second.high - high) + low};
}

/// `exp(y * log(x))` for doubles. Before its last rounding the result is so close that a power
/// which a double can hold, such as `pow(10, 15)`, is exact.
template <class T>
  requires(!is_float<T>)
STRATA_MATH raw_power<T> positive_power(T x, T y) {
  const long_sum<T> log_x = long_log(x);
  const T y_high = leading<26>(y);
  const T high = y_high * log_x.high;
  const T low = multiply_add(y - y_high, log_x.high, y * log_x.low);

  const T rounded = multiply_add(high, inverse_log_two<T>, rounder<T>);
  const T k = rounded - rounder<T>;
  const T r_high = multiply_add(k, -log_two_high<T>, high);
  const T r_low = multiply_add(k, -log_two_low<T>, low);
  const T r = r_high + r_low;
  const long_sum<T> linear = exact_sum(1.0, r_high);
  const T exp_r = linear.high + multiply_add(r * r, exp_series(r), linear.low + r_low);
  return {scaled(exp_r, to_bits(rounded)), high};
}

/// `pow(x, y)` by C's rules for all cases, given the power of `|x|`. It works on bits alone.
template <class T>
STRATA_MATH T special_power(T x, T y, raw_power<T> raw) {
  using bits = bits_t<T>;
  const bits one = to_bits(T(1));
  const bits endless = to_bits(infinity<T>);
  const bits base = size_of(x);
  const bits count = size_of(y);
  const bool is_in_range =
      both(base - 1 < endless - 1, size_of(raw.logarithm) < to_bits(power_limit<T>));
  const T limit = select(((one - base) ^ to_bits(y)) >> sign_position<T> != 0, infinity<T>, T(0));
  const T size = select(base == one, T(1), select(is_in_range, raw.value, limit));

  // For `1 <= |y| < 2 * first_whole`, `units` has the units digit of `y` in its highest bit, and
  // the fraction below that. Any greater `y` is even.
  const bits biased = count >> fraction_bits<T>;
  const bits shift = biased + (sign_position<T> - fraction_bits<T> - exponent_bias<T>);
  const bits shifted = count << (shift % (8 * sizeof(T)));
  const bits units =
      to_bits(select(count < to_bits(2 * first_whole<T>), from_bits<T>(shifted), T(0)));
  const bool has_fraction = either(count < one, units << 1 != 0);
  const T negated = select(has_fraction, select(base - 1 < endless - 1, not_a_number<T>, size),
                           from_bits<T>(to_bits(size) | units));
  const T power = select(sign_of(x) != 0, negated, size);
  return select(either(to_bits(x) == one, count == 0), T(1),
                select(either(base > endless, count > endless), not_a_number<T>, power));
}

template <class T>
STRATA_MATH T pow(T x, T y) {
  const raw_power<T> raw = positive_power(real_fabs(x), y);
  if (rarely(!both(is_positive_and_finite(x), real_fabs(raw.logarithm) < power_limit<T>))) {
    return special_power(x, y, raw);
  }
  return raw.value;
}

template <class T>
STRATA_MATH T hypot(T x, T y) {
  const T a = real_fabs(x);
  const T b = real_fabs(y);
  T length;
  if constexpr (is_float<T>) {
    length = static_cast<T>(branchless::sqrt(multiply_add<double>(a, a, double{b} * b)));
  } else {
    // The scale keeps the larger square from overflow and underflow.
    const T sum = a + b;
    const T scale = select(sum > 0x1p500, 0x1p-600, select(sum < 0x1p-450, 0x1p600, 1.0));
    const T inverse = from_bits<T>(2 * to_bits(1.0) - to_bits(scale));
    const T u = a * scale;
    const T v = b * scale;
    length = branchless::sqrt(multiply_add(u, u, v * v)) * inverse;
  }
  return select(either(a == infinity<T>, b == infinity<T>), infinity<T>,
                select(__builtin_isunordered(a, b), not_a_number<T>, length));
}

}  // namespace strata::inline STRATA_ABI::detail::branchless
