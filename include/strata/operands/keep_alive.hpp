// Keeps a temporary array alive for as long as an operand made from it.
#pragma once

#include "../support/ref_ptr.hpp"
#include "operand.hpp"

/// Declares the overload of a function of arrays and views that refuses an expression.
#define STRATA_NEEDS_MEMORY(name)                                                          \
  template <class E, class... Rest>                                                        \
    requires requires(E& e) { e.operands; }                                                \
  void name(E&&, Rest&&...) {                                                              \
    static_assert(detail::never<E>,                                                        \
                  "This needs elements in memory: compute the expression with st::eval."); \
  }

namespace strata::inline STRATA_ABI::detail {

/// A share in an array of any type, or in nothing.
class keep_alive {
 public:
  /// Takes over an array that is an rvalue, and ignores anything else.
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
