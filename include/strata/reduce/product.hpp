// The accumulator of `prod` for real and complex numbers. A reduction multiplies its terms in any
// order, so a partial product may lie far outside the range of a double although the result does
// not. The accumulator therefore keeps an exponent of its own.
#pragma once

#include "../core/numeric/real.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The number `fraction * product_step^exponent`. Unless the fraction is zero, infinite or NaN, its
/// magnitude is between 1 / product_step and product_step. So two fractions can be multiplied
/// without overflow or underflow.
template <class T>
struct scaled_product {
  T fraction;
  index_t exponent;
};

inline constexpr double product_step = 0x1p400;

/// How many factors of product_step lie between 1 and the least positive T. The greatest T is no
/// further from 1.
template <class T>
inline constexpr int product_steps = sizeof(T) > sizeof(double) ? 42 : 3;

/// The magnitude of a real number, or of the larger component of a complex number.
template <class T>
STRATA_HD auto largest_component(const T& x) {
  if constexpr (complex_number<T>) {
    return greater(real_fabs(x.real()), real_fabs(x.imag()));
  } else {
    return real_fabs(x);
  }
}

template <class T>
using component_t = decltype(largest_component(T()));

/// The same number, with a fraction that is out of range moved one step towards 1.
template <class T>
STRATA_HD scaled_product<T> rescaled(const scaled_product<T>& p) {
  const auto size = largest_component(p.fraction);
  const bool is_large = size > product_step;
  const bool is_small = size < 1 / product_step;
  const component_t<T> factor = is_large ? 1 / product_step : is_small ? product_step : 1;
  return {p.fraction * factor, p.exponent + int{is_large} - int{is_small}};
}

template <class T>
struct start_product {
  template <class Term>
  STRATA_HD scaled_product<T> operator()(const Term& x) const {
    scaled_product<T> p{static_cast<T>(x), 0};
    // Every float is within one step of 1.
    constexpr int steps = sizeof(Term) < sizeof(T) ? 0 : product_steps<component_t<T>> - 1;
    for (int k = 0; k != steps; ++k) p = rescaled(p);
    return p;
  }
};

struct join_products {
  template <class T>
  STRATA_HD scaled_product<T> operator()(const scaled_product<T>& a,
                                         const scaled_product<T>& b) const {
    return rescaled(scaled_product<T>{a.fraction * b.fraction, a.exponent + b.exponent});
  }
};

struct finish_product {
  template <class T>
  STRATA_HD T operator()(const scaled_product<T>& p) const {
    const component_t<T> factor = p.exponent > 0 ? product_step : 1 / product_step;
    // After this many steps, every fraction has overflowed or vanished.
    const index_t steps = lesser<index_t>(magnitude(p.exponent), 2 * product_steps<component_t<T>>);
    T value = p.fraction;
    for (index_t k = 0; k != steps; ++k) value = value * factor;
    return value;
  }
};

}  // namespace strata::inline STRATA_ABI::detail
