// The branchless `asin`, `acos`, `atan` and `atan2`.
#pragma once

#include "tools.hpp"

namespace strata::inline STRATA_ABI::detail::branchless {

/// `quarters * pi / 2 + x` for 0, 1 or 2 quarters. It adds pi in two parts.
template <class T>
STRATA_MATH T plus_quarters(T quarters, T x) {
  constexpr T high = by_type<T>(0x1.921fb6p0f, 0x1.921fb54442d18p0);
  constexpr T low = by_type<T>(-0x1.777a5cp-25f, 0x1.1a62633145c07p-54);
  return multiply_add(quarters, high, multiply_add(quarters, low, x));
}

/// `(asin(x) - x) / x^3` for `z = x^2 <= 1 / 4`.
template <class T>
STRATA_MATH T asin_series(T z) {
  if constexpr (is_float<T>) {
    return polynomial(z, 0x1.55555ep-3f, 0x1.332732p-4f, 0x1.70a6bcp-5f, 0x1.b311d2p-6f,
                      0x1.37fe16p-5f);
  } else {
    return polynomial(z, 0x1.5555555555556p-3, 0x1.3333333332ecap-4, 0x1.6db6db6e31f13p-5,
                      0x1.f1c71c1db0623p-6, 0x1.6e8bb1c8209a2p-6, 0x1.1c4d35cf95421p-6,
                      0x1.c9cf07674736ap-7, 0x1.782651caa6547p-7, 0x1.52420b04b37bep-7,
                      0x1.65a9c4dfcf8b1p-8, 0x1.1d189408314efp-6, -0x1.e6aaa8a0a04cep-7,
                      0x1.d72b2bc8155f8p-6);
  }
}

/// `asin(size)` if `size <= 1 / 2`. Otherwise it is `acos(size)`, which is
/// `2 * asin(sqrt((1 - size) / 2))`.
template <class T>
STRATA_MATH T lesser_arc(T size) {
  const bool is_small = size <= T(0.5);
  const T z = select(is_small, size * size, (1 - size) * T(0.5));
  const T linear = select(is_small, size, 2 * branchless::sqrt(z));
  return multiply_add(linear * z, asin_series(z), linear);
}

template <class T>
STRATA_MATH T asin(T x) {
  const T size = real_fabs(x);
  const T arc = lesser_arc(size);
  const T result = flip(select(size <= T(0.5), arc, plus_quarters(T(1), -arc)), sign_of(x));
  return select(size <= 1, result, not_a_number<T>);
}

template <class T>
STRATA_MATH T acos(T x) {
  const T size = real_fabs(x);
  const T arc = flip(lesser_arc(size), sign_of(x));
  const bool is_small = size <= T(0.5);
  const T quarters = select(is_small, T(1), select(x < 0, T(2), T(0)));
  return select(size <= 1, plus_quarters(quarters, select(is_small, -arc, arc)), not_a_number<T>);
}

/// `atan(t)` for `|t| <= 1`.
template <class T>
STRATA_MATH T small_atan(T t) {
  const T z = t * t;
  if constexpr (is_float<T>) {
    return multiply_add(t * z,
                        polynomial(z, -0x1.555554p-2f, 0x1.99983cp-3f, -0x1.246cd2p-3f,
                                   0x1.c3f168p-4f, -0x1.6295f8p-4f, 0x1.0001c6p-4f, -0x1.25dc12p-5f,
                                   0x1.ba9f66p-7f, -0x1.38de56p-9f),
                        t);
  } else {
    return multiply_add(
        t * z,
        polynomial(z, -0x1.5555555555555p-2, 0x1.99999999998f9p-3, -0x1.249249248c7dap-3,
                   0x1.c71c71c472843p-4, -0x1.745d16f26d0a3p-4, 0x1.3b13aaf4aba4ap-4,
                   -0x1.1110bfea8ed5ep-4, 0x1.e1dc0d7679adcp-5, -0x1.af00bd568a3d2p-5,
                   0x1.854a7b99af61dp-5, -0x1.60ebd1489b946p-5, 0x1.3d3f26d5ea7ffp-5,
                   -0x1.147b2825d82f6p-5, 0x1.c3ac54a572734p-6, -0x1.4b974a27ac39fp-6,
                   0x1.a1fe88baf72d3p-7, -0x1.aef1a8e977bf7p-8, 0x1.57cc888719a9fp-9,
                   -0x1.8a2f3ae537bbp-11, 0x1.1f0adb240a1fbp-13, -0x1.8d087295ab9f4p-17),
        t);
  }
}

template <class T>
STRATA_MATH T atan(T x) {
  const T size = real_fabs(x);
  const bool is_steep = size > 1;
  const T arc = small_atan(select(is_steep, -1 / size, size));
  return flip(plus_quarters(select(is_steep, T(1), T(0)), arc), sign_of(x));
}

template <class T>
STRATA_MATH T atan2(T y, T x) {
  const T run = real_fabs(x);
  const T rise = real_fabs(y);
  const bool is_steep = rise > run;
  const T quotient = select(is_steep, run, rise) / select(is_steep, rise, run);
  // Two zeros or two infinities have no quotient.
  const T slope = select(rise == 0, T(0), select(rise == run, T(1), quotient));
  const T arc = flip(small_atan(slope), sign_of(x));
  const T quarters = select(is_steep, T(1), 1 - flip(T(1), sign_of(x)));
  const T result = flip(plus_quarters(quarters, select(is_steep, -arc, arc)), sign_of(y));
  return select(__builtin_isunordered(x, y), not_a_number<T>, result);
}

}  // namespace strata::inline STRATA_ABI::detail::branchless
