// `st::complex` and its functions, which unlike std::complex work on the GPU as well as the CPU.
// Needs no standard header.
#pragma once

#include "real.hpp"

namespace strata::inline STRATA_ABI {

template <class T>
class complex;

namespace detail {

template <class T>
inline constexpr bool is_strata_complex = false;
template <class T>
inline constexpr bool is_strata_complex<complex<T>> = true;

template <class Z>
concept foreign_complex = complex_number<Z> && !is_strata_complex<Z>;

template <class T>
STRATA_HD constexpr T real_magnitude(T x) {
  return x < 0 ? -x : x;
}

template <class T>
STRATA_HD constexpr bool is_infinite(T x) {
  return !is_finite(x) && !is_nan(x);
}

/// A factor that moves `x + yi` away from overflow and from the subnormals, or 1 if the number is
/// near neither. It is an even power of two, so multiplying by it or by its square root is exact.
template <class T>
STRATA_HD constexpr T safe_scale(T x, T y) {
  constexpr bool is_float = sizeof(T) == sizeof(float);
  const T size = greater(real_magnitude(x), real_magnitude(y));
  if (size > static_cast<T>(is_float ? 0x1p124 : 0x1p1020)) return static_cast<T>(0x1p-4);
  if (size < static_cast<T>(is_float ? 0x1p-100 : 0x1p-900)) {
    return static_cast<T>(is_float ? 0x1p50 : 0x1p200);
  }
  return 1;
}

/// `(a + bi) / (c + di)` where `|c| >= |d|`, by Smith's method, which squares neither c nor d.
template <class T>
STRATA_HD constexpr complex<T> smith_quotient(T a, T b, T c, T d) {
  const T ratio = d / c;
  const T divisor = c + d * ratio;
  // A ratio that underflows has lost digits that a large dividend needs.
  if (real_magnitude(ratio) < static_cast<T>(0x1p-1022) && d != 0 && is_finite(c)) {
    return {(a + d * (b / c)) / divisor, (b - d * (a / c)) / divisor};
  }
  return {(a + b * ratio) / divisor, (b - a * ratio) / divisor};
}

/// `(a + bi) / (c + di)`, with no overflow or underflow unless the result has it.
template <class T>
STRATA_HD constexpr complex<T> complex_quotient(T a, T b, T c, T d) {
  if (d == 0) return {a / c, b / c};
  if constexpr (real_digits<T> == real_digits<float>) {
    return complex<T>(complex_quotient<double>(a, b, c, d));
  } else {
    if ((is_infinite(c) || is_infinite(d)) && is_finite(a) && is_finite(b)) {
      // The result is zero, and only the divisor's direction decides its signs.
      const auto direction = [](T x) {
        return static_cast<T>(!is_infinite(x) ? 0 : x < 0 ? -1 : 1);
      };
      return complex<T>(a / 2, b / 2) * complex<T>(direction(c), -direction(d)) * T();
    }
    const T dividend_scale = safe_scale(a, b);
    const T divisor_scale = safe_scale(c, d);
    const complex<T> scaled = real_magnitude(c) >= real_magnitude(d)
                                  ? smith_quotient(a * dividend_scale, b * dividend_scale,
                                                   c * divisor_scale, d * divisor_scale)
                                  : smith_quotient(b * dividend_scale, -a * dividend_scale,
                                                   d * divisor_scale, -c * divisor_scale);
    return scaled * (divisor_scale / dividend_scale);
  }
}

/// `x * x + y * y - 1` for x and y below 2, without the cancellation near the unit circle. Each
/// number is split into high and low bits, so that the larger products are exact, and the sum is
/// compensated for its rounding errors.
template <class T>
STRATA_HD T norm_minus_one(T x, T y) {
  const T x_high = static_cast<float>(x);
  const T y_high = static_cast<float>(y);
  const T x_low = x - x_high;
  const T y_low = y - y_high;
  const T terms[] = {x_high * x_high, y_high * y_high, 2 * x_high * x_low, 2 * y_high * y_low};
  T sum = -1;
  T errors = x_low * x_low + y_low * y_low;
  for (const T term : terms) {
    const T next = sum + term;
    const T added = next - sum;
    errors += (sum - (next - added)) + (term - added);
    sum = next;
  }
  return sum + errors;
}

/// The logarithm of the magnitude of `x + yi`.
template <class T>
STRATA_HD T log_magnitude(T x, T y) {
  if constexpr (real_digits<T> == real_digits<float>) {
    return static_cast<T>(log_magnitude<double>(x, y));
  } else {
    const T larger = greater(real_fabs(x), real_fabs(y));
    if (2 * larger > 1 && larger < 2 && !is_nan(y)) return real_log1p(norm_minus_one(x, y)) / 2;
    const T scale = safe_scale(x, y);
    const T scaled = real_log(real_hypot(x * scale, y * scale));
    return scale == 1 ? scaled : scaled - real_log(scale);
  }
}

}  // namespace detail

/// A complex number with the layout of `std::complex<T>`, to and from which it converts.
template <class T>
class complex {
 public:
  using value_type = T;

  STRATA_HD constexpr complex(T real = T(), T imag = T()) : real_(real), imag_(imag) {}

