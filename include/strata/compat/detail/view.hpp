// nvector::View: N-dimensional access, through an iterator and a slice for each axis, to elements
// that something else owns.
#pragma once

#include <vector>

#include "cpu_loops.hpp"
#include "iterators.hpp"

namespace nvector {

/// The elements at the offsets from an iterator that the slices give. The elements of a const View
/// can still be written.
template <class T, std::size_t Dim,
          class Iterator = std::conditional_t<
              std::is_const_v<T>, typename std::vector<std::remove_const_t<T>>::const_iterator,
              typename std::vector<std::remove_const_t<T>>::iterator>>
class View {
  static_assert(Dim <= strata::detail::max_rank, "A rank must be from 0 to 8.");

 public:
  static constexpr std::size_t dimensions = Dim;
  using type = T;
  using iterator_type = Iterator;
  using reference_type = decltype(*std::declval<const Iterator&>());
  using iterator = strata::detail::isolated::element_iterator<View>;
  using const_iterator = iterator;

  View() = default;

  template <class First>
    requires std::is_constructible_v<Iterator, First>
  // NOLINTNEXTLINE(performance-unnecessary-value-param): by value, so that arrays decay
  View(First first, const std::array<Slice, Dim>& slices)
      : first_(std::move(first)), slices_(slices) {}

  template <class First, class... S>
    requires std::is_constructible_v<Iterator, First> &&
                 strata::detail::compat::slices_for<Dim, S...>
  View(First first, S... slices) : first_(first), slices_{slices...} {}

  /// C order. Throws strata::shape_error for a negative size or too many elements.
  template <class First, class... I>
    requires std::is_constructible_v<Iterator, First> &&
                 strata::detail::compat::sizes_for<Dim, I...>
  View(First first, I... sizes)
      : first_(first), slices_(strata::detail::compat::dense_slices(sizes...)) {}

  /// An element. The index is not checked.
  template <class... I>
  reference_type operator()(I... index) const {
    return *(first_ + strata::detail::compat::offset_in(slices_, index...));
  }

  /// An element. Throws std::out_of_range if the index is outside the shape.
  template <class... I>
  reference_type at(I... index) const {
    [[maybe_unused]] const Slice* s = slices_.data();
    if (!((static_cast<std::size_t>(index) < s++->size) && ...)) {
      strata::detail::fail<std::out_of_range>(
          "at: index ", strata::coords<sizeof...(I)>(static_cast<long>(index)...),
          " is outside shape ", strata::detail::compat::layout_of(slices_).extents);
    }
    return (*this)(index...);
  }

  /// The element at a raw offset.
  reference_type operator[](std::size_t offset) const {
    return *(first_ + static_cast<long>(offset));
  }

  const std::array<Slice, Dim>& slices() const { return slices_; }
  template <std::size_t Axis>
  const Slice& slice() const {
    return std::get<Axis>(slices_);
  }
  const Slice& slice(std::size_t axis) const {
    return slices_[strata::detail::compat::existing_axis("slice", axis, Dim)];
  }
  template <std::size_t Axis>
  std::size_t size() const {
    return slice<Axis>().size;
  }
  std::size_t size(std::size_t axis) const {
    return slices_[strata::detail::compat::existing_axis("size", axis, Dim)].size;
  }
  std::size_t total_size() const {
    std::size_t count = 1;
    for (const Slice& s : slices_) count *= s.size;
    return count;
  }
  const Iterator& data() const { return first_; }
  /// The View itself. A Vector has this member too, so loops can treat both alike.
  const View& as_view() const { return *this; }

  /// Exchanges two axes. Throws std::out_of_range if either does not exist.
  void swap_dims(std::size_t i, std::size_t j) {
    using strata::detail::compat::existing_axis;
    std::swap(slices_[existing_axis("swap_dims", i, Dim)],
              slices_[existing_axis("swap_dims", j, Dim)]);
  }

  /// Sets every element.
  void reset(const T& value) const {
    strata::detail::loop_as(
        "reset", strata::serial, [own = value](const auto& to) { *to = own; },
        strata::detail::compat::pointer_operand_for(*this));
  }

  iterator begin() const { return {*this, 0}; }
  iterator end() const { return {*this, static_cast<long>(total_size())}; }

  /// A view of sub-views, which have the axes that are marked true.
  template <bool... Inside>
  auto split() const {
    static_assert(sizeof...(Inside) == Dim, "A split needs one bool for each axis.");
    constexpr std::size_t kept = (0 + ... + (Inside ? 1 : 0));
    std::array<Slice, kept> inner;
    std::array<Slice, Dim - kept> outer;
    Slice* ends[] = {outer.data(), inner.data()};
    [[maybe_unused]] const Slice* s = slices_.data();
    ((*ends[Inside ? 1 : 0]++ = *s++), ...);
    using sub = View<T, kept, Iterator>;
    using outer_iterator = strata::detail::isolated::subview_iterator<sub>;
    return View<sub, Dim - kept, outer_iterator>(outer_iterator{sub(first_, inner)}, outer);
  }
  template <class Splitter>
  auto split() const {
    return split_as(Splitter());
  }

  template <class Function>
  bool foreach_element(Function&& f) const {
    return strata::detail::compat::loop_in_order("foreach_element", f, *this);
  }
  template <class Function>
  void foreach_parallel(Function&& f) const {
    strata::detail::compat::loop_in_parallel<false>("foreach_parallel", f, *this);
  }

  /// The same elements as a view of Strata's. If Iterator is a pointer, Space is not checked.
  template <class Space = strata::host>
  auto view() const {
    static_assert(std::contiguous_iterator<Iterator>,
                  "A Strata view needs elements that lie in one block of memory.");
    static_assert(std::is_pointer_v<Iterator> || std::is_same_v<Space, strata::host>,
                  "The elements of a std::vector are in host memory.");
    const auto strided = strata::detail::compat::layout_of(slices_);
    return strata::view<std::remove_reference_t<reference_type>, Dim, Space>(
        std::to_address(first_) + strided.offset, strided.extents, strided.strides);
  }

  template <class U, int N, class Space>
    requires(N == Dim && std::contiguous_iterator<Iterator> &&
             strata::detail::element_converts<std::remove_reference_t<reference_type>, U> &&
             (std::is_pointer_v<Iterator> || std::is_same_v<Space, strata::host>))
  operator strata::view<U, N, Space>() const {
    return view<Space>();
  }

 private:
  template <bool... Inside>
  auto split_as(Split<Inside...>) const {
    return split<Inside...>();
  }

  Iterator first_{};
  std::array<Slice, Dim> slices_{};
};

}  // namespace nvector
