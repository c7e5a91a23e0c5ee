// What the back ends call: a function, and how each of its arguments is got. Needs no standard
// header.
//
// A loop moves along *tracks*: positions that are affine in the loop's indices. An `element`
// argument has one track, of byte offsets, and the back ends load and store it as they see fit. Any
// other argument is computed by `make(data, at, inside)`, from the memory of its first track and
// the positions of all. Back ends know no more of it than its `role`.
#pragma once

#include "../core/shape.hpp"

namespace strata::inline STRATA_ABI::detail {

enum class access : unsigned char {
  read,
  write,    // read, then written
  discard,  // written, its old value unwanted
  count,    // no memory: the position itself is the value
  scratch   // private memory, which the back end provides
};

enum class role : unsigned char {
  plain,
  window,  // reads neighbours, which other calls read too
  // The same, with a count track for each axis that has edges. Where all of track k lie from
  // `first_inside(k)` up to `last_inside(k)`, `make` may be told that it is inside.
  edged_window,
  // Many elements that belong to one call. Their strides are multiples of its second track, so a
  // back end may move them to other memory.
  subarray
};

/// As a `dense_step`: the vectorised CPU loop takes whatever step the track has.
inline constexpr index_t any_step = max_index;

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

struct computed {
  static constexpr role kind = role::plain;
  static constexpr access mode = access::count;
  static constexpr int size = 0;
  STRATA_HD static constexpr index_t dense_step(int) { return any_step; }
};

template <class T>
struct scalar : computed {
  static constexpr int tracks = 0;
  STRATA_HD T make(char*, const index_t*, bool) const { return value; }
  T value;
};

/// The position of one track.
struct counter : computed {
  static constexpr int tracks = 1;
  STRATA_HD index_t make(char*, const index_t* at, bool) const { return *at; }
};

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

/// Argument number Index, whose tracks start at number Track.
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

template <class Slot>
struct holder {
  Slot argument;
};

template <class Function, class... Slots>
struct body : holder<Slots>... {
  Function function;

  static constexpr int tracks = (0 + ... + Slots::tracks);
  static constexpr int track_capacity = tracks > 0 ? tracks : 1;
  static constexpr bool has_edges = ((Slots::kind == role::edged_window) || ...);
  static constexpr bool has_windows = (is_window<Slots> || ...);
  static constexpr bool has_subarrays = ((Slots::kind == role::subarray) || ...);
};

template <class Function, class... Slots>
body<Function, Slots...> make_body(const Function& function, const Slots&... slots) {
  return {{slots}..., function};
}

template <class Slot>
STRATA_HD const Slot& argument_of(const holder<Slot>& in) {
  return in.argument;
}

/// Functions get lvalues, and const ones unless they may write.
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

/// Room for a T, which need not have a default constructor.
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
// clang-format on

template <int Size>
using unsigned_t = typename unsigned_of<Size>::type;

}  // namespace strata::inline STRATA_ABI::detail
