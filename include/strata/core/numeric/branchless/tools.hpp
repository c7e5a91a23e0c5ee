// What the branchless functions are built from: bits, selection, polynomials and square roots.
// Include ../branchless.hpp, which sets up the compiler for the files of this folder.
#pragma once

namespace strata::inline STRATA_ABI::detail::branchless {

template <class T>
inline constexpr bool is_float = sizeof(T) == sizeof(float);

template <class T>
struct format {
  using bits = unsigned long;
};
template <>
struct format<float> {
  using bits = unsigned;
};
template <class T>
using bits_t = typename format<T>::bits;

template <class T>
inline constexpr int fraction_bits = real_digits<T> - 1;
template <class T>
inline constexpr int exponent_bias = is_float<T> ? 127 : 1023;
template <class T>
inline constexpr int sign_position = 8 * int{sizeof(T)} - 1;
template <class T>
inline constexpr T infinity = static_cast<T>(__builtin_huge_val());
template <class T>
inline constexpr T not_a_number = static_cast<T>(__builtin_nan(""));

/// The number from which on every T is an integer.
template <class T>
inline constexpr T first_whole = static_cast<T>(1UL << fraction_bits<T>);
/// Adding this rounds a small number to an integer, which the lowest bits of the sum then hold.
template <class T>
inline constexpr T rounder = first_whole<T> * T(1.5);

/// A constant that has one value for floats and another for doubles.
template <class T>
STRATA_MATH constexpr T by_type(float for_floats, double for_doubles) {
  return static_cast<T>(is_float<T> ? static_cast<double>(for_floats) : for_doubles);
}

template <class T>
STRATA_MATH bits_t<T> to_bits(T x) {
  return __builtin_bit_cast(bits_t<T>, x);
}
template <class T>
STRATA_MATH T from_bits(bits_t<T> bits) {
  return __builtin_bit_cast(T, bits);
}

template <class T>
STRATA_MATH bits_t<T> sign_of(T x) {
  return to_bits(x) & (bits_t<T>{1} << sign_position<T>);
}
/// The bits of `|x|`, which have the order of the numbers, with NaN last.
template <class T>
STRATA_MATH bits_t<T> size_of(T x) {
  return to_bits(x) & ~(bits_t<T>{1} << sign_position<T>);
}
/// `x`, negated if `sign`, which is the sign bit or 0, is set.
template <class T>
STRATA_MATH T flip(T x, bits_t<T> sign) {
  return from_bits<T>(to_bits(x) ^ sign);
}

/// `x` with only its leading bits. The product of two such numbers can be exact.
template <int Bits>
STRATA_MATH double leading(double x) {
  return from_bits<double>(to_bits(x) & (~0UL << (real_digits<double> - Bits)));
}

/// `condition ? a : b`. GCC would move the arithmetic for `a` and `b` into the branches of that,
/// and then not vectorise it, because it might trap.
template <class T>
STRATA_MATH T select(bool condition, T a, T b) {
#ifdef __clang__
  return condition ? a : b;
#else
  const bits_t<T> mask = -static_cast<bits_t<T>>(condition);
  return from_bits<T>((to_bits(a) & mask) | (to_bits(b) & ~mask));
#endif
}

// These are && and || without a branch.
STRATA_MATH bool both(bool a, bool b) { return a & b; }
STRATA_MATH bool either(bool a, bool b) { return a | b; }

/// Marks a branch that lets scalar code skip the special cases. GCC still vectorises the loop, by
/// computing both ways, on two conditions. The branch must work on bits alone, since arithmetic
/// on reals might trap. And it must use the ordinary result, or that moves into the other branch.
STRATA_MATH bool rarely(bool condition) { return __builtin_expect(condition, 0); }

/// `a * b + c`, fused if the user's flags allow that instruction. A compiler may fuse a plain sum
/// in one copy of a function and not in another, so no inexact product is added in any other way.
template <class T>
STRATA_MATH T multiply_add(T a, T b, T c) {
#if defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__aarch64__)
  if constexpr (is_float<T>) {
    return __builtin_fmaf(a, b, c);
  } else {
    return __builtin_fma(a, b, c);
  }
#else
  return a * b + c;
#endif
}

/// The polynomial with these coefficients, from the constant term up. It takes them in pairs, which
/// halves the chain of operations that wait for each other.
template <class T, class... Higher>
STRATA_MATH T polynomial(T x, T c0, T c1, Higher... higher) {
  const T pair = multiply_add(c1, x, c0);
  if constexpr (sizeof...(Higher) == 0) {
    return pair;
  } else if constexpr (sizeof...(Higher) == 1) {
    return multiply_add(higher..., x * x, pair);
  } else {
    return multiply_add(polynomial(x, higher...), x * x, pair);
  }
}

// These are exact, so the compiler's own give the same bits everywhere.
template <class T>
STRATA_MATH T floor(T x) {
  return real_floor(x);
}
template <class T>
STRATA_MATH T ceil(T x) {
  return real_ceil(x);
}

#ifndef __clang__
// GCC vectorises a square root only if it cannot set errno, which a call through a pointer to a
// `const` function promises. The attribute is copied because nvcc drops it from a type.
__attribute__((const)) float function_without_effects(float);
// NOLINTBEGIN(modernize-use-using): GCC drops these attributes from an alias
typedef float (*float_root)(float) __attribute__((copy(function_without_effects)));
typedef double (*double_root)(double) __attribute__((copy(function_without_effects)));
// NOLINTEND(modernize-use-using)
#endif

/// The processor's square root, which is correctly rounded.
template <class T>
STRATA_MATH T sqrt(T x) {
#if defined(__clang__) && !defined(__CUDACC__) && __has_builtin(__builtin_elementwise_sqrt)
  return __builtin_elementwise_sqrt(x);
#elif defined(__clang__)
  return real_sqrt(x);
#else
#ifdef __CUDACC__  // nvcc cannot take the address of a built-in function
  [[maybe_unused]] constexpr float (*of_float)(float) = ::sqrtf;
  [[maybe_unused]] constexpr double (*of_double)(double) = ::sqrt;
#else
  [[maybe_unused]] constexpr float (*of_float)(float) = __builtin_sqrtf;
  [[maybe_unused]] constexpr double (*of_double)(double) = __builtin_sqrt;
#endif
  if constexpr (is_float<T>) {
    return ((float_root)of_float)(x);
  } else {
    return ((double_root)of_double)(x);
  }
#endif
}

}  // namespace strata::inline STRATA_ABI::detail::branchless
