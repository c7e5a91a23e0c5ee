// Chooses the executor of a call that names none, from the memory spaces of its arguments.
#pragma once

#include "../operands/operand.hpp"
#include "../runtime/stream/executor.hpp"

/// Declares `name(args...)`, which calls `name(executor, args...)` with the default executor.
///
/// The macro's second argument constrains the types `First` and `Rest...`. It must be as strict as
/// the function itself, or this overload would take calls meant for a user's function of the same
/// name. Functions that have a const array, a braced list or an explicit template argument cannot
/// be forwarded like this. They write the overload out, as one call with `default_executor`.
#define STRATA_DEFAULT_EXECUTOR_OVERLOAD(name, ...)                        \
  template <detail::has_space First, class... Rest>                        \
    requires(__VA_ARGS__)                                                  \
  auto name(First&& first, Rest&&... rest) {                               \
    return (name)(detail::executor_for<First, Rest...>{}, first, rest...); \
  }

namespace strata::inline STRATA_ABI::detail {

/// The GPU if one of the spaces is `device`, or is `managed` with none that is `host`. Else the
/// CPU.
template <class... Spaces>
using default_executor =
    std::conditional_t<is_one_of<device, Spaces...> ||
                           (is_one_of<managed, Spaces...> && !is_one_of<host, Spaces...>),
                       gpu_executor, cpu_executor>;

/// An array of any kind, a view, an expression or another operand.
template <class A>
concept has_space = !iterator_like<A> && !executor<std::remove_cvref_t<A>> &&
                    requires { typename std::remove_cvref_t<A>::space; };

template <class A>
struct space_or_void {
  using type = void;
};
template <has_space A>
struct space_or_void<A> {
  using type = typename std::remove_cvref_t<A>::space;
};

/// The default executor for arguments of these types. Numbers, axes and options have no say.
template <class... Args>
using executor_for = default_executor<typename space_or_void<Args>::type...>;

/// For calls that take either an executor or nullptr as Given: the executor that they run on.
template <class Given, class... Spaces>
using chosen_executor =
    std::conditional_t<executor<Given>, plain_executor<Given>, default_executor<Spaces...>>;

template <class Chosen, class Given>
Chosen executor_or([[maybe_unused]] const Given& given) {
  if constexpr (executor<Given>) {
    return given;
  } else {
    return Chosen{};
  }
}

}  // namespace strata::inline STRATA_ABI::detail