  template <class U>
  STRATA_HD constexpr explicit(sizeof(U) > sizeof(T)) complex(const complex<U>& z)
      : real_(static_cast<T>(z.real())), imag_(static_cast<T>(z.imag())) {}

  template <detail::foreign_complex Z>
  constexpr explicit(sizeof(Z) > 2 * sizeof(T)) complex(const Z& z)
      : real_(static_cast<T>(z.real())), imag_(static_cast<T>(z.imag())) {}

  template <detail::foreign_complex Z>
    requires(sizeof(Z) == 2 * sizeof(T))
  constexpr operator Z() const {
    return Z(real_, imag_);
  }

  STRATA_HD constexpr T real() const { return real_; }
  STRATA_HD constexpr T imag() const { return imag_; }
  STRATA_HD constexpr void real(T value) { real_ = value; }
  STRATA_HD constexpr void imag(T value) { imag_ = value; }

  STRATA_HD friend constexpr complex operator+(complex z) { return z; }
  STRATA_HD friend constexpr complex operator-(complex z) { return {-z.real_, -z.imag_}; }
  STRATA_HD friend constexpr complex operator+(complex a, complex b) {
    return {a.real_ + b.real_, a.imag_ + b.imag_};
  }
  STRATA_HD friend constexpr complex operator-(complex a, complex b) {
    return {a.real_ - b.real_, a.imag_ - b.imag_};
  }
  STRATA_HD friend constexpr complex operator*(complex a, complex b) {
    return {a.real_ * b.real_ - a.imag_ * b.imag_, a.real_ * b.imag_ + a.imag_ * b.real_};
  }
  STRATA_HD friend constexpr complex operator*(complex a, T b) {
    return {a.real_ * b, a.imag_ * b};
  }
  STRATA_HD friend constexpr complex operator*(T a, complex b) { return b * a; }
  STRATA_HD friend constexpr complex operator/(complex a, T b) {
    return {a.real_ / b, a.imag_ / b};
  }
  STRATA_HD friend constexpr complex operator/(complex a, complex b) {
    return detail::complex_quotient(a.real_, a.imag_, b.real_, b.imag_);
  }
  STRATA_HD friend constexpr bool operator==(complex a, complex b) {
    return a.real_ == b.real_ && a.imag_ == b.imag_;
  }

  STRATA_HD constexpr complex& operator+=(complex z) { return *this = *this + z; }
  STRATA_HD constexpr complex& operator-=(complex z) { return *this = *this - z; }
  STRATA_HD constexpr complex& operator*=(complex z) { return *this = *this * z; }
  STRATA_HD constexpr complex& operator*=(T x) { return *this = *this * x; }
  STRATA_HD constexpr complex& operator/=(complex z) { return *this = *this / z; }

 private:
  T real_, imag_;
};

template <class T>
STRATA_HD constexpr T real(complex<T> z) {
  return z.real();
}
template <class T>
STRATA_HD constexpr T imag(complex<T> z) {
  return z.imag();
}
template <class T>
STRATA_HD constexpr complex<T> conj(complex<T> z) {
  return {z.real(), -z.imag()};
}
/// The squared magnitude.
template <class T>
STRATA_HD constexpr T norm(complex<T> z) {
  return z.real() * z.real() + z.imag() * z.imag();
}
template <class T>
STRATA_HD T abs(complex<T> z) {
  return detail::real_hypot(z.real(), z.imag());
}
template <class T>
STRATA_HD T arg(complex<T> z) {
  return detail::real_atan2(z.imag(), z.real());
}
template <class T>
STRATA_HD complex<T> polar(T radius, T angle) {
  return {radius * detail::real_cos(angle), radius * detail::real_sin(angle)};
}
template <class T>
STRATA_HD complex<T> exp(complex<T> z) {
  const T x = z.real();
  const T y = z.imag();
  if (y == 0) return {detail::real_exp(x), y};
  if (detail::is_infinite(x) && !detail::is_finite(y)) {
    return x < 0 ? complex<T>(0, detail::real_copysign(T(), y)) : complex<T>(x, y * 0);
  }
  const T radius = detail::real_exp(x);
  if (!detail::is_infinite(radius)) return strata::polar(radius, y);
  // The real or the imaginary part may be in range although the radius is not.
  const T root = detail::real_exp(x / 4);
  return strata::polar(root, y) * root * root * root;
}
template <class T>
STRATA_HD complex<T> log(complex<T> z) {
  return {detail::log_magnitude(z.real(), z.imag()), strata::arg(z)};
}
/// The square root whose real part is not negative.
template <class T>
STRATA_HD complex<T> sqrt(complex<T> z) {
  if (detail::is_infinite(z.imag())) return {detail::real_fabs(z.imag()), z.imag()};
  const T scale = detail::safe_scale(z.real(), z.imag());
  const T sum = strata::abs(z * scale) + detail::real_fabs(z.real() * scale);
  const T root = detail::real_sqrt(sum / 2);
  const T larger = scale == 1 ? root : root / detail::real_sqrt(scale);
  if (larger == 0) return {0, z.imag()};
  const T smaller = z.imag() / (2 * larger);
  if (z.real() >= 0) return {larger, smaller};
  return {detail::real_fabs(smaller), detail::real_copysign(larger, z.imag())};
}

}  // namespace strata::inline STRATA_ABI
