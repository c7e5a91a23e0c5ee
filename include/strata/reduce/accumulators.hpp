// The accumulator types of the named reductions, and the functions that start, combine and finish
// them.
#pragma once

#include "reduce.hpp"

namespace strata::inline STRATA_ABI::detail {

/// NumPy's type for a sum or a product of T.
template <class T>
using sum_t = std::conditional_t<
    !std::is_integral_v<T>, T,
    std::conditional_t<std::is_signed_v<T> || std::is_same_v<T, bool>, long, unsigned long>>;

/// The type in which a sum or a product of T is accumulated. Integers use an unsigned type, which
/// wraps around on overflow as NumPy's signed ones do.
template <class T>
using total_t = std::conditional_t<std::is_integral_v<T>, unsigned long, wide_t<T>>;

template <class T>
using mean_t = std::conditional_t<std::is_integral_v<T>, double, T>;

/// The type of a complex number's components, or a real number's own type.
template <class T>
struct magnitude_of {
  using type = T;
};
template <complex_number T>
struct magnitude_of<T> {
  using type = typename T::value_type;
};
template <class T>
using magnitude_t = typename magnitude_of<T>::type;

template <class T>
T infinity() {
  return static_cast<T>(__builtin_inff());
}

/// The identity of `minimum`, which is the highest T, or with Greatest that of `maximum`.
template <class T, bool Greatest>
T extremum_identity() {
  static_assert(number<T> && !complex_number<T>, "Only real numbers have a least and a greatest.");
  if constexpr (!std::is_integral_v<T>) {
    return Greatest ? static_cast<T>(-infinity<float>()) : infinity<T>();
  } else {
    const unsigned long highest = ~0UL >> (64 - 8 * sizeof(T) + (std::is_signed_v<T> ? 1 : 0));
    return static_cast<T>(!Greatest ? highest : std::is_signed_v<T> ? ~highest : 0);
  }
}

struct multiplication {
  template <class T>
  STRATA_HD T operator()(const T& a, const T& b) const {
    return a * b;
  }
};

template <class A>
struct product_as {
  template <class X, class Y>
  STRATA_HD A operator()(const X& x, const Y& y) const {
    return static_cast<A>(x) * static_cast<A>(y);
  }
};

struct test_nonzero {
  template <class T>
  STRATA_HD bool operator()(const T& x) const {
    return is_nonzero(x);
  }
};

/// `is_zero ? 0 : x`. GCC would move the arithmetic around that into its branches, and then not
/// vectorise it, because it might trap.
template <class T>
STRATA_HD T zero_if(bool is_zero, const T& x) {
#ifndef __CUDA_ARCH__
  if constexpr (is_one_of<T, float, double>) {
    using bits = unsigned_t<sizeof(T)>;
    return __builtin_bit_cast(T, __builtin_bit_cast(bits, x) & (static_cast<bits>(is_zero) - 1));
  }
#endif
  return is_zero ? T() : x;
}

struct nan_to_zero {
  template <class T>
  STRATA_HD T operator()(const T& x) const {
    return zero_if(is_nan(x), x);
  }
};

struct divide_by {
  double count;

  template <class T>
  STRATA_HD T operator()(const T& total) const {
    if constexpr (number<T>) {
      return total / static_cast<magnitude_t<T>>(count);
    } else {
      return total / count;
    }
  }
};

/// A sum and the number of its terms.
template <class T>
struct sum_and_count {
  T total;
  double count;

