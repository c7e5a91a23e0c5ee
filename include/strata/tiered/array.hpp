// st::tiered_array: a chunked array in a cache, or a slice of one.
#pragma once

#include "backend_api.hpp"

namespace strata::inline STRATA_ABI {

/// A reference to a chunked array. Loops bring its chunks to Space to compute on them. Copies and
/// slices refer to the same elements, and keep the array and its cache alive. Destroying the last
/// reference flushes the array; if that fails, Strata reports it on stderr and in the exit status.
template <class T, int N, class Space = host>
class tiered_array : detail::tiered_base {
  static_assert(std::is_trivially_copyable_v<T>, "The element type must be trivially copyable.");
  static_assert(alignof(T) <= detail::host_alignment,
                "Elements can be aligned to at most 256 bytes.");

 public:
  using element_type = T;
  using value_type = std::remove_const_t<T>;
  using space = Space;
  static constexpr int rank = N;

  /// An empty array that is in no cache. An array that was moved from is the same.
  tiered_array() = default;
  tiered_array(detail::unchecked, detail::selection of) : own_(std::move(of)) {}

  template <detail::element_converts<T> U>
  tiered_array(const tiered_array<U, N, Space>& other) : own_(detail::internals::of(other)) {}

  tiered_array(const tiered_array&) = default;
  tiered_array(tiered_array&& other) noexcept : own_(std::exchange(other.own_, {})) {}
  ~tiered_array() = default;

  /// Rebinds a named array; it copies no elements.
  tiered_array& operator=(tiered_array other) & noexcept {
    std::swap(own_, other.own_);
    return *this;
  }
  template <class Other>
  void operator=(Other&&) && {  // NOLINT(misc-unconventional-assign-operator)
    static_assert(detail::never<Other>,
                  "= on a temporary view would change no element: use st::copy or st::fill.");
  }

  strata::shape<N> shape() const { return as_shape(own_.extent); }
  index_t extent(int axis) const { return own_.extent[detail::checked_axis("extent", axis, N)]; }
  index_t size() const { return along(0).size(); }
  bool empty() const { return size() == 0; }
  /// The array's chunk extent along each of these axes, and 1 along a new axis.
  strata::shape<N> chunks() const { return as_shape(detail::chunk_extents(own_)); }

  /// Commits all changes to the whole array, and returns when they are durable. If it throws
  /// io_error, the changes are kept for another try. A temporary array has nothing to flush.
  void flush() const { detail::flush(own_); }

  /// Returns a copy of one element, and may have to fetch its chunk. Throws index_error.
  template <class = detail::this_build>
  value_type at(const coords<N>& index) const {
    detail::check_inside("at", index, shape());
    return read_element(transformed([&](const detail::layout<N>& from) {
      return detail::sublayout<0>{{}, from.offset(index)};
    }));
  }
  template <detail::integer... I, class = detail::this_build>
    requires(!detail::is_one_of<coords<N>, I...>)
  value_type at(I... index) const {
    static_assert(sizeof...(I) == N, "An element needs one index for each axis.");
    return at(coords<N>(index...));
  }

  // These are as for `view`.

  tiered_array<const T, N, Space> as_const() const { return *this; }

  template <class... Args>
  auto slice(Args... args) const {
    return transformed(
        [&](const detail::layout<N>& from) { return detail::sliced(from, args...); });
  }
  tiered_array transposed() const {
    return transformed(
        [](const detail::layout<N>& from) { return whole(detail::transposed(from)); });
  }
  tiered_array permuted(const coords<N>& axes) const {
    return transformed(
        [&](const detail::layout<N>& from) { return whole(detail::permuted(from, axes)); });
  }
  tiered_array flipped(int axis) const {
    return transformed([&](const detail::layout<N>& from) { return detail::flipped(from, axis); });
  }
  template <int M>
  tiered_array<const T, M, Space> broadcast_to(const strata::shape<M>& to) const {
    static_assert(M >= N, "broadcast_to cannot remove axes.");
    return transformed(
        [&](const detail::layout<N>& from) { return whole(detail::broadcast(from, to)); });
  }

 private:
  friend struct detail::internals;

  static strata::shape<N> as_shape(const detail::index_list& extents) {
    strata::shape<N> result;
    for (int k = 0; k != N; ++k) result[k] = extents[k];
    return result;
  }

  template <int M>
  static detail::sublayout<M> whole(const detail::layout<M>& of) {
    return {of, 0};
  }

  /// A layout of this slice whose offsets are indices along axis `base` of the stored array.
  detail::layout<N> along(int base) const {
    detail::layout<N> result{shape(), {}};
    for (int k = 0; k != N; ++k) result.strides[k] = own_.base[k] == base ? own_.step[k] : 0;
    return result;
  }

  /// Applies one of the layout functions of `view` to this slice, once for each stored axis.
  template <class Change>
  auto transformed(const Change& change) const {
    constexpr int m = decltype(change(along(0)).extents)::size();
    detail::selection result{own_.array, m, {}, {}, {}, own_.origin};
    for (int base = 0; base != detail::max_rank; ++base) {
      const detail::sublayout<m> sliced = change(along(base));
      result.origin[base] += sliced.offset;
      for (int k = 0; k != m; ++k) {
        result.extent[k] = sliced.extents[k];
        if (sliced.strides[k] == 0) continue;
        result.step[k] = sliced.strides[k];
        result.base[k] = base;
      }
    }
    return tiered_array<T, m, Space>(detail::unchecked{}, std::move(result));
  }

  detail::selection own_;
};

}  // namespace strata::inline STRATA_ABI
