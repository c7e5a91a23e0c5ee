// The helpers with which generated sources, for the CPU and the GPU, check the types of the user's
// parameters. NVRTC compiles this too, so it includes no standard header.
#pragma once

#include "../../../include/strata/core/numeric/complex.hpp"
#include "../../../include/strata/plan/body.hpp"

namespace st = strata;

namespace strata::inline STRATA_ABI::detail::generated {

// clang-format off
template <class T> struct bare { using type = T; };
template <class T> struct bare<const T> : bare<T> {};
template <class T> struct bare<T&> : bare<T> {};
template <class T> struct bare<T&&> : bare<T> {};
template <class T, class U> inline constexpr bool same = false;
template <class T> inline constexpr bool same<T, T> = true;
// clang-format on

/// The type in the declaration of a parameter, given as `void(declaration)`.
template <class Declaration>
struct declared;
template <class T>
struct declared<void(T)> : bare<T> {};

template <class Declaration, class Argument>
concept takes = requires(Declaration* f, Argument& argument) { f(argument); };

template <class T>
concept integer = !__is_class(T) && !same<T, bool> && requires(T t) { t % 2; };

/// Whether T, if it is an integer, holds both numbers.
template <class T>
constexpr bool holds([[maybe_unused]] long least, [[maybe_unused]] long greatest) {
  if constexpr (integer<T>) {
    return static_cast<long>(T(least)) == least && static_cast<long>(T(greatest)) == greatest;
  } else {
    return true;
  }
}

/// `long` or `long long`, whichever the parameter takes: int64_t is the second on the GPU.
template <class Declaration, class First, class Second>
struct either : bare<First> {};
template <class Declaration, class First, class Second>
  requires(!takes<Declaration, First> && takes<Declaration, Second>)
struct either<Declaration, First, Second> : bare<Second> {};

/// Whether T can stand for a struct of the calling program that has this size and alignment.
template <class T, int Size, int Alignment>
concept laid_out = sizeof(T) == Size && alignof(T) <= Alignment && !requires(T t, int* p) {
  p - static_cast<int>(t);
  t *= t;
  requires !__is_class(T);
};

/// Stands for a struct of the calling program where the parameter is `auto`, and so names no type.
template <int Size, int Alignment>
struct __attribute__((may_alias)) bytes {
  unsigned_t<lesser(Alignment, 8)> units[Size / lesser(Alignment, 8)];
};

/// Calls the user's function, and checks its return type.
template <class Function, bool Ordered>
struct checked {
  template <class... Args>
  STRATA_HD auto operator()(Args&... args) const {
    using result = decltype(Function()(args...));
    static_assert(same<result, void> || (Ordered && same<result, bool>),
                  "The body must return nothing, or on st::serial a bool to go on.");
    return Function()(args...);
  }
};

}  // namespace strata::inline STRATA_ABI::detail::generated
