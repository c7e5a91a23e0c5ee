// Chooses the type of a scalar that is combined with an array. As in NumPy 2, the scalar takes the
// array's element type where its kind allows, so `floats * 0.5` has float elements.
#pragma once

#include "../core/numeric/checked_scalar.hpp"
#include "expression.hpp"

namespace strata::inline STRATA_ABI::detail {

/// What may stand on one side of an operator: an array of any kind, a view, an expression or a
/// number.
template <class A>
concept term = array_like<A> || number<std::remove_cvref_t<A>>;

/// Arguments that make an expression: all are terms, and not all are numbers.
template <class... A>
concept terms = (term<A> && ...) && (array_like<A> || ...);

template <class A>
struct element_of {
  using type = std::remove_cvref_t<A>;
};
template <array_like A>
struct element_of<A> {
  using type = value_t<A>;
};
template <class A>
using element_t = typename element_of<A>::type;

/// The complex type Z, but with real and imaginary parts of type T.
template <class Z, class T>
struct with_parts {
  using type = Z;
};
template <template <class> class Z, class U, class T>
  requires complex_number<Z<U>>
struct with_parts<Z<U>, T> {
  using type = Z<T>;
};

/// Widens a complex `a` whose precision is below that of the real type Other, so that combining the
/// two does not round the real. Returns any other `a` as it is.
template <class Other, class A>
STRATA_HD constexpr decltype(auto) as_wide_as(const A& a) {
  if constexpr (is_strata_complex<A> && std::is_floating_point_v<Other> &&
                2 * sizeof(Other) > sizeof(A)) {
    return complex<Other>(a);
  } else {
    return a;
  }
}

/// The type that an integer scalar takes when it is combined with integer elements.
enum class scalar_rule {
  promoted,  // the type that C++ promotes the elements to, for arithmetic
  same,      // the elements' type, for functions that return one of their arguments
  exact,     // its own type, for functions that compute in reals
  compared   // as `exact`; also, a scalar that overflows real elements is no error
};

/// A null pointer to the type that a scalar S takes when it is combined with elements T.
template <scalar_rule Rule, class T, class S>
constexpr auto* promoted_scalar_pointer() {
  constexpr bool is_floating = number<T> && !std::is_integral_v<T>;
  if constexpr (complex_number<T> && !complex_number<S>) {
    return static_cast<typename T::value_type*>(nullptr);
  } else if constexpr (std::is_floating_point_v<T> && complex_number<S>) {
    return static_cast<typename with_parts<S, T>::type*>(nullptr);
  } else if constexpr (is_floating && complex_number<T> == complex_number<S>) {
    return static_cast<T*>(nullptr);
  } else if constexpr (!std::is_integral_v<T> || !std::is_integral_v<S> ||
                       std::is_same_v<T, bool> || Rule == scalar_rule::exact ||
                       Rule == scalar_rule::compared) {
    return static_cast<S*>(nullptr);
  } else {
    return static_cast<std::conditional_t<Rule == scalar_rule::same, T, decltype(+T())>*>(nullptr);
  }
}

/// The element type of argument A, after promotion, in an expression with Other. If both are
/// scalars, only an integer that is combined with a real changes its type.
template <scalar_rule Rule, class A, class Other>
using promoted_element_t =
    std::conditional_t<array_like<A> || !(array_like<Other> || (whole_number<element_t<A>> &&
                                                                real_number<element_t<Other>>)),
                       element_t<A>,
                       std::remove_pointer_t<decltype(promoted_scalar_pointer<
                                                      Rule, element_t<Other>, element_t<A>>())>>;

/// The operand for `a` in an expression with Other. Throws error if `a` is a scalar that its
/// promoted type cannot hold.
template <scalar_rule Rule, class Other, class A>
auto promoted_operand([[maybe_unused]] const char* call, A&& a) {
  if constexpr (array_like<A>) {
    return read_only_operand(static_cast<A&&>(a));
  } else {
    using T = promoted_element_t<Rule, A, Other>;
    // A real that rounds to infinity still compares rightly with every finite element.
    return scalar_operand<T>{
        {}, Rule == scalar_rule::compared ? static_cast<T>(a) : checked_scalar<T>(call, a)};
  }
}

/// Whether Function takes the elements of A and B, once any scalar is promoted.
template <class Function, scalar_rule Rule, class A, class B>
concept combinable_by =
    terms<A, B> && callable_with<const Function, const promoted_element_t<Rule, A, B>&,
                                 const promoted_element_t<Rule, B, A>&>;

template <scalar_rule Rule, class Function, class A, class B>
auto binary_expression(const char* call, const Function& function, A&& a, B&& b) {
  return make_expression(call, function, promoted_operand<Rule, B>(call, static_cast<A&&>(a)),
                         promoted_operand<Rule, A>(call, static_cast<B&&>(b)));
}

}  // namespace strata::inline STRATA_ABI::detail
