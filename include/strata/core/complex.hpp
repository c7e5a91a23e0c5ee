// complex: complex numbers that work on both sides. Needs no standard header.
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
  /// Scales by the divisor's larger part, so that its square cannot overflow.
  STRATA_HD friend constexpr complex operator/(complex a, complex b) {
    if (b.imag_ == 0) return a / b.real_;
    if ((b.real_ < 0 ? -b.real_ : b.real_) >= (b.imag_ < 0 ? -b.imag_ : b.imag_)) {
      const T ratio = b.imag_ / b.real_;
      return a * complex(1, -ratio) / (b.real_ + b.imag_ * ratio);
    }
    const T ratio = b.real_ / b.imag_;
    return a * complex(ratio, -1) / (b.real_ * ratio + b.imag_);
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
  const T radius = detail::real_exp(z.real());
  return z.imag() == 0 ? complex<T>(radius, z.imag()) : strata::polar(radius, z.imag());
}
template <class T>
STRATA_HD complex<T> log(complex<T> z) {
  return {detail::real_log(strata::abs(z)), strata::arg(z)};
}
/// The root whose real part is not negative.
template <class T>
STRATA_HD complex<T> sqrt(complex<T> z) {
  const T height = detail::real_fabs(z.imag());
  if (height > 0 && height / 2 == height) return {height, z.imag()};  // infinite
  const T size = strata::abs(z);
  const T width = detail::real_fabs(z.real());
  // Scaled one way or the other, so that the sum neither overflows nor vanishes.
  const T larger = size < 1 ? detail::real_sqrt(2 * (size + width)) / 2
                            : detail::real_sqrt(size / 2 + width / 2);
  if (larger == 0) return {0, z.imag()};
  const T smaller = z.imag() / (2 * larger);
  if (z.real() >= 0) return {larger, smaller};
  return {detail::real_fabs(smaller), detail::real_copysign(larger, z.imag())};
}

}  // namespace strata::inline STRATA_ABI
