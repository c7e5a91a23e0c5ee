// Weak scalars: a number beside an array takes the array's type where its kind allows, as in
// NumPy 2.
#pragma once

#include "../core/numeric/checked_scalar.hpp"
#include "expression.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class A>
concept term = array_like<A> || number<std::remove_cvref_t<A>>;

/// Arguments that make an expression: terms, at least one of them more than a number.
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

/// A complex number like Z, with parts of type T.
template <class Z, class T>
struct with_parts {
  using type = Z;
};
template <template <class> class Z, class U, class T>
  requires complex_number<Z<U>>
struct with_parts<Z<U>, T> {
  using type = Z<T>;
};

/// `a`, unless it is complex and would narrow the real number that it is combined with.
template <class Other, class A>
STRATA_HD constexpr decltype(auto) as_wide_as(const A& a) {
  if constexpr (is_strata_complex<A> && std::is_floating_point_v<Other> &&
                2 * sizeof(Other) > sizeof(A)) {
    return complex<Other>(a);
  } else {
    return a;
  }
}

/// What an integer scalar becomes beside integer elements.
enum class weakness {
  promoted,  // the type that C++ computes in
  same,      // their own, for functions that choose among their arguments
  exact,     // itself, for functions that compute in reals
  compared   // itself; beside reals, a scalar that overflows them is no error
};

/// The type of a scalar S beside elements T.
template <weakness Kind, class T, class S>
constexpr auto* weak_type() {
  constexpr bool is_floating = number<T> && !std::is_integral_v<T>;
  if constexpr (complex_number<T> && !complex_number<S>) {
    return static_cast<typename T::value_type*>(nullptr);
  } else if constexpr (std::is_floating_point_v<T> && complex_number<S>) {
    return static_cast<typename with_parts<S, T>::type*>(nullptr);
  } else if constexpr (is_floating && complex_number<T> == complex_number<S>) {
    return static_cast<T*>(nullptr);
  } else if constexpr (!std::is_integral_v<T> || !std::is_integral_v<S> ||
                       std::is_same_v<T, bool> || Kind == weakness::exact ||
                       Kind == weakness::compared) {
    return static_cast<S*>(nullptr);
  } else {
    return static_cast<std::conditional_t<Kind == weakness::same, T, decltype(+T())>*>(nullptr);
  }
}

/// The element type of argument A in an expression with Other. Of two scalars, only an integer
/// beside a real is weak.
template <weakness Kind, class A, class Other>
using beside_t = std::conditional_t<
    array_like<A> ||
        !(array_like<Other> || (whole_number<element_t<A>> && real_number<element_t<Other>>)),
    element_t<A>,
    std::remove_pointer_t<decltype(weak_type<Kind, element_t<Other>, element_t<A>>())>>;

/// The operand for `a`. Throws error if it is a scalar that its new type cannot hold.
template <weakness Kind, class Other, class A>
auto beside([[maybe_unused]] const char* call, A&& a) {
  if constexpr (array_like<A>) {
    return frozen(static_cast<A&&>(a));
  } else {
    using T = beside_t<Kind, A, Other>;
    // A real that rounds to infinity still compares rightly with every finite element.
    return scalar_operand<T>{
        {}, Kind == weakness::compared ? static_cast<T>(a) : checked_scalar<T>(call, a)};
  }
}

/// Arguments that Function takes, once any scalar is weakened.
template <class Function, weakness Kind, class A, class B>
concept combine_by =
    terms<A, B> &&
    callable_with<const Function, const beside_t<Kind, A, B>&, const beside_t<Kind, B, A>&>;

template <weakness Kind, class Function, class A, class B>
auto binary(const char* call, const Function& function, A&& a, B&& b) {
  return make_expression(call, function, beside<Kind, B>(call, static_cast<A&&>(a)),
                         beside<Kind, A>(call, static_cast<B&&>(b)));
}

}  // namespace strata::inline STRATA_ABI::detail
