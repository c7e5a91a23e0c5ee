// The *body* of a loop: the user's function, and one *slot* for each of its arguments that tells
// the back ends how to get that argument. Needs no standard header.
//
// A loop moves along *tracks*: positions that are affine in the loop's indices. An `element`
// argument has one track, of byte offsets, and the back ends load and store the element themselves.
// Any other argument is `computed`: the back end calls its `make(data, at, inside)` with the memory
// of its first track, the positions of all its tracks, and whether the call is known to be in the
// interior (see interior.hpp). Back ends know nothing else about such an argument but its `role`.
#pragma once

#include "../core/shape.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The half-open range from `low` to `high`, of indices or of byte offsets.
struct span {
  index_t low, high;
  STRATA_HD index_t length() const { return high - low; }
};

/// What the calls do with the memory behind a track.
enum class access : unsigned char {
  read,
  write,    // read, then written
  discard,  // written, its old value unwanted
  count,    // no memory: the position itself is the value
  scratch   // private memory, which the back end provides
};

/// What a back end must know about an argument to choose a kernel for it.
enum class role : unsigned char {
  plain,   // an element, a scalar or a position
  window,  // reads neighbours, which other calls read too
  // A window with an edge rule. After its track of bytes it has a count track for each of its axes.
  // It needs no edge rule while each track k is from `first_inside(k)` to `last_inside(k)`.
  edged_window,
  // Many elements that belong to one call: a lane, a sub-view or scratch memory. Its first track
  // leads to its first element. Its second track stands still, and holds the unit of its strides in
  // elements, so a back end can hand the call a copy with another spacing.
  subarray
};

/// As a `dense_step`: the vectorised CPU loop takes whatever step the track has.
inline constexpr index_t any_step = max_index;

/// An argument that is one element of a view.
template <class T, access Access>
struct element {
  using type = T;
  static constexpr role kind = role::plain;
  static constexpr access mode = Access;
  static constexpr int tracks = 1;
  static constexpr int size = sizeof(T);
  /// The step of a track along the innermost axis that the vectorised CPU loop is compiled for.
  STRATA_HD static constexpr index_t dense_step(int) { return size; }
};

/// The base of all arguments that are not elements. Each adds `tracks` and `make`.
struct computed {
  static constexpr role kind = role::plain;
  static constexpr access mode = access::count;
  static constexpr int size = 0;
  STRATA_HD static constexpr index_t dense_step(int) { return any_step; }
};

/// An argument that has the same value in every call.
template <class T>
struct scalar : computed {
  static constexpr int tracks = 0;
  STRATA_HD T make(char*, const index_t*, bool) const { return value; }
  T value;
};

/// An argument that is the position of one count track.
struct counter : computed {
  static constexpr int tracks = 1;
  STRATA_HD index_t make(char*, const index_t* at, bool) const { return *at; }
};

/// An argument that is the loop's N indices.
template <int N>
struct position : computed {
  static constexpr int tracks = N;
  STRATA_HD static constexpr index_t dense_step(int track) { return track == N - 1 ? 1 : 0; }
  STRATA_HD coords<N> make(char*, const index_t* at, bool) const {
    coords<N> result;
    for (int k = 0; k != N; ++k) result.values[k] = at[k];
    return result;
  }
};

/// Argument number Index of a body. Its tracks start at number Track of the loop's.
template <int Index, int Track, class Argument>
struct slot : Argument {
  static constexpr int track = Track;
};

template <class Slot>
inline constexpr bool is_element = Slot::mode != access::count;
template <class Slot>
inline constexpr bool is_written = Slot::mode == access::write || Slot::mode == access::discard;

template <class Slot>
inline constexpr bool is_window = Slot::kind == role::window || Slot::kind == role::edged_window;

/// Wraps a slot as a base class of `body`, which makes the body a tuple without <tuple>.
template <class Slot>
struct slot_holder {
  Slot argument;
};

template <class Function, class... Slots>
struct body : slot_holder<Slots>... {
  Function function;

  static constexpr int tracks = (0 + ... + Slots::tracks);
  static constexpr int track_capacity = tracks > 0 ? tracks : 1;  // arrays cannot be empty
  static constexpr bool has_edges = ((Slots::kind == role::edged_window) || ...);
  static constexpr bool has_windows = (is_window<Slots> || ...);
  static constexpr bool has_subarrays = ((Slots::kind == role::subarray) || ...);
};

template <class Function, class... Slots>
body<Function, Slots...> make_body(const Function& function, const Slots&... slots) {
  return {{slots}..., function};
}

template <class Slot>
STRATA_HD const Slot& argument_of(const slot_holder<Slot>& in) {
  return in.argument;
}

/// Passes an argument to the function as an lvalue. A temporary becomes const.
template <class T>
STRATA_HD T& as_lvalue(T& value) {
  return value;
}
template <class T>
STRATA_HD const T& as_lvalue(const T&& value) {
  return value;
}

template <int Size>
STRATA_HD void memcpy_fixed(void* to, const void* from) {
  STRATA_BUILTIN(memcpy)(to, from, Size);
}

/// Uninitialised storage for a T, which need not have a default constructor.
template <class T>
union cell {
  STRATA_HD cell() {}  // NOLINT(modernize-use-equals-default): that would be deleted
  T value;
};

// With a trivial constructor, a debug build's kernels make no indirect calls to build arrays of
// cells.
template <class T>
  requires(__is_trivially_constructible(T))
union cell<T> {
  T value;
};

// clang-format off
template <int Size> struct unsigned_of;
template <> struct unsigned_of<1> { using type = unsigned char; };
template <> struct unsigned_of<2> { using type = unsigned short; };
template <> struct unsigned_of<4> { using type = unsigned; };
template <> struct unsigned_of<8> { using type = unsigned long; };
#ifndef __CUDACC_RTC__
template <> struct unsigned_of<16> { using type = __uint128_t; };
#endif
// clang-format on

/// The unsigned integer of Size bytes.
template <int Size>
using unsigned_t = typename unsigned_of<Size>::type;

}  // namespace strata::inline STRATA_ABI::detail
