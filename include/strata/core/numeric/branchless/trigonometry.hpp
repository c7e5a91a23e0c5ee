// The branchless `sin`, `cos` and `tan`.
#pragma once

#include "tools.hpp"

namespace strata::inline STRATA_ABI::detail::branchless {

/// The angle `quarters * pi / 2 + rest`, where `|rest| <= pi / 4`. Only the lowest two bits of
/// `quarters` count.
template <class T>
struct angle {
  T rest;
  bits_t<T> quarters;
};

/// The 64 bits that start at bit `first` of the 128 in `high` and `low`, for `first < 64`.
STRATA_MATH unsigned long bits_from(unsigned long first, unsigned long high, unsigned long low) {
  return high << first | low >> 1 >> (63 - first);
}

/// Reduces any float that is not negative. It multiplies by `2 / pi` in two doubles, of which the
/// first is so short that its product is exact.
template <class T>
  requires is_float<T>
STRATA_MATH angle<T> reduced(T size) {
  double x = size;
  double high = 0x1.45f306ep-1;
  double low = -0x1.b1bbead603d8bp-32;
  // From 2^26 on, a float is a multiple of `4 * 2^skipped`, so that many leading bits of `2 / pi`
  // would only add whole turns. The bits after them take their place, and the float is scaled down.
  const unsigned long skipped = (to_bits(x) >> 52) - (exponent_bias<double> + 25);
  if (rarely(skipped - 1 < exponent_bias<float> - 25)) {
    constexpr unsigned long word0 = 0xa2f9836e4e441529;
    constexpr unsigned long word1 = 0xfc2757d1f534ddc0;
    constexpr unsigned long word2 = 0xdb6295993c439041;
    const unsigned long is_far = -(skipped / 64);
    const unsigned long middle = word1 ^ ((word1 ^ word2) & is_far);
    const unsigned long first = bits_from(skipped % 64, word0 ^ ((word0 ^ word1) & is_far), middle);
    const unsigned long second = bits_from(skipped % 64, middle, word2 & ~is_far);
    // Each double gets a leading 1. That of `high` adds whole turns, and `high` makes up for that
    // of `low`.
    x = from_bits<double>(to_bits(x) - (skipped << 52));
    high = from_bits<double>(to_bits(1.0) + (((first >> 36) - 1) << 24));
    low = from_bits<double>(to_bits(0x1p-28) + (bits_from(28, first, second) >> 12));
  }
  const double product = x * high;
  const double rounded = multiply_add(x, low, product) + rounder<double>;
  const double fraction = multiply_add(x, low, product - (rounded - rounder<double>));
  return {static_cast<T>(fraction * 0x1.921fb54442d18p0), static_cast<unsigned>(to_bits(rounded))};
}

/// Larger doubles need so many bits of pi that a loop which allowed for them would be no faster
/// than the C library.
inline constexpr double largest_reduced = 0x1p20;

/// Reduces a double from 0 to `largest_reduced`. It subtracts `k * pi / 2` in four parts, of which
/// the first three are exact, and makes up for the rounding of the differences.
template <class T>
  requires(!is_float<T>)
STRATA_MATH angle<T> reduced(T size) {
  const T rounded = multiply_add(size, 0.6366197723675814, rounder<T>);
  const T k = rounded - rounder<T>;
  const T first = size - k * 0x1.921fb544p0;
  const T second_part = k * 0x1.0b4611a6p-34;
  const T third_part = k * 0x1.3198a2ep-69;
  const T second = first - second_part;
  const T third = second - third_part;
  const T errors = ((first - second) - second_part) + ((second - third) - third_part);
  return {third + multiply_add(k, -0x1.b839a252049c1p-104, errors), to_bits(rounded)};
}

/// `sin(r)` for `|r| <= pi / 4`.
template <class T>
STRATA_MATH T small_sin(T r) {
  const T z = r * r;
  if constexpr (is_float<T>) {
    return multiply_add(r * z, polynomial(z, -0x1.555552p-3f, 0x1.110c28p-7f, -0x1.9ac95cp-13f), r);
  } else {
    return multiply_add(
        r * z,
        polynomial(z, -0x1.5555555555555p-3, 0x1.1111111110bb1p-7, -0x1.a01a019e8346p-13,
                   0x1.71de379607474p-19, -0x1.ae600a7a70c62p-26, 0x1.5e0ae8e372075p-33),
        r);
  }
}

/// `cos(r)` for `|r| <= pi / 4`.
template <class T>
STRATA_MATH T small_cos(T r) {
  const T z = r * r;
  if constexpr (is_float<T>) {
    return multiply_add(
        z, polynomial(z, -0x1p-1f, 0x1.55554cp-5f, -0x1.6c0e08p-10f, 0x1.9a6ed2p-16f), T(1));
  } else {
    return multiply_add(
        z,
        polynomial(z, -0x1p-1, 0x1.5555555555551p-5, -0x1.6c16c16c15d74p-10, 0x1.a01a019de0a4bp-16,
                   -0x1.27e4f8e4284e5p-22, 0x1.1eea7ec4753ap-29, -0x1.8ff99af71b40fp-37),
        T(1));
  }
}

/// `sin(quarters * pi / 2 + rest)`.
template <class T>
STRATA_MATH T sine_of(T rest, bits_t<T> quarters) {
  const bits_t<T> is_odd = -(quarters & 1);
  const bits_t<T> size = (to_bits(small_cos(rest)) & is_odd) | (to_bits(small_sin(rest)) & ~is_odd);
  return flip(from_bits<T>(size), quarters >> 1 << sign_position<T>);
}

enum class circular { sin, cos, tan };

template <circular F, class T>
STRATA_MATH T from_library(T x) {
  return F == circular::sin ? real_sin(x) : F == circular::cos ? real_cos(x) : real_tan(x);
}

#if !defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define STRATA_HAS_SIMD_CLONES 1

/// `result`, unless `x` is too large for it to be valid. This function has a branch. But GCC makes
/// versions of it that take vectors and go through their elements, so its callers still vectorise.
template <circular F>
__attribute__((simd("notinbranch"), const, noinline)) double unless_huge(double x,
                                                                         double result) noexcept {
  return __builtin_expect(real_fabs(x) <= largest_reduced, 1) ? result : from_library<F>(x);
}
#else
#define STRATA_HAS_SIMD_CLONES 0
#endif

/// The function F of any float, or of a double up to `largest_reduced`.
template <circular F, class T>
STRATA_MATH T by_reduction(T x) {
  const angle<T> a = reduced(real_fabs(x));
  if constexpr (F == circular::sin) {
    return flip(sine_of(a.rest, a.quarters), sign_of(x));
  } else if constexpr (F == circular::cos) {
    return sine_of(a.rest, a.quarters + 1);
  } else {
    return flip(sine_of(a.rest, a.quarters) / sine_of(a.rest, a.quarters + 1), sign_of(x));
  }
}

template <circular F, class T>
STRATA_MATH T circular_function(T x) {
  if constexpr (is_float<T>) {
    return by_reduction<F>(x);
  } else {
#if STRATA_HAS_SIMD_CLONES
    return unless_huge<F>(x, by_reduction<F>(x));
#else
    return from_library<F>(x);
#endif
  }
}
#undef STRATA_HAS_SIMD_CLONES

template <class T>
STRATA_MATH T sin(T x) {
  return circular_function<circular::sin>(x);
}
template <class T>
STRATA_MATH T cos(T x) {
  return circular_function<circular::cos>(x);
}
template <class T>
STRATA_MATH T tan(T x) {
  return circular_function<circular::tan>(x);
}

}  // namespace strata::inline STRATA_ABI::detail::branchless
