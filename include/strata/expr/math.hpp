// The mathematical functions of arrays, such as `sqrt`, `minimum`, `where` and `cast`. Each returns
// an expression. Those of C's library, such as `sqrt`, also take plain numbers.
#pragma once

#include "../core/numeric/branchless.hpp"
#include "../core/numeric/several.hpp"
#include "integer_arithmetic.hpp"
#include "scalar_promotion.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// The floating-point type in which a mathematical function computes elements of type T.
template <class T>
using real_t = std::conditional_t<std::is_floating_point_v<T>, T,
                                  std::conditional_t<whole_number<T>, double, float>>;

/// A number that is not complex.
template <class T>
concept plain_real = number<T> && !complex_number<T>;

/// The type of `condition ? a : b`.
template <class A, class B>
using either_t = std::common_type_t<A, B>;

/// Whether A is an integer type with more digits than B, which is float.
template <class A, class B>
concept outgrows_float = whole_number<A> && std::is_same_v<B, float> && sizeof(A) >= sizeof(B);

/// The result type of `where` for elements A and B. As in NumPy, it holds the values of both, as
/// far as any type does.
template <class A, class B>
using choice_t =
    std::conditional_t<outgrows_float<A, B> || outgrows_float<B, A>, double,
                       std::conditional_t<drops_sign<either_t<A, B>, A, B>, long, either_t<A, B>>>;

template <bool Greatest>
struct extremum_of_elements;

/// The type of `st::minimum` and `st::maximum`, which take numbers as well as arrays.
template <bool Greatest>
struct extremum {
  template <class A, class B>
    requires(!array_like<A> && !array_like<B> && !has_several<A>)
  STRATA_HD constexpr auto operator()(const A& a, const B& b) const {
    using T = either_t<A, B>;
    if constexpr (complex_number<T>) {
      static_assert(never<T>, "Only real numbers have a least and a greatest.");
      return a;
    } else if constexpr (std::is_unsigned_v<T> && (std::is_signed_v<A> || std::is_signed_v<B>)) {
      // The greater is never negative, and the lesser fits the signed type.
      using R = std::conditional_t<Greatest, T, std::make_signed_t<T>>;
      return less_by_value(a, b) == Greatest ? static_cast<R>(b) : static_cast<R>(a);
    } else if constexpr (Greatest) {
      return greatest_of(static_cast<T>(a), static_cast<T>(b));
    } else {
      return least_of(static_cast<T>(a), static_cast<T>(b));
    }
  }

  template <has_several A>
  STRATA_HD constexpr A operator()(const A& a, const A& b) const {
    return pairwise(*this, a, b);
  }

  template <class A, class B>
    requires terms<A, B>
  auto operator()(A&& a, B&& b) const {
    return binary_expression<scalar_rule::same>(Greatest ? "maximum" : "minimum",
                                                extremum_of_elements<Greatest>{},
                                                static_cast<A&&>(a), static_cast<B&&>(b));
  }
};

/// The function of a minimum or maximum expression. Unlike `extremum` on two numbers, it compares a
/// float and a wide integer as doubles, as NumPy does.
template <bool Greatest>
struct extremum_of_elements {
  template <class A, class B>
  STRATA_HD auto operator()(const A& a, const B& b) const {
    if constexpr (outgrows_float<A, B> || outgrows_float<B, A>) {
      return extremum<Greatest>{}(static_cast<double>(a), static_cast<double>(b));
    } else {
      return extremum<Greatest>{}(a, b);
    }
  }
};

struct apply_where {
  template <class C, class A, class B>
  STRATA_HD choice_t<A, B> operator()(const C& condition, const A& a, const B& b) const {
    using T = choice_t<A, B>;
    return is_nonzero(condition) ? static_cast<T>(a) : static_cast<T>(b);
  }
};

template <class U>
struct apply_cast {
  template <class T>
  STRATA_HD U operator()(const T& x) const {
    return saturating_cast<U>(x);
  }
};

struct apply_abs {
  template <class T>
  STRATA_HD auto operator()(const T& x) const {
    if constexpr (std::is_unsigned_v<T>) {
      return x;
    } else if constexpr (std::is_integral_v<T>) {
      return x < 0 ? integer_negate(x) : +x;
    } else if constexpr (complex_number<T>) {
      return real_hypot(x.real(), x.imag());
    } else {
      return static_cast<T>(real_fabs(static_cast<real_t<T>>(x)));
    }
  }
};

struct apply_isnan {
  template <class T>
  STRATA_HD bool operator()(const T& x) const {
    return is_nan(x);
  }
};

struct apply_isfinite {
  template <class T>
  STRATA_HD bool operator()(const T& x) const {
    return !is_nan(x - x);  // NOLINT(misc-redundant-expression): NaN for an infinity too
  }
};

}  // namespace detail

/// For two numbers, the lesser, or NaN if either is NaN. For arrays, views or expressions, the
/// expression that does this for each element. It is also an operation for `reduce`.
STRATA_CONSTANT detail::extremum<false> minimum{};
/// As `minimum`, for the greater.
STRATA_CONSTANT detail::extremum<true> maximum{};

/// The expression with the element of `a` where that of `condition` is not zero, else that of `b`.
template <class C, class A, class B>
  requires detail::terms<C, A, B>
