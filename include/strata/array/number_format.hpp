// Numbers as NumPy shows them: all elements of an array get one notation and one width.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

#include "../operands/operand.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The digits of a finite number, `digits[0].digits[1...] * 10^exponent`, with no trailing zeros.
template <class String = std::string>  // a template, so that only files that print compile it
struct basic_decimal {
  String digits;
  int exponent = 0;

  /// Rounded to `places` after the first digit.
  basic_decimal(double magnitude, int places) {
    char text[40];
    std::snprintf(text, sizeof text, "%.*e", places, magnitude);
    const char* c = text;
    for (; *c != 'e'; ++c) {
      if (*c >= '0' && *c <= '9') digits += *c;
    }
    exponent = static_cast<int>(std::strtol(c + 1, nullptr, 10));
    digits.erase(digits.find_last_not_of('0') + 1);
  }

  /// The fewest digits that tell `x` from the other values of T, but at most `most`.
  template <class T>
  static basic_decimal shortest(T x, int most) {
    const double magnitude = __builtin_fabs(static_cast<double>(x));
    for (int places = 0; places + 1 < most; ++places) {
      char text[40];
      std::snprintf(text, sizeof text, "%.*e", places, magnitude);
      if (static_cast<double>(static_cast<T>(std::strtod(text, nullptr))) == magnitude) {
        return {magnitude, places};
      }
    }
    // With no digit to spare, the value rounds to zero or to one unit of the last place.
    return most > 0 ? basic_decimal(magnitude, most - 1) : basic_decimal(0, 0);
  }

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
  std::string power(std::size_t width) const {
    const std::string text = std::to_string(magnitude(exponent));
    return (exponent < 0 ? "e-" : "e+") + std::string(width - lesser(width, text.size()), '0') +
           text;
  }
};

using decimal = basic_decimal<>;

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

/// `survey` sees every element before `text` is asked for any. This form is for floating point.
template <class T>
class column_format {
 public:
  explicit column_format(bool always_signed = false) : always_signed_(always_signed) {}

  void survey(T x) {
    const double size = __builtin_fabs(static_cast<double>(x));
    if (!is_finite(size)) {
      word_ = greater(word_, sign_of(x, always_signed_).size() + 3);
      return;
    }
    if (size != 0) smallest_ = largest_ == 0 ? size : lesser(smallest_, size);
    largest_ = greater(largest_, size);
    const std::size_t sign = sign_of(x, always_signed_).size();
    const decimal fixed = positional(x);
    whole_ = greater(whole_, sign + fixed.whole().size());
    fraction_ = greater(fraction_, fixed.fraction().size());
    const decimal floating = decimal::shortest(x, precision + 1);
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
      const decimal d(__builtin_fabs(value), places);
      return padded_left(sign + d.places(d.exponent, d.exponent) + "." +
                             d.places(d.exponent - 1, d.exponent - places) + d.power(power_),
                         width);
    }
    const decimal d = positional(x);
    std::string fraction = d.fraction();
    fraction.resize(fraction_, ' ');
    return padded_left(sign + d.whole() + "." + fraction, width);
  }

 private:
  static constexpr int precision = 8;

  static decimal positional(T x) {
    const int exponent = decimal(__builtin_fabs(static_cast<double>(x)), 16).exponent;
    return decimal::shortest(x, lesser(17, exponent + 1 + precision));
  }

  bool always_signed_;
  double smallest_ = 0, largest_ = 0;
  std::size_t word_ = 0;                           // the widest nan or inf
  std::size_t whole_ = 0, fraction_ = 0;           // positional notation
  std::size_t lead_ = 0, digits_ = 1, power_ = 2;  // scientific notation
};

template <class T>
  requires std::is_integral_v<T>
class column_format<T> {
 public:
  void survey(T x) { width_ = greater(width_, text(x).size()); }
  std::string text(T x) const {
    if constexpr (std::is_same_v<T, bool>) return x ? " True" : "False";
    return padded_left(std::to_string(+x), width_);
  }

 private:
  std::size_t width_ = 0;
};

template <complex_number Z>
class column_format<Z> {
 public:
  void survey(const Z& z) {
    real_.survey(z.real());
    imag_.survey(z.imag());
  }
  std::string text(const Z& z) const {
    const std::string imag = imag_.text(z.imag());
    const std::size_t end = imag.find_last_not_of(' ') + 1;
    return real_.text(z.real()).append(imag, 0, end).append("j").append(imag, end);
  }

 private:
  column_format<typename Z::value_type> real_{false}, imag_{true};
};

/// A number on its own, as a rank-0 array prints. Parts of complex numbers drop a final ".0".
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
    const decimal d = decimal::shortest(x, 17);
    if (size != 0 && (size < 1e-4 || size >= positional_limit<T>)) {
      return sign + d.digits[0] + (d.digits.size() > 1 ? "." : "") + d.digits.substr(1) +
             d.power(2);
    }
    return sign + d.whole() + (d.fraction().empty() ? if_whole : ".") + d.fraction();
  }
}

}  // namespace strata::inline STRATA_ABI::detail
