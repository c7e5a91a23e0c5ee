// The operators that build expressions, and those that update an array or a view in place.
#pragma once

#include "integer_arithmetic.hpp"
#include "scalar_promotion.hpp"

namespace strata::inline STRATA_ABI {

// Defines a binary operator that applies the function object `name` to each pair of elements.
// Expressions are in detail, where argument-dependent lookup must find the operator too.
#define STRATA_OPERATOR(name, symbol, rule)                                            \
  template <class A, class B>                                                          \
    requires detail::combinable_by<detail::name, detail::scalar_rule::rule, A, B>      \
  auto operator symbol(A&& a, B&& b) {                                                 \
    return detail::binary_expression<detail::scalar_rule::rule>(                       \
        "operator" #symbol, detail::name{}, static_cast<A&&>(a), static_cast<B&&>(b)); \
  }                                                                                    \
  namespace detail {                                                                   \
  using strata::operator symbol;                                                       \
  }

// Defines an operator and its update, such as + and +=. `of_integers` is the result if both
// elements are integers.
#define STRATA_ARITHMETIC(name, symbol, update, of_integers)                                  \
  namespace detail {                                                                          \
  struct name {                                                                               \
    template <class A, class B>                                                               \
      requires requires(const A& a, const B& b) { as_wide_as<B>(a) symbol as_wide_as<A>(b); } \
    STRATA_HD auto operator()(const A& a, const B& b) const {                                 \
      if constexpr (whole_number<A> && whole_number<B>) {                                     \
        return of_integers;                                                                   \
      } else {                                                                                \
        return as_wide_as<B>(a) symbol as_wide_as<A>(b);                                      \
      }                                                                                       \
    }                                                                                         \
  };                                                                                          \
  }                                                                                           \
  STRATA_OPERATOR(name, symbol, promoted)                                                     \
  inline namespace STRATA_BUILD {                                                             \
  template <detail::stored A, class B>                                                        \
    requires detail::combinable_by<detail::name, detail::scalar_rule::promoted, A, B>         \
  void operator update(A&& a, B&& b) {                                                        \
    detail::update_with<detail::name>("operator" #update, a, b);                              \
  }                                                                                           \
  }

// Defines a comparison. `by_value` is its exact form, for integers and reals of different types.
#define STRATA_COMPARISON(name, symbol, by_value)                                      \
  namespace detail {                                                                   \
  struct name {                                                                        \
    template <class A, class B>                                                        \
      requires mixed_numbers<A, B> || requires(const A& a, const B& b) { a symbol b; } \
    STRATA_HD bool operator()(const A& a, const B& b) const {                          \
      if constexpr (mixed_numbers<A, B>) {                                             \
        return by_value;                                                               \
      } else {                                                                         \
        return as_wide_as<B>(a) symbol as_wide_as<A>(b);                               \
      }                                                                                \
    }                                                                                  \
  };                                                                                   \
  }                                                                                    \
  STRATA_OPERATOR(name, symbol, compared)

#define STRATA_LOGICAL(name, symbol)                          \
  namespace detail {                                          \
  struct name {                                               \
    template <class A, class B>                               \
    STRATA_HD bool operator()(const A& a, const B& b) const { \
      return is_nonzero(a) symbol is_nonzero(b);              \
    }                                                         \
  };                                                          \
  }                                                           \
  STRATA_OPERATOR(name, symbol, compared)

#define STRATA_UNARY(name, symbol, result)                                          \
  namespace detail {                                                                \
  struct name {                                                                     \
    template <class T>                                                              \
    STRATA_HD auto operator()(const T& x) const {                                   \
      return result;                                                                \
    }                                                                               \
  };                                                                                \
  }                                                                                 \
  template <detail::array_like A>                                                   \
  auto operator symbol(A&& a) {                                                     \
    return detail::make_expression("operator" #symbol, detail::name{},              \
                                   detail::read_only_operand(static_cast<A&&>(a))); \
  }                                                                                 \
  namespace detail {                                                                \
  using strata::operator symbol;                                                    \
  }

namespace detail {

template <class A, class B>
concept mixed_numbers = whole_or_real<A> && whole_or_real<B> && !std::is_same_v<A, B>;

template <class A, class B>
STRATA_HD bool at_most_by_value(const A& a, const B& b) {
  return (int{less_by_value(a, b)} | int{equal_by_value(a, b)}) != 0;
}

template <class T>
STRATA_HD auto negated(const T& x) {
  if constexpr (whole_number<T>) {
    return integer_negate(x);
  } else {
    return -x;
  }
}

/// On bool, as in NumPy, `~` is "not".
template <class T>
STRATA_HD auto inverted(const T& x) {
  if constexpr (std::is_same_v<T, bool>) {
    return !x;
  } else if constexpr (std::is_floating_point_v<T>) {
    static_assert(never<T>, "~ needs elements that are integers or bool.");
    return x;
  } else {
    return ~x;
  }
}

template <class Operation>
struct updating {
  template <class T, class U>
  STRATA_HD void operator()(T& to, const U& by) const {
    to = static_cast<T>(Operation{}(to, by));
  }
};

struct add;
struct subtract;
struct multiply;
struct bits_or;
struct bits_xor;

/// Throws error if an update's scalar has more bits than the integer elements T, as in `bytes +=
/// 300`. Only its magnitude counts, so `bytes += -1` works.
template <class Operation, class T, class Scalar>
void check_update([[maybe_unused]] const char* call, [[maybe_unused]] const Scalar& by) {
  if constexpr (is_one_of<Operation, add, subtract, multiply, bits_or, bits_xor> &&
                whole_number<T> && !is_bool<T> && whole_number<Scalar>) {
    if (!fits_in<std::make_unsigned_t<T>>(unsigned_magnitude(by))) refuse_scalar<T>(call, by);
  }
}

inline namespace STRATA_BUILD {

template <class Operation, class A, class B>
void update_with(const char* call, A& to, B& b) {
  static_assert(!std::is_const_v<element_in<A>>, "The destination's elements are const.");
  using T = value_t<A>;
  using result =
      decltype(Operation{}(std::declval<const T&>(),
                           std::declval<const promoted_element_t<scalar_rule::promoted, B, A>&>()));
  if constexpr (!std::is_const_v<element_in<A>> && check_conversion<T, result>()) {
    check_update<Operation, T>(call, b);
    const auto by = promoted_operand<scalar_rule::promoted, A>(call, b);
    loop_as(call, executor_for<A, B>{}, updating<Operation>{}, to, by);
  }
}

}  // namespace STRATA_BUILD
}  // namespace detail

// clang-format off
STRATA_ARITHMETIC(add, +, +=, integer_add(a, b))
STRATA_ARITHMETIC(subtract, -, -=, integer_subtract(a, b))
STRATA_ARITHMETIC(multiply, *, *=, integer_multiply(a, b))
STRATA_ARITHMETIC(divide, /, /=, integer_divide(a, b))
STRATA_ARITHMETIC(modulo, %, %=, integer_modulo(a, b))
STRATA_ARITHMETIC(bits_and, &, &=, a & b)
STRATA_ARITHMETIC(bits_or, |, |=, a | b)
STRATA_ARITHMETIC(bits_xor, ^, ^=, a ^ b)
STRATA_ARITHMETIC(shift_left, <<, <<=, integer_shift_left(a, b))
STRATA_ARITHMETIC(shift_right, >>, >>=, integer_shift_right(a, b))
STRATA_COMPARISON(less_than, <, less_by_value(a, b))
STRATA_COMPARISON(greater_than, >, less_by_value(b, a))
STRATA_COMPARISON(at_most, <=, at_most_by_value(a, b))
STRATA_COMPARISON(at_least, >=, at_most_by_value(b, a))
STRATA_COMPARISON(equal_to, ==, equal_by_value(a, b))
STRATA_COMPARISON(unequal_to, !=, !equal_by_value(a, b))
STRATA_LOGICAL(both_true, &&)
STRATA_LOGICAL(either_true, ||)
STRATA_UNARY(positive, +, +x)
STRATA_UNARY(negative, -, negated(x))
STRATA_UNARY(is_false, !, !is_nonzero(x))
STRATA_UNARY(invert, ~, inverted(x))
// clang-format on

#undef STRATA_OPERATOR
#undef STRATA_ARITHMETIC
#undef STRATA_COMPARISON
#undef STRATA_LOGICAL
#undef STRATA_UNARY

}  // namespace strata::inline STRATA_ABI
