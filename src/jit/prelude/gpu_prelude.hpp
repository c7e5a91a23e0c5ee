// The text that comes before a formula compiled for the GPU: Strata's kernels, and the names that
// the CPU gets from its standard library, so that one formula compiles for both.
#pragma once

#include "../../../include/strata/gpu/kernels.hpp"
#include "common.hpp"

// clang-format off
using int8_t = signed char;  using uint8_t = unsigned char;
using int16_t = short;       using uint16_t = unsigned short;
using int32_t = int;         using uint32_t = unsigned;
using int64_t = long long;   using uint64_t = unsigned long long;  // as CUDA's headers have them

#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 (M_PI / 2)
#define M_PI_4 (M_PI / 4)
#define M_1_PI 0.31830988618379067154
#define M_2_PI (2 * M_1_PI)
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 (M_SQRT2 / 2)
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define HUGE_VAL double(INFINITY)
#define NAN __builtin_bit_cast(float, 0x7fc00000)

namespace strata::inline STRATA_ABI::detail::generated {
template <class T> concept whole = requires(T t) { t % 2; } && !__is_class(T);
template <class T> concept number = whole<T> || same<T, float> || same<T, double>;
template <class T, class U> concept mixed = number<T> && number<U> && (whole<T> || !same<T, U>);
}  // namespace strata::inline STRATA_ABI::detail::generated

// CUDA's own functions find integers and mixed arguments ambiguous.
#define STRATA_ONE(name) template <st::detail::generated::whole T> auto name(T x) { return ::name(double(x)); }
#define STRATA_TWO(name) \
  template <class T, class U> requires st::detail::generated::mixed<T, U> double name(T x, U y) { return ::name(double(x), double(y)); }
STRATA_ONE(fabs) STRATA_ONE(signbit) STRATA_ONE(isnan) STRATA_ONE(isinf) STRATA_ONE(isfinite) STRATA_ONE(sqrt) STRATA_ONE(cbrt)
STRATA_ONE(exp) STRATA_ONE(exp2) STRATA_ONE(expm1) STRATA_ONE(log) STRATA_ONE(log2) STRATA_ONE(log10) STRATA_ONE(log1p)
STRATA_ONE(sin) STRATA_ONE(cos) STRATA_ONE(tan) STRATA_ONE(asin) STRATA_ONE(acos) STRATA_ONE(atan)
STRATA_ONE(sinh) STRATA_ONE(cosh) STRATA_ONE(tanh) STRATA_ONE(asinh) STRATA_ONE(acosh) STRATA_ONE(atanh)
STRATA_ONE(erf) STRATA_ONE(erfc) STRATA_ONE(tgamma) STRATA_ONE(lgamma) STRATA_ONE(floor) STRATA_ONE(ceil) STRATA_ONE(trunc)
STRATA_ONE(round) STRATA_ONE(lround) STRATA_ONE(llround) STRATA_ONE(rint) STRATA_ONE(lrint) STRATA_ONE(llrint) STRATA_ONE(nearbyint)
STRATA_TWO(pow) STRATA_TWO(hypot) STRATA_TWO(atan2) STRATA_TWO(fmod) STRATA_TWO(remainder) STRATA_TWO(fmin) STRATA_TWO(fmax)
STRATA_TWO(fdim) STRATA_TWO(copysign) STRATA_TWO(nextafter)
#undef STRATA_ONE
#undef STRATA_TWO
template <st::detail::generated::number T, st::detail::generated::number U> auto min(T a, U b) { return b < a || a != a ? b : a; }
template <st::detail::generated::number T, st::detail::generated::number U> auto max(T a, U b) { return a < b || a != a ? b : a; }

namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t, ::size_t, ::ptrdiff_t;
using ::abs, ::fabs, ::fmin, ::fmax, ::fmod, ::remainder, ::fma, ::fdim, ::copysign, ::signbit, ::isnan, ::isinf, ::isfinite;
using ::sqrt, ::cbrt, ::pow, ::hypot, ::exp, ::exp2, ::expm1, ::log, ::log2, ::log10, ::log1p, ::ldexp, ::frexp, ::modf;
using ::sin, ::cos, ::tan, ::asin, ::acos, ::atan, ::atan2, ::sinh, ::cosh, ::tanh, ::asinh, ::acosh, ::atanh;
using ::erf, ::erfc, ::tgamma, ::lgamma, ::floor, ::ceil, ::trunc, ::round, ::lround, ::llround, ::rint, ::lrint, ::llrint, ::scalbn, ::nearbyint, ::nextafter;
template <class T> constexpr const T& min(const T& a, const T& b) { return b < a ? b : a; }
template <class T> constexpr const T& max(const T& a, const T& b) { return a < b ? b : a; }
template <class T> constexpr const T& clamp(const T& a, const T& low, const T& high) { return std::min(std::max(a, low), high); }
}  // namespace std
// clang-format on
