// foreach: one function over operands of any layout, on any executor.
#pragma once

#include "../plan/broadcast.hpp"
#include "../plan/overlap.hpp"
#include "indices.hpp"
#include "signature.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

template <class A>
concept operand_source = requires(std::remove_reference_t<A>& a) { as_operand(a); };

/// Argument number K.
template <int K, class First, class... Rest>
auto& nth(First& first, Rest&... rest) {
  if constexpr (K == 0) {
    return first;
  } else {
    return detail::nth<K - 1>(rest...);
  }
}

template <int Rank, bool Writes, class Operand>
using argument_t = decltype(std::declval<const Operand&>().template bind<Rank, Writes>(nullptr));

template <int Index, int... Counts>
constexpr int sum_of_first() {
  int sum = 0;
  int k = 0;
  ((sum += k++ < Index ? Counts : 0), ...);
  return sum;
}

template <int Index, int Track, class Argument>
slot<Index, Track, Argument> numbered(const Argument& argument, track* tracks) {
  for (int k = 0; k != Argument::tracks; ++k) tracks[Track + k].operand = Index + 1;
  return {argument};
}

/// Whether a call on the GPU must wait, because the host could see what it does.
template <class... Spaces>
bool host_could_see() {
  if constexpr ((std::is_void_v<Spaces> && ...)) return buffer::any_shared();
  return (is_one_of<Spaces, host, pinned, managed> || ...);
}

inline namespace STRATA_BUILD {

/// Checks a loop whose types are sound and runs it. Returns false if the function ended it.
template <class Signature, class Executor, class Function, int... I, class... Operands,
          class... Arguments>
bool run_loop(const char* call, const Executor& on, const Function& function,
              std::integer_sequence<int, I...>, void (*)(Arguments...),
              const Operands&... operands) {
  constexpr int rank = Signature::rank;
  track tracks[(1 + ... + Arguments::tracks)];
  loop l{rank, {}, tracks, (0 + ... + Arguments::tracks)};

  const auto find_size = [&](const auto&... extents) {
    const operand_shape shapes[] = {{{extents.values, extents.size()},
                                     Operands::fixed                             ? " is a box"
                                     : Signature::template writes<I, Operands>() ? " is written"
                                                                                 : nullptr}...};
    return broadcast_shapes(call, l, shapes, sizeof...(I));
  };
  if (find_size(operands.extents()...) == 0) return true;

  const auto run = [&](const auto&... slots) {
    const job j{call, l, check_overlap(call, l), host_could_see<typename Operands::space...>()};
    if constexpr (Executor::ordered) {
      return execute<rank>(on, j, function, slots...);
    } else {
      execute<rank>(on, j, function, slots...);
      return true;
    }
  };
  return run(numbered<I, sum_of_first<I, Arguments::tracks...>()>(
      operands.template bind<rank, Signature::template writes<I, Operands>()>(
          tracks + sum_of_first<I, Arguments::tracks...>()),
      tracks)...);
}

/// foreach under another call's name, once its arguments have become operands.
template <class Executor, class Function, int... I, class... Operands>
auto checked_loop(const char* call, const Executor& on, const Function& function,
                  std::integer_sequence<int, I...> all, const Operands&... operands) {
  using S = signature<Function, decltype(all), Operands...>;
  if constexpr (Executor::on_gpu && !has_kernels) {
    static_assert(never<Function>, "This call needs a GPU kernel, so compile this file with nvcc.");
  } else if constexpr (S::template check<Executor>()) {
    using result = typename S::template result<>;
    constexpr bool may_stop = Executor::ordered && std::is_same_v<result, bool>;
    if constexpr (may_stop || std::is_void_v<result>) {
      void (*arguments)(argument_t<S::rank, S::template writes<I, Operands>(), Operands>...) = {};
      [[maybe_unused]] const bool finished =
          run_loop<S>(call, on, function, all, arguments, operands...);
      if constexpr (may_stop) return finished;
    } else {
      static_assert(never<Function>,
                    "The function must return nothing, or on st::serial a bool to go on.");
    }
  }
}

template <class Function, class... Operands>
void loop_where_operands_are(const Function& function, const Operands&... operands) {
  if constexpr ((std::is_void_v<typename Operands::space> && ...)) {
    static_assert(never<Function>, "A loop with no array needs an executor, such as st::gpu.");
  } else {
    checked_loop("foreach", default_executor<typename Operands::space...>{}, function,
                 std::make_integer_sequence<int, sizeof...(Operands)>(), operands...);
  }
}

/// Runs `args`, which are operands number I and then a function. `on` is an executor or null.
template <class Executor, int... I, class... Args>
auto split_and_loop(const Executor& on, std::integer_sequence<int, I...> all, Args&... args) {
  if constexpr (sizeof...(I) == 0) {
    static_assert(never<Executor>, "foreach needs at least one operand and then a function.");
  } else if constexpr (!(operand_source<decltype(detail::nth<I>(args...))> && ...)) {
    static_assert(never<Executor>,
                  "An operand must be an array, a view, a number or one of Strata's, such as "
                  "st::indices.");
  } else {
    const auto& last = detail::nth<sizeof...(I)>(args...);
    using last_type = std::remove_reference_t<decltype(last)>;
    const std::conditional_t<std::is_function_v<last_type>, last_type*, last_type&>& function =
        last;
    if constexpr (executor<Executor>) {
      return checked_loop("foreach", on, function, all, as_operand(detail::nth<I>(args...))...);
    } else {
      loop_where_operands_are(function, as_operand(detail::nth<I>(args...))...);
    }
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
