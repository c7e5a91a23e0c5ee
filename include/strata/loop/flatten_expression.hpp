// Lowers a loop over nested expressions to a loop over their leaves, with one composed function.
#pragma once

#include <utility>

#include "../operands/operand.hpp"
#include "host_device_fn.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Argument number K.
template <int K, class First, class... Rest>
STRATA_HD auto& nth(First& first, Rest&... rest) {
  if constexpr (K == 0) {
    return first;
  } else {
    return detail::nth<K - 1>(rest...);
  }
}

template <int Index, int... Counts>
constexpr int sum_of_first() {
  int sum = 0;
  int k = 0;
  ((sum += k++ < Index ? Counts : 0), ...);
  return sum;
}

template <int Index, class T>
struct item {
  T value;
};

template <class Indices, class... T>
struct items;
template <int... I, class... T>
struct items<std::integer_sequence<int, I...>, T...> : item<I, T>... {};

template <class... T>
using indices_for = std::make_integer_sequence<int, sizeof...(T)>;
template <class... T>
using list_of = items<indices_for<T...>, T...>;

template <int Index, class T>
STRATA_HD const T& item_at(const item<Index, T>& in) {
  return in.value;
}

/// An operand with a `function` of its own over a list of `operands`.
template <class O>
concept composite = requires(const O& o) { o.operands; };

template <class Operand>
inline constexpr int leaf_count = 1;
template <class Indices, class... Operands>
inline constexpr int leaf_count<items<Indices, Operands...>> = (0 + ... + leaf_count<Operands>);
template <composite Operand>
inline constexpr int leaf_count<Operand> = leaf_count<decltype(Operand::operands)>;

/// An operand, or a leaf of one, as a loop uses it. Number counts from 1.
template <int Number, bool Writes, class Operand>
struct use {
  static constexpr int number = Number;
  static constexpr bool is_tiered = Operand::is_tiered;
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

/// Leaf number K of all these.
template <int K, int Number, bool Writes, class First, class... Rest>
auto leaf(use<Number, Writes, First> first, Rest... rest) {
  if constexpr (K >= leaf_count<First>) {
    return detail::leaf<K - leaf_count<First>>(rest...);
  } else if constexpr (composite<First>) {
    return detail::leaf_in<K, Number>(first.operand.operands);
  } else {
    return first;
  }
}

template <int K, int Number, int... I, class... Operands>
auto leaf_in(const items<std::integer_sequence<int, I...>, Operands...>& operands) {
  return detail::leaf<K>(use<Number, false, Operands>{item_at<I>(operands)}...);
}

// Functions of all the leaves.

template <int K>
struct pick {
  template <class... Leaves>
  STRATA_HD auto& operator()(Leaves&... leaves) const {
    return detail::nth<K>(leaves...);
  }
};

template <class Result, class Function, class Indices, class... Inputs>
struct composed;

template <class Result, class Function, int... I, class... Inputs>
struct composed<Result, Function, std::integer_sequence<int, I...>, Inputs...> {
  STRATA_ANY_SIDE
  template <class... Leaves>
  STRATA_HD Result operator()(Leaves&... leaves) const {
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

/// What makes the parameter for an operand whose leaves start at number First.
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

/// The function over the leaves that does what `function` does over the operands.
template <bool OnGpu, class Result, class Function, class... Operands>
auto compose(const Function& function, const Operands&... operands) {
  constexpr indices_for<Operands...> all;
  const auto on_host = detail::compose_on<host_side, 0, Result>(function, all, operands...);
  if constexpr (OnGpu && compiled_by_nvcc) {
    return make_twin(on_host,
                     detail::compose_on<device_side, 0, Result>(function, all, operands...));
  } else {
    return on_host;
  }
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail
