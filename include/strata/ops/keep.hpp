// Keeps a temporary array alive for as long as an operand made from it.
#pragma once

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

/// A share in an object of any type. (<memory> would add a second to each file under nvcc.)
class keeper {
 public:
  keeper() = default;

  /// Takes over an array that is an rvalue, and ignores anything else.
  template <class A>
  static keeper of(A&& a) {
    keeper result;
    if constexpr (!std::is_reference_v<A> && !std::is_copy_constructible_v<A>) {
      static_assert(!std::is_const_v<A>, "A const temporary array cannot be kept alive: name it.");
      if constexpr (!std::is_const_v<A>) result.kept_ = new shared<A>(static_cast<A&&>(a));
    }
    return result;
  }

  keeper(const keeper& other) : kept_(other.kept_) {
    if (kept_ != nullptr) __atomic_fetch_add(&kept_->shares, 1, __ATOMIC_RELAXED);
  }
  keeper& operator=(keeper other) noexcept {
    swap_values(kept_, other.kept_);
    return *this;
  }
  ~keeper() {
    if (kept_ != nullptr) release(kept_);
  }

 private:
  struct counted {
    virtual ~counted() = default;
    index_t shares = 1;
  };

  template <class A>
  struct shared : counted {
    explicit shared(A&& a) : value(static_cast<A&&>(a)) {}
    A value;
  };

  STRATA_RARE static void release(counted* kept) {
    if (__atomic_sub_fetch(&kept->shares, 1, __ATOMIC_ACQ_REL) == 0) delete kept;
  }

  counted* kept_ = nullptr;
};

}  // namespace strata::inline STRATA_ABI::detail