auto where(C&& condition, A&& a, B&& b) {
  using enum detail::scalar_rule;
  return detail::make_expression("where", detail::apply_where{},
                                 detail::read_only_operand(static_cast<C&&>(condition)),
                                 detail::promoted_operand<same, B>("where", static_cast<A&&>(a)),
                                 detail::promoted_operand<same, A>("where", static_cast<B&&>(b)));
}

/// The expression with each element converted as `cast` converts a number.
template <class U, detail::array_like A>
auto cast(A&& a) {
  return detail::make_expression("cast", detail::apply_cast<U>{},
                                 detail::read_only_operand(static_cast<A&&>(a)));
}

// Defines the public function `name`, which applies `apply_name` to each element. Expressions are
// in detail, where argument-dependent lookup must find the function too.
#define STRATA_UNARY(name)                                                          \
  template <detail::array_like A>                                                   \
  auto name(A&& a) {                                                                \
    return detail::make_expression(#name, detail::apply_##name{},                   \
                                   detail::read_only_operand(static_cast<A&&>(a))); \
  }                                                                                 \
  namespace detail {                                                                \
  using strata::name;                                                               \
  }

// Calls the function `name` on reals of type T: the branchless one if there is one, and otherwise
// that of C's library or of CUDA.
#if STRATA_HAS_BRANCHLESS
#define STRATA_RETURN_REAL(T, name, ...)  \
  if constexpr (long_real<T>) {           \
    return real_##name(__VA_ARGS__);      \
  } else {                                \
    return branchless::name(__VA_ARGS__); \
  }
#else
#define STRATA_RETURN_REAL(T, name, ...) return real_##name(__VA_ARGS__);
#endif

// Defines a function of one real, for arrays and for numbers. For complex elements it calls the
// function of the same name that argument-dependent lookup finds for their type.
//
// The overloads for numbers take a pack, which ranks them below other templates. So where
// `using namespace strata` makes both visible, `exp(2)` is `std::exp` and is not ambiguous.
#define STRATA_REAL(name)                                                                         \
  namespace detail {                                                                              \
  struct apply_##name {                                                                           \
    template <class T>                                                                            \
    STRATA_HD STRATA_MATH auto operator()(const T& x) const {                                     \
      if constexpr (requires {                                                                    \
                      requires complex_number<T>;                                                 \
                      name(x);                                                                    \
                    }) {                                                                          \
        return name(x);                                                                           \
      } else if constexpr (complex_number<T>) {                                                   \
        static_assert(never<T>, "This function is not defined for these complex elements.");      \
        return x;                                                                                 \
      } else {                                                                                    \
        STRATA_RETURN_REAL(real_t<T>, name, static_cast<real_t<T>>(x))                            \
      }                                                                                           \
    }                                                                                             \
  };                                                                                              \
  }                                                                                               \
  template <class... T>                                                                           \
    requires(sizeof...(T) == 1 && ((detail::plain_real<T> || detail::foreign_complex<T>) && ...)) \
  STRATA_HD STRATA_MATH auto name(T... x) {                                                       \
    return detail::apply_##name{}(x...);                                                          \
  }                                                                                               \
  STRATA_UNARY(name)

#define STRATA_REAL_OF_TWO(name)                                                             \
  namespace detail {                                                                         \
  struct apply_##name {                                                                      \
    template <class A, class B>                                                              \
    STRATA_HD STRATA_MATH auto operator()(const A& a, const B& b) const {                    \
      if constexpr (complex_number<A> || complex_number<B>) {                                \
        static_assert(never<A>, "This function is not defined for these complex elements."); \
        return a;                                                                            \
      } else {                                                                               \
        using T = either_t<real_t<A>, real_t<B>>;                                            \
        STRATA_RETURN_REAL(T, name, static_cast<T>(a), static_cast<T>(b))                    \
      }                                                                                      \
    }                                                                                        \
  };                                                                                         \
  }                                                                                          \
  template <class... T>                                                                      \
    requires(sizeof...(T) == 2 && (detail::plain_real<T> && ...))                            \
  STRATA_HD STRATA_MATH auto name(T... x) {                                                  \
    return detail::apply_##name{}(x...);                                                     \
  }                                                                                          \
  template <class A, class B>                                                                \
    requires detail::terms<A, B>                                                             \
  auto name(A&& a, B&& b) {                                                                  \
    return detail::binary_expression<detail::scalar_rule::exact>(                            \
        #name, detail::apply_##name{}, static_cast<A&&>(a), static_cast<B&&>(b));            \
  }                                                                                          \
  namespace detail {                                                                         \
  using strata::name;                                                                        \
  }

STRATA_UNARY(abs)
STRATA_UNARY(isnan)
STRATA_UNARY(isfinite)
STRATA_EACH_REAL_FUNCTION(STRATA_REAL)
STRATA_REAL_OF_TWO(pow)
STRATA_REAL_OF_TWO(atan2)
STRATA_REAL_OF_TWO(hypot)

#undef STRATA_RETURN_REAL
#undef STRATA_UNARY
#undef STRATA_REAL
#undef STRATA_REAL_OF_TWO

}  // namespace strata::inline STRATA_ABI
