// The element types that files can hold, and the conversion of stored bytes to a C++ type.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>

#include "../loop/signature.hpp"

namespace strata::inline STRATA_ABI::detail {

/// An element type as NumPy describes it: a kind letter (b, i, u, f or c) and a size in bytes.
struct dtype {
  char kind = 0;
  int size = 0;

  bool operator==(const dtype&) const = default;

  bool is_integer() const { return kind == 'i' || kind == 'u'; }

  bool is_supported() const {
    const int least = kind == 'c' ? 8 : kind == 'f' ? 2 : 1;
    const int most = kind == 'c' ? 16 : kind == 'b' ? 1 : 8;
    return std::string("biufc").find(kind) != std::string::npos && size >= least && size <= most &&
           is_power_of_two(size);
  }

  /// NumPy's name for the type, such as "float32".
  std::string name() const {
    if (kind == 'b') return "bool";
    const char* stem = kind == 'i'   ? "int"
                       : kind == 'u' ? "uint"
                       : kind == 'f' ? "float"
                                     : "complex";
    return stem + std::to_string(8 * size);
  }
};

/// The dtype of T. Its kind is 0 if files cannot hold a T.
template <class T>
constexpr dtype dtype_of() {
  constexpr int size = sizeof(T);
  if constexpr (std::is_same_v<T, bool>) {
    return {'b', 1};
  } else if constexpr (std::is_integral_v<T> && size <= 8) {
    return {std::is_signed_v<T> ? 'i' : 'u', size};
  } else if constexpr (is_one_of<T, float, double> ||
                       (size == 2 &&
                        (name_starts_with<T>("__half") || name_starts_with<T>("_Float16")))) {
    return {'f', size};
  } else if constexpr (complex_number<T>) {
    return {is_one_of<typename T::value_type, float, double> ? 'c' : '\0', size};
  } else {
    return {};
  }
}

template <class T>
constexpr void check_storable() {
  static_assert(
      dtype_of<T>().kind != 0,
      "Files hold bool, integers, floating-point numbers of up to 64 bits and complex numbers.");
}

/// Reverses the byte order of `count` elements. The halves of a complex number stay in place.
inline void swap_bytes(dtype type, char* data, index_t count) {
  const index_t unit = type.kind == 'c' ? type.size / 2 : type.size;
  for (index_t i = 0; i < count * type.size; i += unit) std::reverse(data + i, data + i + unit);
}

/// The bits of a float16, for reading and writing files where the compiler has no such type.
struct stored_half {
  std::uint16_t bits;

  /// The nearest float16, with ties to even.
  static stored_half nearest(double value) {
    if (std::isnan(value)) return {0x7e00};
    const double size = lesser(std::abs(value), 65536.0);
    const int exponent = greater(std::ilogb(size), -14);
    const int magnitude =
        static_cast<int>(std::nearbyint(std::ldexp(size, 10 - exponent))) + ((exponent + 14) << 10);
    return {static_cast<std::uint16_t>(magnitude | (std::signbit(value) ? 0x8000 : 0))};
  }

  float value() const {
    const int exponent = bits >> 10 & 31;
    const auto fraction = static_cast<float>(bits & 1023);
    float size =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? HUGE_VALF : std::numeric_limits<float>::quiet_NaN();
    return bits >> 15 != 0 ? -size : size;
  }
};

/// Converts as NumPy's astype does, but returns false where that would wrap or overflow.
template <class To, class From>
bool convert_value(From from, To& to) {
  if constexpr (std::is_same_v<From, stored_half>) {
    return convert_value(from.value(), to);
  } else if constexpr (complex_number<To>) {
    typename To::value_type real = 0, imaginary = 0;
    bool fits = true;
    if constexpr (complex_number<From>) {
      fits = convert_value(from.real(), real) && convert_value(from.imag(), imaginary);
    } else {
      fits = convert_value(from, real);
    }
    to = To(real, imaginary);
    return fits;
  } else if constexpr (complex_number<From>) {
    return false;
  } else if constexpr (std::is_same_v<To, bool>) {
    to = from != 0;
    return true;
  } else if constexpr (!std::is_integral_v<To>) {
    using wide = std::conditional_t<std::is_floating_point_v<To>, From, double>;
    to = static_cast<To>(static_cast<wide>(from));
    return std::isfinite(static_cast<double>(to)) || !std::isfinite(static_cast<double>(from));
  } else if constexpr (std::is_integral_v<From>) {
    to = static_cast<To>(from);  // NOLINT(bugprone-signed-char-misuse): an int8 is a number here
    return static_cast<From>(to) == from && (to > 0) == (from > 0);
  } else {
    const double whole = std::trunc(static_cast<double>(from));
    const double limit = std::ldexp(1.0, std::numeric_limits<To>::digits);
    if (!(whole < limit && whole >= (std::is_signed_v<To> ? -limit : 0))) return false;
    to = static_cast<To>(whole);
    return true;
  }
}

/// Converts `count` elements of `type` at `from`. Stops at the first value that does not fit in
/// `To`, and returns the number of elements converted.
template <class To>
index_t convert_elements(dtype type, const char* from, To* to, index_t count) {
  index_t done = 0;
  const auto try_as = [&](auto stored, char kind) {
    if (type != dtype{kind, sizeof stored}) return;
    for (; done < count; ++done) {
      std::memcpy(static_cast<void*>(&stored), from + done * type.size, sizeof stored);
      if (!convert_value(stored, to[done])) return;
    }
  };
  const auto try_all = [&](char kind, auto... stored) { (try_as(stored, kind), ...); };
  for (; type.kind == 'b' && done < count; ++done) convert_value(from[done] != 0 ? 1 : 0, to[done]);
  try_all('i', std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{});
  try_all('u', std::uint8_t{}, std::uint16_t{}, std::uint32_t{}, std::uint64_t{});
  try_all('f', stored_half{}, float{}, double{});
  try_all('c', complex<float>{}, complex<double>{});
  return done;
}

}  // namespace strata::inline STRATA_ABI::detail
