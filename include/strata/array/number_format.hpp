// Formats numbers as NumPy prints them: all elements of an array get one notation and one width.
#pragma once

#include <charconv>
#include <string>

#include "../operands/operand.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The magnitude of a finite T as `digits[0].digits[1...] * 10^exponent`, with no trailing zeros.
template <class T>
struct decimal {
  std::string digits;
  int exponent = 0;

  /// The fewest digits that tell `x` from the other values of T. A long double counts as a double.
  explicit decimal(T x) {
    if constexpr (sizeof(T) >= sizeof(float)) {
      convert(static_cast<std::conditional_t<sizeof(T) == sizeof(float), float, double>>(x));
    } else {
      // std::to_chars does not know CUDA's 16-bit types, which need at most five digits.
      const double size = __builtin_fabs(static_cast<double>(x));
      for (int places = 0; places != 5; ++places) {
        convert(size, places);
        // The text has no decimal point, so the locale cannot change its value.
        const int last_place = exponent + 1 - static_cast<int>(digits.size());
        const double rounded = std::stod("0" + digits + "e" + std::to_string(last_place));
        if (static_cast<double>(static_cast<T>(rounded)) == size) break;
      }
    }
  }

  /// `x` rounded to `places` after its first digit.
  decimal(T x, int places) { convert(static_cast<double>(x), places); }

  /// The digits from the 10^high place down to the 10^low place.
  std::string places(int high, int low) const {
    std::string text;
    for (int k = exponent - high; k <= exponent - low; ++k) {
      text += k >= 0 && k < static_cast<int>(digits.size()) ? digits[k] : '0';
    }
    return text;
  }
  std::string whole() const { return places(greater(exponent, 0), 0); }
  std::string fraction() const {
    return places(-1, exponent + 1 - static_cast<int>(digits.size()));
  }
  /// The exponent as in "e-07", with at least `width` digits.
  std::string power(std::size_t width) const {
    const std::string text = std::to_string(magnitude(exponent));
    return (exponent < 0 ? "e-" : "e+") + std::string(width - lesser(width, text.size()), '0') +
           text;
  }

 private:
  template <class Real, class... Places>
  void convert(Real x, Places... places) {
    char text[32];
    const char* const end =
        std::to_chars(text, text + sizeof text, x, std::chars_format::scientific, places...).ptr;
    const char* c = text;
    for (digits.clear(); *c != 'e'; ++c) {
      if (*c >= '0' && *c <= '9') digits += *c;
    }
    digits.erase(digits.find_last_not_of('0') + 1);
    std::from_chars(c + (c[1] == '+' ? 2 : 1), end, exponent);
  }
};

template <class String>
String padded_left(const String& text, std::size_t width) {
  return String(width - lesser(width, text.size()), ' ') + text;
}

template <class T>
std::string sign_of(T x, bool always) {
  const auto value = static_cast<double>(x);
  return __builtin_copysign(1.0, value) < 0 && value == value ? "-" : always ? "+" : "";
}

/// The magnitude from which NumPy turns to scientific notation.
template <class T>
inline constexpr double positional_limit = sizeof(T) == 2   ? 1e3
                                           : sizeof(T) == 4 ? 1e6
                                                            : 1e16;

/// The one format of an array's elements. `measure` must see every element before `text` is called
/// for any. This primary template is for floating-point elements.
template <class T>
class element_format {
 public:
  explicit element_format(bool always_signed = false) : always_signed_(always_signed) {}

  void measure(T x) {
    const double size = __builtin_fabs(static_cast<double>(x));
    if (!is_finite(size)) {
      word_ = greater(word_, sign_of(x, always_signed_).size() + 3);
      return;
    }
    if (size != 0) smallest_ = largest_ == 0 ? size : lesser(smallest_, size);
    largest_ = greater(largest_, size);
    const std::size_t sign = sign_of(x, always_signed_).size();
    const decimal<T> fixed = positional_digits(x);
    whole_ = greater(whole_, sign + fixed.whole().size());
    fraction_ = greater(fraction_, fixed.fraction().size());
    const decimal<T> floating = scientific_digits(x);
    lead_ = greater(lead_, sign + 1);
    digits_ = greater(digits_, floating.digits.size());
    power_ = greater(power_, floating.power(2).size() - 2);
  }

