// foreach: one function over operands of any layout, on any executor.
#pragma once

#include "../plan/broadcast.hpp"
#include "../plan/overlap.hpp"
#include "../runtime/memory/array_storage.hpp"
#include "flatten_expression.hpp"
#include "parameter_ranges.hpp"
#include "signature.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

template <class A>
concept operand_source = requires(std::remove_reference_t<A>& a) { as_operand(a); };

/// Whether these can be operands; if not, compilation fails with the reason.
template <class... Args>
constexpr bool check_operands() {
  constexpr bool known = (operand_source<Args> && ...);
  static_assert(sizeof...(Args) > 0, "A loop needs at least one operand and then a function.");
  static_assert(known,
                "An operand must be an array, a view, an expression, a number or one of Strata's, "
                "such as st::indices.");
  return sizeof...(Args) > 0 && known;
}

/// A function's name becomes its address.
template <class F>
std::conditional_t<std::is_function_v<F>, F*, const F&> callable(F& function) {
  return function;
}

template <int Rank, class Operand>
inline constexpr int tracks_in = use<0, false, Operand>::template argument<Rank>::tracks;
template <int Rank, class Indices, class... Operands>
inline constexpr int tracks_in<Rank, items<Indices, Operands...>> =
    (0 + ... + tracks_in<Rank, Operands>);
template <int Rank, composite Operand>
inline constexpr int tracks_in<Rank, Operand> = tracks_in<Rank, decltype(Operand::operands)>;

template <int Index, int Track, class Argument>
slot<Index, Track, Argument> numbered(const Argument& argument, track* tracks, int operand) {
  for (int k = 0; k != Argument::tracks; ++k) tracks[Track + k].operand = operand;
  return {argument};
}

/// Whether a call on the GPU must wait, because the host could see what it does.
template <class... Spaces>
bool host_could_see() {
  if constexpr ((std::is_void_v<Spaces> && ...)) return array_storage::any_shared();
  return (is_one_of<Spaces, host, pinned, managed> || ...);
}

/// Sets the extents of a loop and returns its size, or throws shape_error. Throws error if a number
/// or an index does not fit its parameter.
template <class Signature, int... I, class... Operands>
index_t shape_loop(const char* call, loop& l, std::integer_sequence<int, I...>,
                   const Operands&... operands) {
  const auto find_size = [&](const auto&... extents) {
    const operand_shape shapes[] = {
        {{extents.values, extents.size()},
         Signature::template writes<I, Operands>() ? " is written" : Operands::fixed,
         operands.shrunk_axes()}...};
    return broadcast_shapes(call, l, shapes, sizeof...(I));
  };
  const index_t size = find_size(operands.extents()...);
  (check_range<Signature, I>(call, size, operands), ...);
  return size;
}

inline namespace STRATA_BUILD {

/// Describes the tracks of these leaves, checks their overlap and runs. Space is that of any track
/// that the loop has besides.
template <int Rank, class Space, class Executor, class Function, int... K, class... Uses>
bool run_leaves(const char* call, loop& l, const Executor& on, const Function& function,
                [[maybe_unused]] std::integer_sequence<int, K...> all, const Uses&... uses) {
  const auto run = [&](const auto&... slots) {
    const prepared_loop j{call, l, check_overlap(call, l),
                          host_could_see<Space, typename Uses::space...>(),
                          prefetcher_for<Space, typename Uses::space...>()};
    if constexpr ((Executor::is_tiered || ... || Uses::is_tiered)) {
      return execute_in_tiles<Rank>(on, j, function, all, list_of<Uses...>{{uses}...}, slots...);
    } else if constexpr (Executor::ordered) {
      return execute<Rank>(on, j, function, slots...);
    } else {
      execute<Rank>(on, j, function, slots...);
      return true;
    }
  };
  return run(numbered<K, sum_of_first<K, Uses::template argument<Rank>::tracks...>()>(
      uses.template bind<Rank>(l.tracks +
                               sum_of_first<K, Uses::template argument<Rank>::tracks...>()),
      l.tracks, Uses::number)...);
}

template <int Rank, class Space, class Executor, class Function, int... K, class... Uses>
bool run_leaves_of(const char* call, loop& l, const Executor& on, const Function& function,
                   std::integer_sequence<int, K...> all, const Uses&... uses) {
  return run_leaves<Rank, Space>(call, l, on, function, all, detail::leaf<K>(uses...)...);
}

/// Runs a loop that has its shape and is not empty. Returns false if the function ended it.
template <class S, class Space = void, class Executor, class Function, int... I, class... Operands>
bool run_loop(const char* call, loop& l, const Executor& on, const Function& function,
              std::integer_sequence<int, I...> all, const Operands&... operands) {
  if constexpr ((composite<Operands> || ...)) {
    using result = std::remove_cvref_t<typename S::template result<>>;
    return run_leaves_of<S::rank, Space>(
        call, l, on, detail::compose<Executor::on_gpu, result>(function, operands...),
        std::make_integer_sequence<int, (0 + ... + leaf_count<Operands>)>(),
        use<I + 1, S::template writes<I, Operands>(), Operands>{operands}...);
  } else {
    return run_leaves<S::rank, Space>(
        call, l, on, function, all,
        use<I + 1, S::template writes<I, Operands>(), Operands>{operands}...);
  }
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
      constexpr int count = (0 + ... + tracks_in<S::rank, Operands>);
      track tracks[count + 1];
      loop l{S::rank, {}, tracks, count};
      [[maybe_unused]] const bool finished = shape_loop<S>(call, l, all, operands...) == 0 ||
                                             run_loop<S>(call, l, on, function, all, operands...);
      if constexpr (may_stop) return finished;
    } else {
      static_assert(never<Function>,
                    "The function must return nothing, or on st::serial a bool to go on.");
    }
  }
}

/// For Strata's own loops, whose arguments are arrays, views, numbers or operands.
template <class Executor, class Function, class... Args>
void loop_as(const char* call, const Executor& on, const Function& function, Args&&... args) {
  checked_loop(call, on, function, indices_for<Args...>(), as_operand(args)...);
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
  if constexpr (check_operands<decltype(detail::nth<I>(args...))...>()) {
    const auto& function = callable(detail::nth<sizeof...(I)>(args...));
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