  STRATA_HD sum_and_count operator+(const sum_and_count& other) const {
    return {total + other.total, count + other.count};
  }
};

template <class A>
struct count_unless_nan {
  template <class T>
  STRATA_HD sum_and_count<A> operator()(const T& x) const {
    return {static_cast<A>(nan_to_zero{}(x)), zero_if(is_nan(x), 1.0F)};
  }
};

template <class A>
struct count_each {
  template <class T>
  STRATA_HD sum_and_count<A> operator()(const T& x) const {
    return {static_cast<A>(x), 1};
  }
};

struct average {
  template <class T>
  STRATA_HD T operator()(const sum_and_count<T>& t) const {
    return divide_by{t.count}(t.total);
  }
};

struct squared_distance {
  template <class T, class A>
  STRATA_HD auto operator()(const T& x, const A& centre) const {
    const A d = static_cast<A>(x) - centre;
    if constexpr (complex_number<A>) {
      return d.real() * d.real() + d.imag() * d.imag();
    } else {
      return d * d;
    }
  }
};

/// The state of a one-pass variance over some terms. Their mean is `origin + offset`. The origin is
/// one of the terms, so that the offset stays small and keeps its digits when the mean is far from
/// zero.
template <class T>
struct moments {
  double count;
  T origin, offset;
  magnitude_t<T> squares;  // the sum of the squared distances from the mean
};

template <class A, bool SkipsNan>
struct start_moments {
  template <class T>
  STRATA_HD moments<A> operator()(const T& x) const {
    if (SkipsNan && is_nan(x)) return {};
    const auto term = static_cast<A>(x);
    return {1, term, A(), squared_distance{}(term, term)};  // NaN unless the term is finite
  }
};

/// Combines two sets of terms, by the formula of Chan, Golub and LeVeque.
struct join_moments {
  template <class T>
  STRATA_HD moments<T> operator()(const moments<T>& a, const moments<T>& b) const {
    if (a.count == 0) return b;
    if (b.count == 0) return a;
    const double count = a.count + b.count;
    const magnitude_t<T> weight = b.count / count;
    const T mean_difference = (b.origin - a.origin) + (b.offset - a.offset);
    return {count, a.origin, a.offset + mean_difference * weight,
            a.squares + b.squares + squared_distance{}(mean_difference, T()) * (a.count * weight)};
  }
};

/// The second pass of a variance that skips NaN.
struct count_squared_distance {
  template <class T, class A>
  STRATA_HD sum_and_count<magnitude_t<A>> operator()(const T& x, const A& centre) const {
    const magnitude_t<A> square = squared_distance{}(x, centre);
    return {zero_if(is_nan(x), square), zero_if(is_nan(x), 1.0F)};
  }
};

/// Turns a sum of squared distances from the mean into a variance or a standard deviation.
struct finish_variance {
  double ddof;
  bool takes_root, skips_nan;
  double terms = 0;  // for an accumulator that does not count them

  template <class T>
  STRATA_HD T operator()(const sum_and_count<T>& squares) const {
    const double freedom = squares.count - ddof;
    // With no degrees of freedom, NumPy's var divides by zero, and its nanvar gives NaN.
    if (squares.count == 0 || (skips_nan && freedom <= 0))
      return static_cast<T>(__builtin_nanf(""));
    const T variance = squares.total / static_cast<T>(greater(freedom, 0.0));
    return takes_root ? real_sqrt(variance) : variance;
  }
  template <class T>
  STRATA_HD magnitude_t<T> operator()(const moments<T>& m) const {
    return (*this)(sum_and_count<magnitude_t<T>>{m.squares, m.count});
  }
  template <real_number T>
  STRATA_HD T operator()(const T& squares) const {
    return (*this)(sum_and_count<T>{squares, terms});
  }
};

/// The minimum, or with Greatest the maximum, that prefers any number to NaN. Its identity is NaN.
template <bool Greatest>
struct extremum_ignoring_nan {
  template <class T>
  STRATA_HD T operator()(const T& a, const T& b) const {
    return (int{Greatest ? a < b : b < a} | int{is_nan(a)}) != 0 ? b : a;
  }
};

template <class T>
struct indexed_value {
  T value;
  index_t index;
};

struct attach_index {
  template <class T>
  STRATA_HD indexed_value<T> operator()(const T& value, index_t index) const {
    return {value, index};
  }
};

/// Gives a NaN the identity, which loses against every number.
template <class T>
struct attach_index_unless_nan {
  indexed_value<T> identity;
  STRATA_HD indexed_value<T> operator()(const T& value, index_t index) const {
    return is_nan(value) ? identity : indexed_value<T>{value, index};
  }
};

/// The operation of argmin, or with Greatest of argmax. NaN beats any number, and a tie goes to the
/// lower index.
template <bool Greatest>
struct first_extremum {
  template <class T>
  STRATA_HD indexed_value<T> operator()(const indexed_value<T>& a,
                                        const indexed_value<T>& b) const {
    const auto beats = [](const T& x, const T& y) {
      return (Greatest ? y < x : x < y) || (is_nan(x) && !is_nan(y));
    };
    return beats(b.value, a.value) || (!beats(a.value, b.value) && b.index < a.index) ? b : a;
  }
};

struct index_of {
  template <class T>
  STRATA_HD index_t operator()(const indexed_value<T>& f) const {
    return f.index;
  }
};

}  // namespace strata::inline STRATA_ABI::detail
