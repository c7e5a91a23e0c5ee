// Classifies number types, and compares and converts numbers by their mathematical value, whatever
// their types. Works on the CPU and the GPU, and needs no standard header.
#pragma once

#include "../config.hpp"

#ifdef STRATA_CUDA
struct __half;         // NOLINT(bugprone-reserved-identifier): CUDA's, declared without its header
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier)
#endif

namespace strata::inline STRATA_ABI {
namespace detail {

/// The built-in integer types, and bool.
template <class T>
concept whole_number = requires(T x) { x % x; } && !__is_class(T) && !__is_enum(T);

// clang-format off
template <class T> inline constexpr bool is_bool = false;
template <> inline constexpr bool is_bool<bool> = true;

/// The bits of precision of a floating-point type, or 0 for any other type.
template <class T> inline constexpr int real_digits = 0;
template <> inline constexpr int real_digits<float> = 24;
template <> inline constexpr int real_digits<double> = 53;
#ifdef __LDBL_MANT_DIG__
template <> inline constexpr int real_digits<long double> = __LDBL_MANT_DIG__;
#endif
#ifdef STRATA_CUDA
template <> inline constexpr int real_digits<::__half> = 11;
template <> inline constexpr int real_digits<::__nv_bfloat16> = 8;
#endif
// clang-format on

/// The floating-point types, including CUDA's two of 16 bits.
template <class T>
concept real_number = real_digits<T> > 0;

template <class T>
concept whole_or_real = whole_number<T> || real_number<T>;

/// std::complex and its like, recognised without their header.
template <class Z>
concept complex_number = requires(const Z& z) {
  typename Z::value_type;
  z.real();
  z.imag();
};

template <class T>
concept signed_integer = whole_number<T> && !is_bool<T> && (static_cast<T>(-1) < static_cast<T>(1));

/// The bits of an integer type, without its sign.
template <whole_number T>
inline constexpr int integer_digits = is_bool<T> ? 1 : 8 * int{sizeof(T)} - int{signed_integer<T>};

template <whole_number T>
STRATA_HD constexpr T highest_integer() {
  return static_cast<T>(~0UL >> (64 - integer_digits<T>));
}
template <whole_number T>
STRATA_HD constexpr T lowest_integer() {
  return static_cast<T>(signed_integer<T> ? ~0UL << (integer_digits<T> % 64) : 0);
}

/// The highest value of T plus 1. As a power of two, it is exact in a Real.
template <class Real, whole_number T>
STRATA_HD constexpr Real integer_limit() {
  return 2 * static_cast<Real>(1UL << (integer_digits<T> - 1));
}

template <whole_number T>
STRATA_HD constexpr bool is_negative([[maybe_unused]] T x) {
  if constexpr (signed_integer<T>) {
    return x < 0;
  } else {
    return false;
  }
}

/// A real of 16 bits as a float, and any other number as it is.
template <class T>
STRATA_HD constexpr auto as_builtin(const T& x) {
  if constexpr (real_number<T> && real_digits<T> < real_digits<float>) {
    return static_cast<float>(x);
  } else {
    return x;
  }
}

/// `Real(x) - x`: the error of converting `x` to Real. The high and the low bits of `x` each
/// convert exactly, so the result is exact too, and needs no branch that would keep a loop from
/// vectorising.
template <class Real, whole_number T>
STRATA_HD constexpr auto rounding_error([[maybe_unused]] T x) {
  if constexpr (integer_digits<T> <= real_digits<Real>) {
    return 0;
  } else {
    const auto rounded = static_cast<Real>(x);
    const T low = x & 0x7ff;
    if constexpr (sizeof(T) > sizeof(Real)) {
      return (double{rounded} - static_cast<double>(x - low)) - static_cast<double>(low);
    } else {
      return (rounded - static_cast<Real>(x - low)) - static_cast<Real>(low);
    }
  }
}

// These use | and & because a branch around a comparison of floats keeps GCC from vectorising.

/// `a < b`, exactly, for any two integer or real types. It is false if either is NaN. Other types
/// are compared by their own `<`.
template <class A, class B>
STRATA_HD constexpr bool less_by_value(const A& a, const B& b) {
  if constexpr (!whole_or_real<A> || !whole_or_real<B>) {
    return a < b;
  } else if constexpr (__is_class(A) || __is_class(B)) {
    return less_by_value(as_builtin(a), as_builtin(b));
  } else {
    using common = decltype(a + b);
    // NOLINTBEGIN(bugprone-signed-char-misuse): an int8 is a number here
    const auto x = static_cast<common>(a);
    const auto y = static_cast<common>(b);
    // NOLINTEND(bugprone-signed-char-misuse)
    if constexpr (whole_number<A> && real_number<B>) {
      return (int{x < y} | (int{x == y} & int{rounding_error<B>(a) > 0})) != 0;
    } else if constexpr (real_number<A> && whole_number<B>) {
      return (int{x < y} | (int{x == y} & int{rounding_error<A>(b) < 0})) != 0;
    } else if constexpr (whole_number<common> && !signed_integer<common>) {
      return is_negative(a) != is_negative(b) ? is_negative(a) : x < y;
    } else {
      return x < y;
    }
  }
}

/// `a == b`, in the same way.
template <class A, class B>
STRATA_HD constexpr bool equal_by_value(const A& a, const B& b) {
  if constexpr (!whole_or_real<A> || !whole_or_real<B>) {
    return a == b;
  } else if constexpr (__is_class(A) || __is_class(B)) {
    return equal_by_value(as_builtin(a), as_builtin(b));
  } else {
    using common = decltype(a + b);
    const bool equal = static_cast<common>(a) == static_cast<common>(b);
    if constexpr (whole_number<A> && real_number<B>) {
      return (int{equal} & int{rounding_error<B>(a) == 0}) != 0;
    } else if constexpr (real_number<A> && whole_number<B>) {
      return (int{equal} & int{rounding_error<A>(b) == 0}) != 0;
    } else if constexpr (whole_number<common>) {
      return equal && is_negative(a) == is_negative(b);
    } else {
      return equal;
    }
  }
}

/// `static_cast`, but defined for every number. An integer To gets the value without its fraction,
/// or its own nearest limit, or 0 for NaN. A bool says whether the value is not zero. Any other To
/// that is not complex gets the real part of a complex number.
template <class To, class From>
STRATA_HD constexpr To saturating_cast(const From& x) {
  if constexpr (complex_number<From> && is_bool<To>) {
    return x.real() != 0 || x.imag() != 0;
  } else if constexpr (complex_number<From> && whole_or_real<To>) {
    return saturating_cast<To>(x.real());
  } else if constexpr (!whole_number<To> || is_bool<To> || !whole_or_real<From>) {
    return static_cast<To>(x);
  } else if constexpr (__is_class(From)) {
    return saturating_cast<To>(as_builtin(x));
  } else if constexpr (whole_number<From>) {
    if (less_by_value(x, lowest_integer<To>())) return lowest_integer<To>();
    return less_by_value(highest_integer<To>(), x) ? highest_integer<To>() : static_cast<To>(x);
  } else {
    constexpr auto low = static_cast<From>(lowest_integer<To>());
    constexpr auto limit = integer_limit<From, To>();
    const auto inside = static_cast<To>((int{x > low} & int{x < limit}) != 0 ? x : From());
    const To at_least_low = x <= low ? lowest_integer<To>() : inside;
    return x >= limit ? highest_integer<To>() : at_least_low;
  }
}

/// Whether a real is neither infinite nor NaN.
template <class T>
STRATA_HD constexpr bool is_finite(const T& x) {
  return as_builtin(x) * 0 == 0;
}

/// Whether `x` keeps its value as a To. A real To may round it, but not to infinity. The answer is
/// true unless both types are numbers.
template <class To, class From>
STRATA_HD constexpr bool fits_in([[maybe_unused]] const From& x) {
  if constexpr (complex_number<To> && complex_number<From>) {
    return fits_in<To>(x.real()) && fits_in<To>(x.imag());
  } else if constexpr (complex_number<To>) {
    return fits_in<typename To::value_type>(x);
  } else if constexpr (whole_or_real<To> && complex_number<From>) {
    return x.imag() == 0 && fits_in<To>(x.real());
  } else if constexpr (whole_number<To> && whole_or_real<From>) {
    return equal_by_value(saturating_cast<To>(x), x);
  } else if constexpr (real_number<To> && whole_or_real<From>) {
    return is_finite(static_cast<To>(as_builtin(x))) || !is_finite(x);
  } else {
    return true;
  }
}

}  // namespace detail

/// A number as a U. An integer U gets the value without its fraction, or U's nearest limit if the
/// value is out of range, or 0 for NaN. A U that is not complex gets the real part.
template <class U, class T>
  requires detail::whole_or_real<T> || detail::complex_number<T>
STRATA_HD constexpr U cast(const T& x) {
  return detail::saturating_cast<U>(x);
}

}  // namespace strata::inline STRATA_ABI
