// What comes before a formula on the GPU: the kernels, and the names that the CPU has from its
// standard library.
#pragma once

#include "../../../include/strata/gpu/kernels.hpp"
#include "common.hpp"

// clang-format off
using int8_t = signed char;  using uint8_t = unsigned char;
using int16_t = short;       using uint16_t = unsigned short;
using int32_t = int;         using uint32_t = unsigned;
using int64_t = long;        using uint64_t = unsigned long;

#define M_PI 3.14159265358979323846
#define M_E 2.7182818284590452354
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)

namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t, ::size_t, ::ptrdiff_t;
using ::abs, ::fabs, ::fmin, ::fmax, ::fmod, ::remainder, ::fma, ::fdim, ::copysign, ::signbit, ::isnan, ::isinf, ::isfinite;
using ::sqrt, ::cbrt, ::pow, ::hypot, ::exp, ::exp2, ::expm1, ::log, ::log2, ::log10, ::log1p, ::ldexp, ::frexp, ::modf;
using ::sin, ::cos, ::tan, ::asin, ::acos, ::atan, ::atan2, ::sinh, ::cosh, ::tanh, ::asinh, ::acosh, ::atanh;
using ::erf, ::erfc, ::tgamma, ::lgamma, ::floor, ::ceil, ::trunc, ::round, ::lround, ::rint, ::nearbyint, ::nextafter;
template <class T> constexpr const T& min(const T& a, const T& b) { return b < a ? b : a; }
template <class T> constexpr const T& max(const T& a, const T& b) { return a < b ? b : a; }
template <class T> constexpr const T& clamp(const T& a, const T& low, const T& high) { return std::min(std::max(a, low), high); }
}  // namespace std
// clang-format on
