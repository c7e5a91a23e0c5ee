// The operators that build expressions, and those that update an array or a view in place.
#pragma once

#include "weak.hpp"

namespace strata::inline STRATA_ABI {

// Expressions are in detail, where argument-dependent lookup must find the operators too.
#define STRATA_OPERATOR(name, symbol, kind)                                                  \
  template <class A, class B>                                                                \
    requires detail::combine_by<detail::name, detail::weakness::kind, A, B>                  \
  auto operator symbol(A&& a, B&& b) {                                                       \
    return detail::binary<detail::weakness::kind>("operator" #symbol, detail::name{},        \
                                                  static_cast<A&&>(a), static_cast<B&&>(b)); \
  }                                                                                          \
  namespace detail {                                                                         \
  using strata::operator symbol;                                                             \
  }

#define STRATA_ARITHMETIC(name, symbol, update)                                 \
  namespace detail {                                                            \
  struct name {                                                                 \
    template <class A, class B>                                                 \
    STRATA_HD auto operator()(const A& a, const B& b) const                     \
        -> decltype(as_wide_as<B>(a) symbol as_wide_as<A>(b)) {                 \
      return as_wide_as<B>(a) symbol as_wide_as<A>(b);                          \
    }                                                                           \
  };                                                                            \
  }                                                                             \
  STRATA_OPERATOR(name, symbol, promoted)                                       \
  inline namespace STRATA_BUILD {                                               \
  template <detail::stored A, class B>                                          \
    requires detail::combine_by<detail::name, detail::weakness::promoted, A, B> \
  void operator update(A&& a, B&& b) {                                          \
    detail::update_with<detail::name>("operator" #update, a, b);                \
  }                                                                             \
  }

// `of_integers` is the same comparison of integers by is_less.
#define STRATA_COMPARISON(name, symbol, of_integers)                               \
  namespace detail {                                                               \
  struct name {                                                                    \
    template <class A, class B>                                                    \
      requires requires(const A& a, const B& b) { a symbol b; }                    \
    STRATA_HD bool operator()(const A& a, const B& b) const {                      \
      if constexpr (whole_number<A> && whole_number<B> && !std::is_same_v<A, B>) { \
        return of_integers;                                                        \
      } else {                                                                     \
        return as_wide_as<B>(a) symbol as_wide_as<A>(b);                           \
      }                                                                            \
    }                                                                              \
  };                                                                               \
  }                                                                                \
  STRATA_OPERATOR(name, symbol, exact)

#define STRATA_LOGICAL(name, symbol)                          \
  namespace detail {                                          \
  struct name {                                               \
    template <class A, class B>                               \
    STRATA_HD bool operator()(const A& a, const B& b) const { \
      return is_nonzero(a) symbol is_nonzero(b);              \
    }                                                         \
  };                                                          \
  }                                                           \
  STRATA_OPERATOR(name, symbol, exact)

#define STRATA_UNARY(name, symbol, result)                               \
  namespace detail {                                                     \
  struct name {                                                          \
    template <class T>                                                   \
    STRATA_HD auto operator()(const T& x) const {                        \
      return result;                                                     \
    }                                                                    \
  };                                                                     \
  }                                                                      \
  template <detail::array_like A>                                        \
  auto operator symbol(A&& a) {                                          \
    return detail::make_expression("operator" #symbol, detail::name{},   \
                                   detail::frozen(static_cast<A&&>(a))); \
  }                                                                      \
  namespace detail {                                                     \
  using strata::operator symbol;                                         \
  }

namespace detail {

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

inline namespace STRATA_BUILD {

template <class Operation, class A, class B>
void update_with(const char* call, A& to, B& b) {
  static_assert(!std::is_const_v<element_in<A>>, "The destination's elements are const.");
  const auto by = beside<weakness::promoted, A>(call, b);
  if constexpr (!std::is_const_v<element_in<A>>) {
    loop_as(call, default_executor<typename A::space, typename decltype(by)::space>{},
            updating<Operation>{}, to, by);
  }
}

}  // namespace STRATA_BUILD
}  // namespace detail

// clang-format off
STRATA_ARITHMETIC(add, +, +=)
STRATA_ARITHMETIC(subtract, -, -=)
STRATA_ARITHMETIC(multiply, *, *=)
STRATA_ARITHMETIC(divide, /, /=)
STRATA_ARITHMETIC(modulo, %, %=)
STRATA_ARITHMETIC(bits_and, &, &=)
STRATA_ARITHMETIC(bits_or, |, |=)
STRATA_ARITHMETIC(bits_xor, ^, ^=)
STRATA_ARITHMETIC(shift_left, <<, <<=)
STRATA_ARITHMETIC(shift_right, >>, >>=)
STRATA_COMPARISON(less_than, <, is_less(a, b))
STRATA_COMPARISON(greater_than, >, is_less(b, a))
STRATA_COMPARISON(at_most, <=, !is_less(b, a))
STRATA_COMPARISON(at_least, >=, !is_less(a, b))
STRATA_COMPARISON(equal_to, ==, !is_less(a, b) && !is_less(b, a))
STRATA_COMPARISON(unequal_to, !=, is_less(a, b) || is_less(b, a))
STRATA_LOGICAL(both_true, &&)
STRATA_LOGICAL(either_true, ||)
STRATA_UNARY(positive, +, +x)
STRATA_UNARY(negative, -, -x)
STRATA_UNARY(is_false, !, !is_nonzero(x))
STRATA_UNARY(invert, ~, inverted(x))
// clang-format on

#undef STRATA_OPERATOR
#undef STRATA_ARITHMETIC
#undef STRATA_COMPARISON
#undef STRATA_LOGICAL
#undef STRATA_UNARY

}  // namespace strata::inline STRATA_ABI