  std::string text(T x) const {
    const auto value = static_cast<double>(x);
    const bool scientific =
        largest_ >= lesser(1e8, positional_limit<T>) ||
        (largest_ > 0 && (static_cast<double>(static_cast<T>(1e-4)) > smallest_ ||
                          static_cast<double>(static_cast<T>(largest_ / smallest_)) > 1e3));
    const std::size_t width =
        greater(word_, scientific ? lead_ + digits_ + 2 + power_ : whole_ + 1 + fraction_);
    const std::string sign = sign_of(x, always_signed_);
    if (!is_finite(value)) return padded_left(sign + (value == value ? "inf" : "nan"), width);
    if (scientific) {
      const int places = static_cast<int>(digits_) - 1;
      decimal<T> d = scientific_digits(x);
      // As in NumPy, a shorter element is filled up with its exact digits, and not with zeros.
      if (d.digits.size() < digits_) d = decimal<T>(x, places);
      return padded_left(sign + d.places(d.exponent, d.exponent) + "." +
                             d.places(d.exponent - 1, d.exponent - places) + d.power(power_),
                         width);
    }
    const decimal<T> d = positional_digits(x);
    std::string fraction = d.fraction();
    fraction.resize(fraction_, ' ');
    return padded_left(sign + d.whole() + "." + fraction, width);
  }

 private:
  static constexpr int precision = 8;

  // The shortest digits of `x`, rounded if more than `precision` would follow the decimal point.

  static decimal<T> scientific_digits(T x) {
    const decimal<T> shortest(x);
    return shortest.digits.size() <= precision + 1 ? shortest : decimal<T>(x, precision);
  }
  static decimal<T> positional_digits(T x) {
    decimal<T> shortest(x);
    if (shortest.fraction().size() <= precision) return shortest;
    // A number too small to have a digit here makes the whole array scientific.
    return decimal<T>(x, greater(0, shortest.exponent + precision));
  }

  bool always_signed_;
  double smallest_ = 0, largest_ = 0;  // of the finite magnitudes other than zero
  // The most characters that any element needs:
  std::size_t word_ = 0;                           // for nan or inf
  std::size_t whole_ = 0, fraction_ = 0;           // before and after a positional point
  std::size_t lead_ = 0, digits_ = 1, power_ = 2;  // in scientific notation
};

template <class T>
  requires std::is_integral_v<T>
class element_format<T> {
 public:
  void measure(T x) { width_ = greater(width_, text(x).size()); }
  std::string text(T x) const {
    if constexpr (std::is_same_v<T, bool>) return x ? " True" : "False";
    return padded_left(std::to_string(+x), width_);
  }

 private:
  std::size_t width_ = 0;
};

template <complex_number Z>
class element_format<Z> {
 public:
  void measure(const Z& z) {
    real_.measure(z.real());
    imag_.measure(z.imag());
  }
  std::string text(const Z& z) const {
    const std::string imag = imag_.text(z.imag());
    const std::size_t end = imag.find_last_not_of(' ') + 1;
    return real_.text(z.real()).append(imag, 0, end).append("j").append(imag, end);
  }

 private:
  element_format<typename Z::value_type> real_{false}, imag_{true};
};

/// A number on its own, as a rank-0 array prints. `if_whole` follows a real that has no fraction.
template <class T>
std::string scalar_text(T x, const char* if_whole = ".0", bool always_signed = false) {
  if constexpr (std::is_same_v<T, bool>) {
    return x ? "True" : "False";
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(+x);
  } else if constexpr (complex_number<T>) {
    if (x.real() == 0 && sign_of(x.real(), false).empty()) return scalar_text(x.imag(), "") + "j";
    return std::string("(") + scalar_text(x.real(), "") + scalar_text(x.imag(), "", true) + "j)";
  } else {
    const double size = __builtin_fabs(static_cast<double>(x));
    const std::string sign = sign_of(x, always_signed);
    if (!is_finite(size)) return sign + (size == size ? "inf" : "nan");
    const decimal<T> d(x);
    if (size != 0 && (size < 1e-4 || size >= positional_limit<T>)) {
      return sign + d.digits[0] + (d.digits.size() > 1 ? "." : "") + d.digits.substr(1) +
             d.power(2);
    }
    return sign + d.whole() + (d.fraction().empty() ? if_whole : ".") + d.fraction();
  }
}

}  // namespace strata::inline STRATA_ABI::detail
