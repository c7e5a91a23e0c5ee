// `st::view`: a pointer, a shape and strides, which give N-dimensional access to memory without
// owning it.
#pragma once

#include <string_view>  // declares enable_borrowed_range
#include <type_traits>

#include "iterator.hpp"
#include "slice.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

template <class From, class To>
concept element_converts = std::is_same_v<From, To> || std::is_same_v<const From, To>;

/// Waits for the GPU and reads one element of its memory. The runtime layer defines it.
template <class T>
T read_from_device(const T* element);

/// Selects a constructor that trusts its arguments, for Strata's own use.
struct unchecked {
  explicit unchecked() = default;  // so that only code which names it can make one
};
struct fortran_order_t {
  explicit fortran_order_t() = default;  // so that `{}` still means strides
};

}  // namespace detail

/// Tells a view's constructor that the elements are in Fortran's order: the first axis is the
/// fastest.
STRATA_CONSTANT detail::fortran_order_t fortran_order{};

/// N-dimensional access to memory that something else owns. A view is cheap to copy, and functions
/// can use it on the CPU and the GPU. Its members accept a negative axis, which counts from the
/// last.
template <class T, int N, class Space = host>
class view {
  static_assert(std::is_trivially_copyable_v<T>, "The element type must be trivially copyable.");
  static_assert(detail::memory_space<Space>,
                "The space must be st::host, st::pinned, st::managed or st::device.");

 public:
  using element_type = T;
  using value_type = std::remove_const_t<T>;
  using space = Space;
  using iterator = detail::iterator<T, N, Space>;
  static constexpr int rank = N;

  view() = default;

  /// Elements in C order. Throws shape_error for a negative extent or too many elements.
  STRATA_HD view(T* data, const strata::shape<N>& extents)
      : data_(data), layout_(detail::c_order("view", extents)) {}

  /// Elements in Fortran's order.
  STRATA_HD view(T* data, const strata::shape<N>& extents, detail::fortran_order_t)
      : view(data, extents) {
    layout_ = detail::transposed(detail::c_order("view", detail::transposed(layout_).extents));
  }

  /// Strides count elements, and may be negative or zero.
  STRATA_HD view(T* data, const strata::shape<N>& extents, const coords<N>& strides)
      : data_(data), layout_{extents, strides} {
    detail::checked_count("view", extents);
  }

  STRATA_HD view(detail::unchecked, T* data, const detail::layout<N>& layout)
      : data_(data), layout_(layout) {}

  template <detail::element_converts<T> U, detail::space_converts<Space> S>
  STRATA_HD view(const view<U, N, S>& other) : data_(other.data_), layout_(other.layout_) {}

  view(const view&) = default;
  ~view() = default;

  /// Rebinds a named view; it copies no elements.
  view& operator=(const view&) & = default;

  template <class Other>
  STRATA_HD void operator=(Other&&) && {  // NOLINT(misc-unconventional-assign-operator)
    static_assert(detail::never<Other>,
                  "= on a temporary view would change no element: use st::copy or st::fill.");
  }

  STRATA_HD strata::shape<N> shape() const { return layout_.extents; }
  STRATA_HD coords<N> strides() const { return layout_.strides; }
  /// Throws index_error if there is no such axis.
  STRATA_HD index_t extent(int axis) const {
    return layout_.extents[detail::checked_axis("extent", axis, N)];
  }
  STRATA_HD index_t size() const { return layout_.size(); }
  STRATA_HD bool empty() const { return size() == 0; }
  /// The address of the element at index zero.
  STRATA_HD T* data() const { return data_; }
  /// Whether the elements lie in C order with no gaps.
  STRATA_HD bool is_contiguous() const { return layout_.is_contiguous(); }

