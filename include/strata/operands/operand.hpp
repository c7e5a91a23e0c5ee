// What a loop needs of an operand, and the basic kinds: views, arrays, numbers and `discard`.
//
// A kind of operand is two types. The *operand* lives on the host and describes itself to the
// planner. Its `bind` returns the *argument*, which is copied to the CPU's threads or the GPU and
// gives the function its parameter at each index. CONTRIBUTING.md has an example.
//
// The operand derives from `operand_base`, which has a default for all but `parameter` and `bind`.
// It must be copyable, since expressions hold it by value. (An existing type can become an operand
// through an overload of `as_operand` in its own namespace, which returns such an object.)
//   rank            Its number of axes. They line up with the last axes of the loop.
//   extents()       Its `shape<rank>`, which is broadcast with those of the other operands.
//   space           The memory space of what it reads or writes, or void if it uses no memory.
//   parameter<N>    The type that the function gets in a loop of rank N. It is const unless the
//                   function may write it.
//   must_write      Whether the function has to write the parameter, as for `discard`.
//   fixed           Null if the operand may be broadcast. Otherwise the reason why not, which
//                   follows "operand 2" in an error message, such as " is a box".
//   shrunk_axes()   Bit d is set if axis d, counted from the last, must not be broadcast.
//   is_tiered       True only for tiered/operands.hpp, whose operands are bound for each tile.
//   bind<N, Writes>(track* tracks) const
//                   Sets `tracks[0]` up to the argument's number of tracks, for a loop of rank N,
//                   and returns the argument. Writes says whether the function writes the
//                   parameter.
//
// A track (plan/loop.hpp) is a position that moves by `stride[d]` with each step along axis d of
// the loop, where d = 0 is the LAST axis. Its stride must be 0 on each axis where the operand has
// extent 1, so that it broadcasts. `count_from` starts a track that only counts, with strides of 0,
// and `describe` sets one that walks through a view. The planner flips, reorders, merges and splits
// axes, and moves the tracks with them. So tracks are the only way for an argument to know where it
// is.
//
// The argument (plan/body.hpp) is one of two things:
// - `element<T, access>`, with one track from `describe`. The back ends load and store the
//   elements, and the planner checks them for overlap.
// - A trivially copyable struct that derives from `computed`, and has
//     static constexpr int tracks = ...;   // how many tracks `bind` sets; may be 0
//     STRATA_HD T make(char* data, const index_t* at, bool inside) const;
//   `make` returns the parameter, and `at[k]` is the position of its track k. It is called from
//   many threads and in any order. It may also define `dense_step(k)`, the step of track k along
//   the innermost axis that the CPU's vectorised loop is then compiled for.
//
// `data` and `inside` are for windows and subarrays, whose `role` the back ends know. Any other
// argument must ignore them: on the GPU its `data` is null. It can read memory through a view that
// it holds, if the operand names that view's `space`, but no overlap check then covers those reads.
//
// An operand that follows these rules works in `foreach`, `reduce` and `map`, also beside tiered
// arrays, with no change to another file. Operators and named reductions such as `sum` take it
// through `map`. Only a run-time formula (jit/) refuses a new type of argument, since it must spell
// that type in the source that it generates.
//
// An expression is an operand with no `bind`: see loop/flatten_expression.hpp.
#pragma once

#include "../core/array_members.hpp"
#include "../core/numeric/complex.hpp"
#include "../plan/loop.hpp"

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

/// Thrust's unqualified calls on Strata's iterators also find Strata's functions of the same name.
/// Those functions use this concept to stay out of overload resolution.
template <class I>
concept iterator_like = requires(std::remove_cvref_t<I>& i) { *++i; };

struct tiered_base {};

/// A tiered array. Its operands and loops are in tiered/, where argument-dependent lookup finds
/// them.
template <class A>
concept tiered = std::is_base_of_v<tiered_base, std::remove_cvref_t<A>>;

/// An array, a view or a tiered array: its elements are stored, where an expression's are computed.
template <class A>
concept stored = viewable<A> || tiered<A>;

// A struct, because nvcc 12.4 mistranslates an alias of this decltype.
template <viewable A>
struct view_type {
  using type = decltype(detail::view_of(std::declval<std::remove_reference_t<A>&>()));
};
template <viewable A>
using view_t = typename view_type<A>::type;

/// Sets `t` to walk through the bytes of a view, in a loop of rank Rank whose last axes are the
/// view's.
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

/// The defaults: an operand with no axes and no memory, which is only read.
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

/// A view for a function whose signature the host's compiler cannot see, such as a formula or a
/// `__device__` lambda. `mode` says at run time whether the function writes it.
template <class T, int N, class Space, class Argument>
struct runtime_access_operand : view_operand<T, N, Space, false> {
  template <int Rank, bool>
  Argument bind(track* tracks) const {
    describe<Rank>(*tracks, this->elements, mode);
    return {};
  }

  access mode;
};

template <bool Discards, class T, int N, class Space>
view_operand<T, N, Space, Discards> make_view_operand(const view<T, N, Space>& v) {
  return {{}, v};
}

template <viewable A>
auto as_operand(A& a) {
  return make_view_operand<false>(view_of(a));
}

template <viewable A>
auto as_discarded(A& a) {
  return make_view_operand<true>(view_of(a));
}

/// Calls `as_operand` by argument-dependent lookup, for code outside `detail`. A call written as
/// `detail::as_operand` would miss the overloads that later headers declare.
template <class A>
auto operand_for(A& a) {
  return as_operand(a);
}

/// The element type of an array, a view or a tiered array, const if the elements are read-only.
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
concept number = std::is_arithmetic_v<T> || real_number<T> || complex_number<T>;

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
