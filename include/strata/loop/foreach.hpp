// foreach: one function over operands of any layout, on any executor.
#pragma once

#include "run_loop.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// The name of a function becomes its address. Any other callable stays as it is.
template <class F>
std::conditional_t<std::is_function_v<F>, F*, const F&> callable(F& function) {
  return function;
}

/// Whether this is a region, a field or an operand made from one. A loop with one goes to the
/// functions of grid/loops.hpp, which argument-dependent lookup finds by the tag.
template <class A>
inline constexpr bool is_grid_operand = false;
template <class A>
concept on_grid = is_grid_operand<std::remove_cvref_t<A>>;
template <class... Args>
inline constexpr bool any_on_grid = (on_grid<Args> || ...);
struct grid_tag {};

inline namespace STRATA_BUILD {

/// Checks the types of a loop, and runs it. `given` is an executor, or nullptr for the default one.
/// On `serial`, if the function returns a bool, this returns false if the function did.
template <class Given, class Work, class Function, class... Operands>
auto checked_loop(const char* call, const Given& given, const Work& work, const Function& function,
                  const Operands&... operands) {
  using S = signature<Function, indices_for<Operands...>, Operands...>;
  using Executor = chosen_executor<Given, typename Operands::space...>;
  if constexpr (!check_executor<Given, typename Operands::space...>()) {
  } else if constexpr (S::template check<Executor>()) {
    using result = typename S::template result<>;
    constexpr bool may_stop = Executor::ordered && std::is_same_v<result, bool>;
    if constexpr (may_stop || std::is_void_v<result>) {
      if constexpr (compiled_by_nvcc && !Executor::on_gpu) S::mention_call();
      auto shaped = prepare_loop(call, S{}, operands...);
      [[maybe_unused]] const bool finished =
          shaped.size == 0 ||
          run_loop<S>(shaped, executor_or<Executor>(given), work, function, operands...);
      if constexpr (may_stop) return finished;
    } else {
      static_assert(never<Function>,
                    "The function must return nothing, or on st::serial a bool to go on.");
    }
  }
}

/// foreach for Strata's own loops, which messages and profiles show under the name `call`.
template <class Executor, class Function, class... Args>
auto loop_as(const char* call, const Executor& on, const Function& function, Args&&... args) {
  return checked_loop(call, on, foreach_work{}, function, as_operand(args)...);
}

/// Splits `args` into the operands, which are numbered I, and the function after them.
template <class Given, int... I, class... Args>
auto split_and_loop(const Given& given, std::integer_sequence<int, I...>, Args&... args) {
  if constexpr (any_on_grid<Args...>) {
    return foreach_in_region(grid_tag{}, given, args...);
  } else if constexpr (check_operands<decltype(detail::nth<I>(args...))...>()) {
    return checked_loop("foreach", given, foreach_work{},
                        callable(detail::nth<sizeof...(I)>(args...)),
                        as_operand(detail::nth<I>(args...))...);
  }
}

}  // namespace STRATA_BUILD
}  // namespace detail

inline namespace STRATA_BUILD {

/// `foreach([executor,] operands..., function)` calls the function once for each index of the
/// operands' broadcast shape, with one parameter for each operand. `T&` and `auto&` parameters are
/// written, as if after all reads.
///
/// On `serial`, a function may return false to end the loop, which then returns false.
/// Throws shape_error or overlap_error before anything is changed, and passes on what the function
/// throws.
template <class First, class... Rest>
auto foreach(First&& first, Rest&&... rest) {
  constexpr int count = sizeof...(Rest);
  if constexpr (detail::executor<std::remove_cvref_t<First>>) {
    return detail::split_and_loop(
        first, std::make_integer_sequence<int, detail::greater(0, count - 1)>(), rest...);
  } else {
    return detail::split_and_loop(nullptr, std::make_integer_sequence<int, count>(), first,
                                  rest...);
  }
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI
