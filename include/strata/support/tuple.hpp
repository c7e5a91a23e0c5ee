// Parameter packs as values: a small tuple that works in kernels and is much quicker to compile
// than std::tuple, and ways to pick from a pack.
#pragma once

#include <utility>

#include "../core/config.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Argument number K, counted from 0.
template <int K, class First, class... Rest>
STRATA_HD auto& nth(First& first, Rest&... rest) {
  if constexpr (K == 0) {
    return first;
  } else {
    return detail::nth<K - 1>(rest...);
  }
}

/// The sum of the first Index counts.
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

/// The tuple. A function that takes one can deduce both the indices and the types as packs.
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

template <int Index, class T>
STRATA_HD T& item_at(item<Index, T>& in) {
  return in.value;
}

template <class...>
struct type_list {};

}  // namespace strata::inline STRATA_ABI::detail
