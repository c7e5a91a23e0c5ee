// Keeps a temporary array alive for as long as an operand or an expression refers to its elements.
#pragma once

#include "../support/ref_ptr.hpp"
#include "operand.hpp"

/// For a function that takes only arrays and views: declares an overload for expressions, which
/// fails to compile and tells the user to call `st::eval`.
#define STRATA_NEEDS_MEMORY(name)                                                          \
  template <class E, class... Rest>                                                        \
    requires requires(E& e) { e.operands; }                                                \
  void name(E&&, Rest&&...) {                                                              \
    static_assert(detail::never<E>,                                                        \
                  "This needs elements in memory: compute the expression with st::eval."); \
  }

namespace strata::inline STRATA_ABI::detail {

/// Shared ownership of an array of any type. It may be empty.
class keep_alive {
 public:
  /// Moves `a` into shared ownership if it is an rvalue array. For anything else the result is
  /// empty.
  template <class A>
  static keep_alive of(A&& a) {
    keep_alive result;
    if constexpr (!std::is_reference_v<A> && !std::is_copy_constructible_v<A>) {
      static_assert(!std::is_const_v<A>, "A const temporary array cannot be kept alive: name it.");
      if constexpr (!std::is_const_v<A>)
        result.kept_ = ref_ptr<ref_counted>(new kept<A>(static_cast<A&&>(a)));
    }
    return result;
  }

 private:
  template <class A>
  struct kept : ref_counted {
    explicit kept(A&& a) : value(static_cast<A&&>(a)) {}
    A value;
  };

  ref_ptr<ref_counted> kept_;
};

}  // namespace strata::inline STRATA_ABI::detail
