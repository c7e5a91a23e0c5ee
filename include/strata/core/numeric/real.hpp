// The C library's mathematical functions for the CPU and the GPU, and NumPy's rules for NaN in
// comparisons. It calls the compilers' built-in functions, so it needs neither <cmath> nor any
// other standard header.
#pragma once

#include "convert.hpp"

// clang-format off
#define STRATA_EACH_REAL_FUNCTION(apply)                                                    \
  apply(sqrt) apply(exp) apply(log) apply(log10) apply(sin) apply(cos) apply(tan) apply(asin) \
  apply(acos) apply(atan) apply(sinh) apply(cosh) apply(tanh) apply(floor) apply(ceil)
// clang-format on

namespace strata::inline STRATA_ABI::detail {

// A GPU has no long double. These overloads are templates so that nvcc does not warn of that unless
// they are used.
#ifdef __CUDA_ARCH__
#define STRATA_LONG_BUILTIN(name, ...) ::name(__VA_ARGS__)
using widest_real = double;
#else
#define STRATA_LONG_BUILTIN(name, ...) __builtin_##name##l(__VA_ARGS__)
using widest_real = long double;
#endif

template <class T>
concept long_real = real_number<T> && sizeof(T) > sizeof(double);

#define STRATA_REAL_FUNCTION(name)                                                   \
  STRATA_HD inline float real_##name(float x) { return STRATA_BUILTIN(name##f)(x); } \
  STRATA_HD inline double real_##name(double x) { return STRATA_BUILTIN(name)(x); }  \
  template <long_real T>                                                             \
  STRATA_HD T real_##name(T x) {                                                     \
    return STRATA_LONG_BUILTIN(name, static_cast<widest_real>(x));                   \
  }
#define STRATA_REAL_FUNCTION2(name)                                                              \
  STRATA_HD inline float real_##name(float x, float y) { return STRATA_BUILTIN(name##f)(x, y); } \
  STRATA_HD inline double real_##name(double x, double y) { return STRATA_BUILTIN(name)(x, y); } \
  template <long_real T>                                                                         \
  STRATA_HD T real_##name(T x, T y) {                                                            \
    return STRATA_LONG_BUILTIN(name, static_cast<widest_real>(x), static_cast<widest_real>(y));  \
  }
STRATA_EACH_REAL_FUNCTION(STRATA_REAL_FUNCTION)
STRATA_REAL_FUNCTION(fabs)
STRATA_REAL_FUNCTION(log1p)
STRATA_REAL_FUNCTION2(pow)
STRATA_REAL_FUNCTION2(hypot)
STRATA_REAL_FUNCTION2(atan2)
STRATA_REAL_FUNCTION2(copysign)
#undef STRATA_REAL_FUNCTION
#undef STRATA_REAL_FUNCTION2
#undef STRATA_LONG_BUILTIN

template <class T>
STRATA_HD constexpr bool is_nan(const T& x) {
  if constexpr (requires { x == x; }) {  // NOLINT(misc-redundant-expression)
    return !(x == x);                    // NOLINT(misc-redundant-expression)
  } else {
    return false;
  }
}

template <class T>
STRATA_HD constexpr bool is_nonzero(const T& x) {
  return !(x == T());
}

// These use | and & because a branch around a comparison of floats keeps GCC from vectorising.

/// The lesser of two numbers, or NaN if either is NaN.
template <class T>
STRATA_HD constexpr T least_of(const T& a, const T& b) {
  return (int{b < a} | int{is_nan(b)}) != 0 ? b : a;
}
template <class T>
STRATA_HD constexpr T greatest_of(const T& a, const T& b) {
  return (int{a < b} | int{is_nan(b)}) != 0 ? b : a;
}

/// The order of sorting: NaN comes last.
struct sorts_before {
  template <class A, class B>
  STRATA_HD constexpr bool operator()(const A& a, const B& b) const {
    return (int{less_by_value(a, b)} | (int{is_nan(b)} & int{!is_nan(a)})) != 0;
  }
};

}  // namespace strata::inline STRATA_ABI::detail
