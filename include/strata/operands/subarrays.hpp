// The operands that give each call of the function a *subarray*, a view of its own: `lanes`,
// `subviews` and `scratch`.
#pragma once

#include "../core/axes.hpp"
#include "keep_alive.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// The argument that makes a call's view. Track 0 is the byte offset of the view's first element.
/// Track 1 stands still, and holds the unit of the view's strides. A back end that moves the
/// subarrays to a buffer only has to change these two tracks.
template <class T, int R, class Space, access Use>
struct subarray : computed {
  using type = std::remove_const_t<T>;
  static constexpr role kind = role::subarray;
  static constexpr access use = Use;
  static constexpr int tracks = 2;

  STRATA_HD view<T, R, Space> make(char* data, const index_t* at, bool) const {
    layout<R> strided{extents, {}};
    for (int k = 0; k != R; ++k) strided.strides[k] = (R == 1 ? 1 : multiples[k]) * at[1];
    return {unchecked{}, reinterpret_cast<T*>(data + at[0]), strided};
  }

  shape<R> extents;
  coords<R> multiples;  // the strides, in units of track 1
};

/// The distance between a layout's elements if they are evenly spaced in some order, else 0.
template <int R>
index_t even_spacing(const layout<R>& of) {
  index_t unit = 0;
  for (int k = 0; k != R; ++k) {
    if (of.extents[k] > 1 && (unit == 0 || magnitude(of.strides[k]) < magnitude(unit))) {
      unit = of.strides[k];
    }
  }
  index_t covered = 1;
  for (int round = 0; round != R; ++round) {
    for (int k = 0; k != R; ++k) {
      if (of.extents[k] > 1 && of.strides[k] == unit * covered) covered *= of.extents[k];
    }
  }
  return of.size() <= 1 ? 1 : covered == of.size() ? unit : 0;
}

/// The subarrays of rank R of a view of rank N. The loop runs over the other N - R axes.
template <class T, int N, class Space, int R, bool Discards = false>
struct subarrays_operand : operand_base {
  static constexpr int rank = N - R;
  using space = Space;
  template <int>
  using parameter = const view<T, R, Space>;
  static constexpr const char* fixed = std::is_const_v<T> ? nullptr : " is written";

  shape<rank> extents() const { return firsts.shape(); }

  template <int Rank, bool>
  auto bind(track* tracks) const {
    constexpr access use = std::is_const_v<T> ? access::read
                           : Discards         ? access::discard
                                              : access::write;
    subarray<T, R, Space, use> argument{{}, inner.extents, inner.strides};
    tracks[0] = tracks[1] = count_from(0);
    if (inner.size() == 0) return argument;
    describe<Rank>(tracks[0], firsts, use);
    tracks[0].whole = &whole;
    const index_t unit = whole.is_evenly_spaced ? even_spacing(inner) : 1;
    for (int k = 0; k != R; ++k) argument.multiples[k] /= unit;
    tracks[1].start = R == 1 ? inner.strides[0] : unit;
    return argument;
  }

  view<T, rank, Space> firsts;  // the first element of each subarray
  layout<R> inner;              // of one subarray
  footprint whole;
  keep_alive owner;
};

template <class A, int R>
auto subarrays_of(const char* call, A&& a, const axes<R>& along) {
  using source = view_t<A>;
  constexpr int n = source::rank;
  static_assert(R <= n, "A lane or sub-view cannot have more axes than the view it is taken from.");
  subarrays_operand<typename source::element_type, greater(n, R), typename source::space, R>
      result{};
  const source v = view_of(a);
  const axis_set<R> set = checked_axes(call, along, n);
  layout<greater(n - R, 0)> outer;
  for (int k = 0, kept = 0; k != n; ++k) {
    if (set.has(k)) continue;
    outer.extents[kept] = v.shape()[k];
    outer.strides[kept++] = v.strides()[k];
  }
  for (int k = 0; k != R; ++k) {
    result.inner.extents[k] = v.shape()[set.axis[k]];
    result.inner.strides[k] = v.strides()[set.axis[k]];
  }
  result.firsts = {unchecked{}, v.data(), outer};
  result.whole = footprint_of(v);
  result.whole.subarray_size = result.inner.size();
  result.whole.is_evenly_spaced = even_spacing(result.inner) != 0;
  result.owner = keep_alive::of(static_cast<A&&>(a));
  return result;
}

/// Private memory for each call. Its views have the space `managed`, so that functions may use them
/// on the CPU and the GPU alike.
template <class T>
struct scratch_operand : operand_base {
  template <int>
  using parameter = const view<T, 1, managed>;

  template <int, bool>
  subarray<T, 1, managed, access::scratch> bind(track* tracks) const {
    tracks[0] = {
        reinterpret_cast<char*>(given), 0, {}, sizeof(T), access::scratch, false, 0, &whole};
    tracks[1] = count_from(1);
    return {{}, {whole.subarray_size}, {1}};
  }

  footprint whole;
  T* given;  // null, or memory for each of a CPU loop's threads, `scratch_pitch` apart
};

}  // namespace detail

/// An operand whose parameter, `auto v`, is a view of the axes `along` of `a`, in that order. The
/// loop runs over the other axes. The operand counts as written unless its elements are const.
/// Throws index_error for an axis that is out of range or repeated.
template <detail::viewable A, int R>
auto subviews(A&& a, const axes<R>& along) {
  return detail::subarrays_of("subviews", static_cast<A&&>(a), along);
}

/// `subviews` along one axis: the parameter is a view of rank 1.
template <detail::viewable A, detail::integer I>
auto lanes(A&& a, I axis) {
  return detail::subarrays_of("lanes", static_cast<A&&>(a), axes{axis});
}

STRATA_NEEDS_MEMORY(subviews)
STRATA_NEEDS_MEMORY(lanes)

/// Promises that the function writes every element of each lane or sub-view before it reads it.
template <class T, int N, class Space, int R>
auto discard(const detail::subarrays_operand<T, N, Space, R>& given) {
  static_assert(!std::is_const_v<T>,
                "st::discard needs elements that can be written, but these are const.");
  return detail::subarrays_operand<T, N, Space, R, true>{
      {}, given.firsts, given.inner, given.whole, given.owner};
}

/// An operand whose parameter, `auto s`, is a view of `count` uninitialised elements for that call
/// alone. Throws shape_error if the count is negative, and memory_error if the elements take more
/// than a TiB.
template <class T, detail::integer I>
detail::scratch_operand<T> scratch(I count) {
  static_assert(!std::is_const_v<T> && alignof(T) <= 256,
                "Scratch elements cannot be const, nor aligned to more than 256 bytes.");
  const index_t n = detail::saturated(count);
  if (n < 0) detail::fail<shape_error>("scratch: the count is ", n, ", which is negative");
  if (n > (index_t{1} << 40) / index_t{sizeof(T)}) {
    detail::fail<memory_error>("scratch: ", n, " elements for each call are more than a TiB");
  }
  return {{}, {1, {n}, {sizeof(T)}, 0, n, true, alignof(T)}, nullptr};
}

}  // namespace strata::inline STRATA_ABI
