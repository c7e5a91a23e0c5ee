// What foreach asks of an operand, and the plain kinds: views, arrays, scalars and discard.
//
// `as_operand(x)`, found by argument-dependent lookup, gives an object with:
//   rank, space      its rank, and its memory space or void
//   parameter<N>     what the function gets in a loop of rank N; not const if it may be written
//   must_write       whether the function has to write it
//   fixed            null, or why it must have the loop's shape whatever the function does
//   extents()        its shape
//   shrunk_axes()    the axes that must not broadcast, as in `operand_shape`
//   bind<N, Writes>(tracks)   describes its tracks, and returns the argument for the back ends
// An expression has no `bind`: see lower.hpp. A tiered operand is bound again for each tile.
#pragma once

#include "../core/array_members.hpp"
#include "../core/numeric/complex.hpp"
#include "../plan/loop.hpp"

#ifdef STRATA_CUDA
struct __half;         // NOLINT(bugprone-reserved-identifier): CUDA's, declared without its header
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier)
#endif

namespace strata::inline STRATA_ABI {

template <class T, int N, class Space>
class array;

namespace detail {

template <class T, int N, class Space>
view<T, N, Space> view_of(const view<T, N, Space>& v) {
  return v;
}
template <class T, int N, class Space>
view<T, N, Space> view_of(array_members<T, N, Space>& a) {
  return a.view();
}
template <class T, int N, class Space>
view<const T, N, Space> view_of(const array_members<T, N, Space>& a) {
  return a.view();
}

/// An array or a view.
template <class A>
concept viewable = requires(std::remove_reference_t<A>& a) { detail::view_of(a); };

/// Thrust's own unqualified calls find Strata's functions of the same name, which must stand back.
template <class I>
concept iterator_like = requires(std::remove_cvref_t<I>& i) { *++i; };

struct tiered_base {};

/// A tiered array, whose operands and loops argument-dependent lookup finds in tiered/.
template <class A>
concept tiered = std::is_base_of_v<tiered_base, std::remove_cvref_t<A>>;

/// What has elements of its own: an array, a view or a tiered array.
template <class A>
concept stored = viewable<A> || tiered<A>;

template <viewable A>
using view_t = decltype(detail::view_of(std::declval<std::remove_reference_t<A>&>()));

/// Sets the track of a view in a loop of rank Rank, whose last axes are the view's.
template <int Rank, class T, int N, class Space>
void describe(track& t, const view<T, N, Space>& v, access mode) {
  t.data = reinterpret_cast<char*>(const_cast<std::remove_const_t<T>*>(v.data()));
  t.start = 0;
  for (int d = 0; d != Rank; ++d) {
    const bool moves = d < N && v.shape()[N - 1 - d] != 1;
    t.stride[d] = moves ? v.strides()[N - 1 - d] * index_t{sizeof(T)} : 0;
  }
  t.size = sizeof(T);
  t.mode = mode;
  t.aliased = false;
  t.is_managed = std::is_same_v<Space, managed>;
}

template <class T, int N, class Space>
footprint footprint_of(const view<T, N, Space>& v) {
  footprint whole{N, {}, {}, 0, 0, false, alignof(T)};
  for (int k = 0; k != N; ++k) {
    whole.extent[k] = v.shape()[k];
    whole.stride[k] = v.shape()[k] == 1 ? 0 : v.strides()[k] * index_t{sizeof(T)};
  }
  return whole;
}

struct operand_base {
  static constexpr int rank = 0;
  using space = void;
  static constexpr bool must_write = false;
  static constexpr bool is_tiered = false;
  static constexpr const char* fixed = nullptr;
  static shape<0> extents() { return {}; }
  static unsigned shrunk_axes() { return 0; }
};

template <class O>
  requires std::is_base_of_v<operand_base, O>
const O& as_operand(const O& operand) {
  return operand;
}

template <class T, int N, class Space, bool Discards>
struct view_operand : operand_base {
  static constexpr int rank = N;
  using space = Space;
  template <int>
  using parameter = T;
  static constexpr bool must_write = Discards;

  shape<N> extents() const { return elements.shape(); }

  template <int Rank, bool Writes>
  auto bind(track* tracks) const {
    constexpr access mode = Discards ? access::discard : Writes ? access::write : access::read;
    describe<Rank>(*tracks, elements, mode);
    return element<std::remove_const_t<T>, mode>{};
  }

  view<T, N, Space> elements;
};

/// A view whose use is known only at run time, because its function's signature is.
template <class T, int N, class Space, class Argument>
struct late_operand : view_operand<T, N, Space, false> {
  template <int Rank, bool>
  Argument bind(track* tracks) const {
    describe<Rank>(*tracks, this->elements, mode);
    return {};
  }

  access mode;
};

template <bool Discards, class T, int N, class Space>
view_operand<T, N, Space, Discards> operand_of(const view<T, N, Space>& v) {
  return {{}, v};
}

template <viewable A>
auto as_operand(A& a) {
  return operand_of<false>(view_of(a));
}

template <viewable A>
auto as_discarded(A& a) {
  return operand_of<true>(view_of(a));
}

/// `as_operand` for a qualified call, which would not find the overloads that come later.
template <class A>
auto operand_for(A& a) {
  return as_operand(a);
}

/// The element type of a stored A, with its constness.
template <stored A>
using element_in = typename decltype(as_operand(std::declval<A&>()))::template parameter<0>;

template <class T>
struct scalar_operand : operand_base {
  template <int>
  using parameter = const T;

  template <int, bool>
  scalar<T> bind(track*) const {
    return {{}, value};
  }

  T value;
};

template <class T>
concept number = std::is_arithmetic_v<T> || complex_number<T>
#ifdef STRATA_CUDA
                 || is_one_of<T, ::__half, ::__nv_bfloat16>
#endif
    ;

template <number T>
scalar_operand<T> as_operand(const T& value) {
  return {{}, value};
}

}  // namespace detail

/// Promises that the function writes every element of `a` and reads none. Its parameter is `T&`.
template <detail::stored A>
auto discard(A&& a) {
  static_assert(!std::is_const_v<detail::element_in<A>>,
                "st::discard needs elements that can be written, but these are const.");
  using detail::as_discarded;
  return as_discarded(a);
}

}  // namespace strata::inline STRATA_ABI
