// Refuses a conversion to an element type if it would silently change a value: at run time for a
// scalar, and at compile time for elements of another type.
#pragma once

#include <string>
#include <type_traits>

#include "../error.hpp"
#include "convert.hpp"

namespace strata::inline STRATA_ABI::detail {

/// NumPy's name for a type of numbers.
template <class T>
std::string number_type_name() {
  if constexpr (is_bool<T>) {
    return "bool";
  } else {
    const char* const kind = complex_number<T>   ? "complex"
                             : real_number<T>    ? "float"
                             : signed_integer<T> ? "int"
                                                 : "uint";
    return kind + std::to_string(8 * sizeof(T));
  }
}

/// A number as an error message shows it.
template <class T>
std::string shown_in_error(const T& x) {
  if constexpr (complex_number<T>) {
    return "(" + shown_in_error(x.real()) + ", " + shown_in_error(x.imag()) + ")";
  } else if constexpr (whole_number<T>) {
    return std::to_string(+x);
  } else {
    char text[32];
    __builtin_snprintf(text, sizeof text, "%.*Lg", real_digits<T> > 24 ? 16 : 8,
                       static_cast<long double>(as_builtin(x)));
    return text;
  }
}

template <class T, class Scalar>
[[noreturn]] __attribute__((cold, noinline)) void refuse_scalar(const char* call, Scalar value) {
  fail<error>(call, ": the scalar ", shown_in_error(value).c_str(),
              " does not fit the element type ", number_type_name<T>().c_str());
}

/// Converts `value` to T. Throws error if it is a number that T cannot hold. Rounding a real is
/// allowed.
template <class T, class Scalar>
T checked_scalar([[maybe_unused]] const char* call, const Scalar& value) {
  if constexpr (std::is_same_v<T, Scalar> || !(whole_or_real<T> || complex_number<T>)) {
    return static_cast<T>(value);
  } else if constexpr (std::is_enum_v<Scalar>) {
    return checked_scalar<T>(call, static_cast<std::underlying_type_t<Scalar>>(value));
  } else {
    if constexpr (whole_or_real<Scalar> || complex_number<Scalar>) {
      if (!fits_in<T>(value)) refuse_scalar<T>(call, value);
    }
    return static_cast<T>(value);
  }
}

/// Whether elements U convert to elements T without st::cast. If not, compilation fails with the
/// reason.
template <class T, class U>
constexpr bool check_conversion() {
  constexpr bool drops_fraction = whole_number<T> && !is_bool<T> && real_number<U>;
  constexpr bool drops_imaginary = whole_or_real<T> && complex_number<U>;
  static_assert(!drops_fraction,
                "Integer elements cannot hold real values: convert them with st::cast.");
  static_assert(!drops_imaginary,
                "These elements cannot hold complex values: take the real part with st::cast.");
  return !drops_fraction && !drops_imaginary;
}

}  // namespace strata::inline STRATA_ABI::detail
