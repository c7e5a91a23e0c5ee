// Finds out whether a function declares a parameter as an integer, even if others are `auto`.
//
// The test is a call with braces around one argument. No template parameter can be deduced from
// braces, so a generic body is never compiled for the made-up argument.
#pragma once

#include <type_traits>

#include "../core/shape.hpp"
#include "../support/tuple.hpp"

namespace strata::inline STRATA_ABI::detail {

// Sets of integer types.

struct any_integer {
  template <class T>
  static constexpr bool has = true;
};

template <int Bytes>
struct narrower_than {
  template <class T>
  static constexpr bool has = sizeof(T) < Bytes;
};

template <class Like>
struct same_range_as {
  template <class T>
  static constexpr bool has =
      sizeof(T) == sizeof(Like) && std::is_signed_v<T> == std::is_signed_v<Like>;
};

/// Converts to the integer types in a set. bool is left out, since any number converts to it well.
template <class Set>
struct integer_probe {
  template <class T>
    requires(std::is_integral_v<T> && !std::is_same_v<T, bool> && Set::template has<T>)
  operator T() const;
};

template <class F, class Braced, class... Before, class... After>
auto call_with_braces(type_list<Before...>, type_list<After...>)
    -> decltype(void(std::declval<F&>()(std::declval<Before>()..., {std::declval<Braced>()},
                                        std::declval<After>()...)),
                std::true_type());
template <class F, class Braced>
std::false_type call_with_braces(...);

/// Moves arguments from the second list to the first until argument J is next, and then tests it.
template <class F, int J, class Set, class... Before, class Next, class... After>
constexpr bool probe_parameter(type_list<Before...>, type_list<Next, After...>) {
  using before = type_list<Before...>;
  using after = type_list<After...>;
  if constexpr (sizeof...(Before) < J) {
    return probe_parameter<F, J, Set>(type_list<Before..., Next>{}, after{});
  } else if constexpr (decltype(call_with_braces<F, integer_probe<Set>>(before{},
                                                                        after{}))::value) {
    // Braces forbid narrowing. So if the true argument passes in them, it went to a class or an
    // overload that holds its value.
    using value = std::conditional_t<std::is_same_v<Next, const coords<1>&>, index_t, Next>;
    return !decltype(call_with_braces<F, value>(before{}, after{}))::value;
  } else {
    return false;
  }
}

/// Whether F, when called with Args, narrows argument J to an integer type in Set.
template <class F, int J, class Set, class... Args>
constexpr bool has_integer_parameter() {
  return probe_parameter<F, J, Set>(type_list<>{}, type_list<Args...>{});
}

}  // namespace strata::inline STRATA_ABI::detail
