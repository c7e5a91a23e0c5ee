// `assign` and `eval`, which compute an expression into an existing array or a new one.
#pragma once

#include "../array/array.hpp"
#include "scalar_promotion.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

template <class A>
using space_of = typename std::remove_cvref_t<decltype(as_operand(std::declval<A&>()))>::space;

/// The space of a new result: that of its input, or the executor's if the input uses no memory.
template <class Executor, class Space>
using result_space = std::conditional_t<std::is_void_v<Space>,
                                        std::conditional_t<Executor::on_gpu, device, host>, Space>;

struct cast_and_assign {
  template <class T, class U>
  STRATA_HD void operator()(T& to, const U& from) const {
    to = static_cast<T>(from);
  }
};

}  // namespace detail

inline namespace STRATA_BUILD {

/// Sets the elements of `to` from an expression, array, view or number, which is broadcast and
/// converted. The result is as if all of `from` were read first. Before it changes anything, it
/// throws shape_error, overlap_error, or error for a number that the elements cannot hold.
template <detail::executor Executor, detail::stored To, detail::term From>
void assign(const Executor& on, To&& to, From&& from) {
  using T = detail::value_t<To>;
  if constexpr (!detail::check_conversion<T, detail::element_t<From>>()) {
  } else if constexpr (detail::array_like<From> || !detail::number<T>) {
    detail::loop_as("assign", on, detail::cast_and_assign{}, strata::discard(to), from);
  } else {
    const T value = detail::checked_scalar<T>("assign", from);
    detail::loop_as("assign", on, detail::cast_and_assign{}, strata::discard(to), value);
  }
}

STRATA_DEFAULT_EXECUTOR_OVERLOAD(assign, detail::stored<First> && sizeof...(Rest) == 1 &&
                                             (detail::term<Rest> && ...))

/// A new array with the elements of an expression, in the space of its operands.
template <detail::executor Executor, detail::array_like From>
auto eval(const Executor& on, From&& from) {
  const detail::call_scope scope("eval", on);
  using space = detail::result_space<Executor, detail::space_of<From>>;
  array<detail::value_t<From>, detail::rank_of<From>, space> result(from.shape(), uninitialized);
  detail::loop_as("eval", on, detail::cast_and_assign{}, strata::discard(result), from);
  return result;
}

STRATA_DEFAULT_EXECUTOR_OVERLOAD(eval, detail::array_like<First> && sizeof...(Rest) == 0)

}  // namespace STRATA_BUILD

namespace detail {

/// Computes an expression and prints the resulting array.
template <class Traits, class T, class Function, class... Operands, class = this_build>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             const expression<T, Function, Operands...>& e) {
  return out << strata::eval(e);
}

}  // namespace detail
}  // namespace strata::inline STRATA_ABI
