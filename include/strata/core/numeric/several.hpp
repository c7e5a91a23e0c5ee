// Lets a std::array of numbers be the accumulator of a reduction, so that one pass finds several
// sums or extremes.
#pragma once

#include <array>
#include <type_traits>

#include "../config.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A std::array that converts from and to those of other numbers.
template <class T, std::size_t K>
struct several : std::array<T, K> {
  several() = default;
  template <class U>
  STRATA_HD several(const std::array<U, K>& given) : std::array<T, K>() {
    for (std::size_t k = 0; k != K; ++k) (*this)[k] = static_cast<T>(given[k]);
  }

  template <class U>
    requires(!std::is_same_v<T, U>)
  STRATA_HD explicit operator std::array<U, K>() const {
    return several<U, K>(*this);
  }
};

/// `member` is the type of the numbers in a std::array or a `several`, and `with<U>` is a `several`
/// with as many Us. Any other type counts as its own one member.
template <class T>
struct members_of {
  static constexpr bool are_several = false;
  using member = T;
  template <class U>
  using with = U;
};
template <class T, std::size_t K>
struct members_of<std::array<T, K>> {
  static constexpr bool are_several = true;
  using member = T;
  template <class U>
  using with = several<U, K>;
};
template <class T, std::size_t K>
struct members_of<several<T, K>> : members_of<std::array<T, K>> {};

template <class T>
concept has_several = members_of<T>::are_several;
template <class T>
using member_t = typename members_of<T>::member;

/// Applies `op` to the members of two arrays, pair by pair.
template <class Op, class A>
STRATA_HD constexpr A pairwise(const Op& op, A a, const A& b) {
  for (std::size_t k = 0; k != a.size(); ++k) a[k] = static_cast<member_t<A>>(op(a[k], b[k]));
  return a;
}

}  // namespace strata::inline STRATA_ABI::detail
