// Turns a loop over nested expressions into a loop over their leaves, with one composed function.
//
// A *leaf* is an operand that is not an expression. For `foreach(y, a * b + 1, f)`, the leaves are
// y, a, b and 1, and the composed function is `f(y, a * b + 1)` on their elements.
#pragma once

#include "../operands/operand.hpp"
#include "../support/tuple.hpp"
#include "host_device_fn.hpp"

namespace strata::inline STRATA_ABI::detail {

/// An expression: an operand with a `function` of its own over a list of `operands`.
template <class O>
concept composite = requires(const O& o) { o.operands; };

template <class Operand>
inline constexpr int leaf_count = 1;
template <class Indices, class... Operands>
inline constexpr int leaf_count<items<Indices, Operands...>> = (0 + ... + leaf_count<Operands>);
template <composite Operand>
inline constexpr int leaf_count<Operand> = leaf_count<decltype(Operand::operands)>;

/// The number of tiered arrays that an operand reads. An expression may read several.
template <class Operand>
inline constexpr int tiered_leaf_count = Operand::is_tiered ? 1 : 0;
template <class Indices, class... Operands>
inline constexpr int tiered_leaf_count<items<Indices, Operands...>> =
    (0 + ... + tiered_leaf_count<Operands>);
template <composite Operand>
inline constexpr int tiered_leaf_count<Operand> = tiered_leaf_count<decltype(Operand::operands)>;

/// A leaf with its place in a loop. Number is that of the user's operand that it belongs to,
/// counted from 1. While `find_leaf` searches, Operand may still be an expression.
template <int Number, bool Writes, class Operand>
struct leaf {
  static constexpr int number = Number;
  static constexpr bool is_tiered = Operand::is_tiered;
  static constexpr bool is_table = requires { Operand::is_table; };
  using space = typename Operand::space;
  // O is a parameter, or nvcc would look for `bind` in expressions too.
  template <int Rank, class O = Operand>
  using argument = decltype(std::declval<const O&>().template bind<Rank, Writes>(nullptr));
  template <int Rank, class O = Operand>
  argument<Rank, O> bind(track* tracks) const {
    return static_cast<const O&>(operand).template bind<Rank, Writes>(tracks);
  }

  const Operand& operand;
};

template <int K, int Number, int... I, class... Operands>
auto leaf_in(const items<std::integer_sequence<int, I...>, Operands...>& operands);

/// Leaf number K of all these operands, counted from 0.
template <int K, int Number, bool Writes, class First, class... Rest>
auto find_leaf(leaf<Number, Writes, First> first, Rest... rest) {
  if constexpr (K >= leaf_count<First>) {
    return detail::find_leaf<K - leaf_count<First>>(rest...);
  } else if constexpr (composite<First>) {
    return detail::leaf_in<K, Number>(first.operand.operands);
  } else {
    return first;
  }
}

template <int K, int Number, int... I, class... Operands>
auto leaf_in(const items<std::integer_sequence<int, I...>, Operands...>& operands) {
  return detail::find_leaf<K>(leaf<Number, false, Operands>{item_at<I>(operands)}...);
}

template <int... K, class... Wholes>
auto find_leaves(std::integer_sequence<int, K...>, Wholes... wholes) {
  return list_of<decltype(detail::find_leaf<K>(wholes...))...>{
      {detail::find_leaf<K>(wholes...)}...};
}

/// The list of all leaves of a loop's operands, in order.
template <class Signature, int... I, class... Operands>
auto leaves_of(std::integer_sequence<int, I...>, const Operands&... operands) {
  if constexpr ((composite<Operands> || ...)) {
    return detail::find_leaves(
        std::make_integer_sequence<int, (0 + ... + leaf_count<Operands>)>(),
        leaf<I + 1, Signature::template writes<I, Operands>(), Operands>{operands}...);
  } else {
    return list_of<leaf<I + 1, Signature::template writes<I, Operands>(), Operands>...>{
        {{operands}}...};
  }
}

/// A function of all the leaves that gives leaf K.
template <int K>
struct pick {
  template <class... Leaves>
  STRATA_HD auto& operator()(Leaves&... leaves) const {
    return detail::nth<K>(leaves...);
  }
};

/// A function of all the leaves that calls `function` with what each of `inputs` makes of them.
template <class Result, class Function, class Indices, class... Inputs>
struct composed;

template <class Result, class Function, int... I, class... Inputs>
struct composed<Result, Function, std::integer_sequence<int, I...>, Inputs...> {
  STRATA_ANY_SIDE
  template <class... Leaves>
  STRATA_FLAT STRATA_HD Result operator()(Leaves&... leaves) const {
    return function(as_lvalue(item_at<I>(inputs)(leaves...))...);
  }

  Function function;
  list_of<Inputs...> inputs;
};

template <class Result, class Function, class... Inputs>
composed<Result, Function, indices_for<Inputs...>, Inputs...> join(const Function& function,
                                                                   const Inputs&... inputs) {
  return {function, {{inputs}...}};
}

template <class Side, int First, class Result, class Function, int... I, class... Operands>
auto compose_on(const Function& function, std::integer_sequence<int, I...>,
                const Operands&... operands);

template <class Side, int First, class Result, class Function, int... I, class... Operands>
auto compose_list(const Function& function,
                  const items<std::integer_sequence<int, I...>, Operands...>& operands) {
  return detail::compose_on<Side, First, Result>(function, indices_for<Operands...>(),
                                                 item_at<I>(operands)...);
}

/// The function of all the leaves that gives an operand's value. Its own leaves start at First.
template <class Side, int First, class Operand>
auto input_for([[maybe_unused]] const Operand& operand) {
  if constexpr (composite<Operand>) {
    return detail::compose_list<Side, First, typename Operand::value_type>(operand.function,
                                                                           operand.operands);
  } else {
    return pick<First>{};
  }
}

template <class Side, int First, class Result, class Function, int... I, class... Operands>
auto compose_on(const Function& function, std::integer_sequence<int, I...>,
                const Operands&... operands) {
  return detail::join<Result>(
      Side::form(function),
      detail::input_for<Side, First + sum_of_first<I, leaf_count<Operands>...>()>(operands)...);
}

inline namespace STRATA_BUILD {

/// The function of the leaves that does what `function` does with the operands.
template <bool OnGpu, class Signature, class Function, class... Operands>
decltype(auto) function_of_leaves(const Function& function,
                                  [[maybe_unused]] const Operands&... operands) {
  if constexpr (!(composite<Operands> || ...)) {
    return function;
  } else {
    using result = std::remove_cvref_t<typename Signature::template result<>>;
    constexpr indices_for<Operands...> all;
    if constexpr (OnGpu && compiled_by_nvcc) {
      return make_twin(detail::compose_on<host_side, 0, result>(function, all, operands...),
                       detail::compose_on<device_side, 0, result>(function, all, operands...));
    } else {
      return detail::compose_on<host_side, 0, result>(function, all, operands...);
    }
  }
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail
