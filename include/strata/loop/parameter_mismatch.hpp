// Finds out which operand is to blame when a function cannot be called with a loop's arguments.
// Nothing here is instantiated for a program that compiles.
#pragma once

#include <type_traits>

#include "../support/tuple.hpp"
#include "operand_errors.hpp"

namespace strata::inline STRATA_ABI::detail {

// Not a member: nvcc's front end misjudges a requires-expression over the enclosing class's packs.
template <class F, class... Args>
concept callable_with = requires(F& f, Args&&... args) { f(static_cast<Args&&>(args)...); };

/// A parameter that takes any argument, by a conversion.
template <class>
struct takes_any {
  template <class T>
  takes_any(T&&);  // NOLINT
};

/// F with a rival call operator. The rival is the better match for a non-const object, and the
/// worse for an argument that goes to an `auto` parameter. So a call is ambiguous exactly if F's
/// own generic operator could take it. An ellipsis would not do: nvcc would choose F's operator.
template <class F, class... Args>
struct with_rival : F {
  using F::operator();
  void operator()(takes_any<Args>...);
};

/// Whether F's parameters can take these arguments. Unlike a call, this does not compile the body
/// of a generic lambda, where made-up arguments would cause errors of their own.
template <class F, class... Args>
constexpr bool parameters_take() {
  if constexpr (std::is_class_v<F> && !std::is_final_v<F> && !requires { &F::operator(); }) {
    return !callable_with<with_rival<F, Args...>, Args...>;
  } else {
    return callable_with<const F, Args...>;
  }
}

/// An argument that suits any parameter.
struct wildcard {
  template <class T>
  operator T&() const;
};

// Not an alias, whose unused index nvcc would drop from a pack expansion.
template <int>
struct wildcard_at {
  using type = wildcard&;
};

template <class F, class Indices>
struct wildcard_call;

/// A call with one argument for each index.
template <class F, int... I>
struct wildcard_call<F, std::integer_sequence<int, I...>> {
  static constexpr bool fits = parameters_take<F, typename wildcard_at<I>::type...>();

  /// Whether parameter J can take an Arg.
  template <int J, class Arg>
  static constexpr bool takes() {
    return J < sizeof...(I) && parameters_take<F, std::conditional_t<I == J, Arg, wildcard&>...>();
  }
};

template <class F, int Count>
using call_with_wildcards = wildcard_call<F, std::make_integer_sequence<int, Count>>;

/// The greatest number of arguments, up to Most, that F can take. It is 0 if that cannot be told.
template <class F, int Most>
constexpr int parameter_count() {
  if constexpr (Most > 0) {
    if constexpr (!call_with_wildcards<F, Most>::fits) return parameter_count<F, Most - 1>();
  }
  return Most;
}

/// Why parameter J of such a call cannot take an Arg.
template <class Call, int J, class Arg>
constexpr operand_fault fault_of_argument() {
  if constexpr (Call::template takes<J, Arg&>()) {
    return operand_fault::none;
  } else if constexpr (requires { typename Arg::offsets_used; }) {
    return operand_fault::window_as_number;
  } else if constexpr (Call::template takes<J, std::remove_const_t<Arg>&>()) {
    return operand_fault::const_as_written;
  } else {
    return operand_fault::wrong_parameter;
  }
}

/// Fails to compile, with the reason why F cannot be called with lvalues of these types.
template <class F, int... I, class... Args>
constexpr void refuse_call(std::integer_sequence<int, I...>, type_list<Args...>) {
  constexpr int given = sizeof...(I);
  constexpr int most_spare = 8;
  constexpr int count =
      call_with_wildcards<F, given>::fits ? given : parameter_count<F, given + most_spare>();
  using call = call_with_wildcards<F, count>;
  constexpr operand_fault faults[] = {fault_of_argument<call, I, Args>()...};
  constexpr int first = first_set<(faults[I] != operand_fault::none)...>;
  if constexpr (count > given) {
    (void)&fail_for_operand<given, operand_fault::spare_parameter>;
  } else if constexpr (count == 0 || first == 0) {
    static_assert(never<F>,
                  "The function needs one parameter for each operand, and a T& parameter needs "
                  "elements of exactly that type that are not const.");
  } else if constexpr (count < given) {
    (void)&fail_for_operand<first, operand_fault::no_parameter>;
  } else {
    (void)&fail_for_operand<first, faults[first - 1]>;
  }
}

}  // namespace strata::inline STRATA_ABI::detail