  /// An element, unchecked unless STRATA_CHECKS is defined.
  STRATA_HD T& operator()(const coords<N>& index) const {
    if constexpr (detail::checks_enabled) {
      detail::check_side<Space>();
      detail::check_inside("view", index, layout_.extents);
    }
    return data_[layout_.offset(index)];
  }
  template <detail::integer... I>
    requires(!detail::is_one_of<coords<N>, I...>)
  STRATA_HD T& operator()(I... index) const {
    return (*this)(position(index...));
  }

  /// An element. Throws index_error if the index is outside the shape. For device memory it waits
  /// for the GPU and returns a copy.
  decltype(auto) at(const coords<N>& index) const {
    detail::check_inside("at", index, layout_.extents);
    if constexpr (std::is_same_v<Space, device>) {
      return detail::read_from_device<value_type>(data_ + layout_.offset(index));
    } else {
      return data_[layout_.offset(index)];
    }
  }
  template <detail::integer... I>
    requires(!detail::is_one_of<coords<N>, I...>)
  decltype(auto) at(I... index) const {
    return at(position(index...));
  }

  STRATA_HD view<const T, N, Space> as_const() const { return *this; }

  /// NumPy's basic indexing. Throws index_error for an index out of range or a step of 0.
  template <class... Args>
  STRATA_HD view<T, detail::sliced_rank<N, Args...>, Space> slice(Args... args) const {
    return with_layout(detail::sliced(layout_, args...));
  }
  /// The axes in reverse order.
  STRATA_HD view transposed() const { return with_layout(detail::transposed(layout_)); }
  /// Axis k of the result is axis `axes[k]` of this view. Throws index_error unless each axis is
  /// listed once.
  STRATA_HD view permuted(const coords<N>& axes) const {
    return with_layout(detail::permuted(layout_, axes));
  }
  /// The elements in reverse order along an axis. Throws index_error if there is no such axis.
  STRATA_HD view flipped(int axis) const { return with_layout(detail::flipped(layout_, axis)); }

  /// The elements whose first two indices are equal, along a new last axis.
  STRATA_HD auto diagonal() const {
    static_assert(N >= 2, "diagonal needs at least two axes.");
    if constexpr (N >= 2) return with_layout(detail::diagonal(layout_));
  }
  /// The same elements, in C order, with another shape. One extent may be -1, and is then inferred.
  /// Throws shape_error if the sizes differ, or if the new shape would need a copy.
  template <int M>
  STRATA_HD view<T, M, Space> reshaped(const strata::shape<M>& extents) const {
    return with_layout(detail::reshaped(layout_, extents));
  }
  /// Repeats elements by NumPy's rules, or throws shape_error.
  template <int M>
  STRATA_HD view<const T, M, Space> broadcast_to(const strata::shape<M>& extents) const {
    static_assert(M >= N, "broadcast_to cannot remove axes.");
    return with_layout(detail::broadcast(layout_, extents));
  }

  STRATA_HD iterator begin() const { return {data_, layout_, 0}; }
  STRATA_HD iterator end() const { return {data_, layout_, size()}; }

 private:
  template <class, int, class>
  friend class view;

  template <class... I>
  STRATA_HD static coords<N> position(I... index) {
    static_assert(sizeof...(I) == N, "An element needs one index for each axis.");
    if constexpr (sizeof...(I) == N) {
      return coords<N>(index...);
    } else {
      return {};
    }
  }

  template <int M>
  STRATA_HD view<T, M, Space> with_layout(const detail::layout<M>& layout,
                                          index_t offset = 0) const {
    view<T, M, Space> result;
    result.data_ = layout.size() == 0 ? data_ : data_ + offset;
    result.layout_ = layout;
    return result;
  }
  template <int M>
  STRATA_HD view<T, M, Space> with_layout(const detail::sublayout<M>& moved) const {
    return with_layout<M>(moved, moved.offset);
  }

  T* data_ = nullptr;
  detail::layout<N> layout_;
};

}  // namespace strata::inline STRATA_ABI

/// A view's iterators outlive it.
template <class T, int N, class Space>
inline constexpr bool std::ranges::enable_borrowed_range<strata::view<T, N, Space>> = true;
