// `st::shape` and `st::coords`: lists of N integers, for extents and for positions or strides.
// Needs no standard header.
#pragma once

#include "config.hpp"

#ifndef __CUDACC_RTC__
#include <utility>
#endif

namespace strata::inline STRATA_ABI {
namespace detail {

/// An integer type, or a type that converts to one, such as `coords<1>`.
template <class I>
concept integer = requires(const I& i, const char* p) {
  p + i;
  static_cast<index_t>(i);
};

// Types that users handle live in `isolated`. Otherwise argument-dependent lookup would find every
// function of `detail` in the users' own calls.
namespace isolated {

template <int N>
struct integers {
  static_assert(N >= 0 && N <= max_rank, "A rank must be from 0 to 8.");

  index_t values[N > 0 ? N : 1];

  /// A negative k counts from the end.
  STRATA_HD constexpr index_t& operator[](index_t k) { return values[k < 0 ? k + N : k]; }
  STRATA_HD constexpr const index_t& operator[](index_t k) const {
    return values[k < 0 ? k + N : k];
  }
  STRATA_HD constexpr const index_t* begin() const { return values; }
  STRATA_HD constexpr const index_t* end() const { return values + N; }
  STRATA_HD static constexpr int size() { return N; }

  template <decltype(sizeof(0)) K>
  STRATA_HD constexpr index_t& get() & {
    return values[K];
  }
  template <decltype(sizeof(0)) K>
  STRATA_HD constexpr const index_t& get() const& {
    return values[K];
  }
  template <decltype(sizeof(0)) K>
  STRATA_HD constexpr index_t get() && {
    return values[K];
  }
};

}  // namespace isolated

using isolated::integers;

template <int N>
STRATA_HD constexpr bool equal(const integers<N>& a, const integers<N>& b) {
  bool same = true;
  for (int k = 0; k != N; ++k) same = same && a[k] == b[k];
  return same;
}

}  // namespace detail

/// The extent of each axis.
template <int N>
struct shape : detail::integers<N> {
  STRATA_HD constexpr shape() : detail::integers<N>{} {}

  template <detail::integer... I>
    requires(sizeof...(I) == N && N > 0)
  STRATA_HD constexpr shape(I... extents)
      : detail::integers<N>{{static_cast<index_t>(extents)...}} {}

  STRATA_HD friend constexpr bool operator==(const shape& a, const shape& b) {
    return detail::equal<N>(a, b);
  }
};

/// A position, or the stride of each axis. `coords<1>` also acts as an integer.
template <int N>
struct coords : detail::integers<N> {
  STRATA_HD constexpr coords() : detail::integers<N>{} {}

  template <detail::integer... I>
    requires(sizeof...(I) == N && N > 0)
  STRATA_HD constexpr coords(I... indices)
      : detail::integers<N>{{static_cast<index_t>(indices)...}} {}

  STRATA_HD constexpr operator index_t() const
    requires(N == 1)
  {
    return this->values[0];
  }

  STRATA_HD friend constexpr bool operator==(const coords& a, const coords& b) {
    return detail::equal<N>(a, b);
  }

  template <detail::integer I>
    requires(N == 1 && !__is_base_of(detail::integers<N>, I))
  STRATA_HD constexpr bool operator==(I i) const {
    return this->values[0] == static_cast<index_t>(i);
  }
};

template <detail::integer... I>
shape(I...) -> shape<sizeof...(I)>;
template <detail::integer... I>
coords(I...) -> coords<sizeof...(I)>;

}  // namespace strata::inline STRATA_ABI

#ifndef __CUDACC_RTC__
template <int N>
struct std::tuple_size<strata::shape<N>> : std::integral_constant<std::size_t, N> {};
template <int N>
struct std::tuple_size<strata::coords<N>> : std::integral_constant<std::size_t, N> {};
template <std::size_t K, int N>
struct std::tuple_element<K, strata::shape<N>> {
  using type = strata::index_t;
};
template <std::size_t K, int N>
struct std::tuple_element<K, strata::coords<N>> {
  using type = strata::index_t;
};
#endif
