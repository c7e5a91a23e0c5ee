// The arithmetic operators and shifts for integer elements. Each is defined for all values, and has
// the same result on the CPU and the GPU. Where C++ would trap or leave the result undefined, they
// give NumPy's result.
#pragma once

#include <type_traits>

#include "../core/numeric/convert.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Whether C++ would make a negative A or B unsigned in order to compute in Common.
template <class Common, class A, class B>
concept drops_sign =
    whole_number<Common> && !signed_integer<Common> && (signed_integer<A> || signed_integer<B>);

/// The type that two integers are computed in: that of C++, unless it would drop a sign.
template <class A, class B, class Common = decltype(A() + B())>
using integer_result_t = std::conditional_t<drops_sign<Common, A, B>, long, Common>;

/// The type of a product. C++ promotes 16-bit integers to int, which can be too narrow for one.
template <class A, class B>
using integer_product_t = std::conditional_t<(sizeof(A) == 2 || sizeof(B) == 2) &&
                                                 (integer_digits<A> + integer_digits<B> > 31) &&
                                                 std::is_same_v<integer_result_t<A, B>, int>,
                                             long, integer_result_t<A, B>>;

/// `x` in the unsigned type of R's size, where overflow wraps around and is not undefined.
template <class R, class T>
STRATA_HD constexpr auto as_unsigned(T x) {
  return static_cast<std::make_unsigned_t<R>>(x);
}

template <class T>
STRATA_HD constexpr auto integer_negate(T x) {
  using R = decltype(+x);
  return static_cast<R>(0 - as_unsigned<R>(x));
}

template <class T>
STRATA_HD constexpr unsigned long unsigned_magnitude(T x) {
  return is_negative(x) ? 0 - as_unsigned<long>(x) : as_unsigned<long>(x);
}

template <class A, class B, class R = integer_result_t<A, B>>
STRATA_HD constexpr R integer_add(A a, B b) {
  return static_cast<R>(as_unsigned<R>(a) + as_unsigned<R>(b));
}

template <class A, class B, class R = integer_result_t<A, B>>
STRATA_HD constexpr R integer_subtract(A a, B b) {
  return static_cast<R>(as_unsigned<R>(a) - as_unsigned<R>(b));
}

template <class A, class B, class R = integer_product_t<A, B>>
STRATA_HD constexpr R integer_multiply(A a, B b) {
  return static_cast<R>(as_unsigned<R>(a) * as_unsigned<R>(b));
}

/// Truncates. Division by zero gives 0, and the lowest value divided by -1 is itself.
template <class A, class B, class R = integer_result_t<A, B>>
STRATA_HD constexpr R integer_divide(A a, B b) {
  if (b == B()) return 0;
  if constexpr (drops_sign<decltype(a + b), A, B>) {
    const unsigned long size = unsigned_magnitude(a) / unsigned_magnitude(b);
    return static_cast<R>(is_negative(a) || is_negative(b) ? 0 - size : size);
  } else {
    return equal_by_value(b, -1) ? integer_negate(static_cast<R>(a)) : a / b;
  }
}

/// Has the sign of `a`. The remainder of a division by zero is 0.
template <class A, class B, class R = integer_result_t<A, B>>
STRATA_HD constexpr R integer_modulo(A a, B b) {
  if (b == B() || equal_by_value(b, -1)) return 0;
  if constexpr (drops_sign<decltype(a + b), A, B>) {
    const unsigned long size = unsigned_magnitude(a) % unsigned_magnitude(b);
    return static_cast<R>(is_negative(a) ? 0 - size : size);
  } else {
    return a % b;
  }
}

/// Whether C++ defines a shift of an R by `count`. Any other count shifts all bits out.
template <class R, class B>
STRATA_HD constexpr bool is_defined_shift(B count) {
  return as_unsigned<decltype(+count)>(count) < 8 * unsigned{sizeof(R)};
}

template <class A, class B, class R = std::conditional_t<sizeof(A) == 2, long, decltype(+A())>>
STRATA_HD constexpr R integer_shift_left(A a, B count) {
  return is_defined_shift<R>(count) ? static_cast<R>(as_unsigned<R>(a) << count) : 0;
}

template <class A, class B, class R = decltype(+A())>
STRATA_HD constexpr R integer_shift_right(A a, B count) {
  return is_defined_shift<R>(count) ? a >> count : static_cast<R>(is_negative(a) ? -1 : 0);
}

}  // namespace strata::inline STRATA_ABI::detail
