// The iterators behind nvector's views: over elements in C order, and over sub-views.
#pragma once

#include <compare>
#include <iterator>

#include "slices.hpp"

// In `isolated`, argument-dependent lookup on these types does not find the functions of `detail`.
namespace strata::inline STRATA_ABI::detail::isolated {

template <class View>
class element_iterator {
  static constexpr std::size_t rank = View::dimensions;

 public:
  using iterator_category = std::random_access_iterator_tag;
  using value_type = std::remove_const_t<typename View::type>;
  using difference_type = long;
  using reference = typename View::reference_type;
  using pointer = std::remove_reference_t<reference>*;

  element_iterator() = default;
  element_iterator(const View& of, long index) : of_(of) { *this += index; }

  /// The index on each axis.
  const std::array<std::size_t, rank>& pos() const { return position_; }
  /// The index in C order.
  std::size_t get_index() const { return index_; }
  bool ended() const { return get_index() >= of_.total_size(); }

  reference operator*() const { return std::apply(of_, position_); }
  pointer operator->() const { return &**this; }
  reference operator[](long distance) const { return *(*this + distance); }

  element_iterator& operator++() {
    ++index_;
    for (std::size_t k = rank; k-- > 0 && ++position_[k] == of_.slices()[k].size && k > 0;)
      position_[k] = 0;
    return *this;
  }
  element_iterator& operator+=(long distance) {
    std::size_t rest = index_ += distance;
    for (std::size_t k = rank; k-- > 0;) {
      const std::size_t size = of_.slices()[k].size;
      position_[k] = k == 0 || size == 0 ? rest : rest % size;
      rest /= size == 0 ? 1 : size;
    }
    return *this;
  }
  element_iterator& operator--() { return *this += -1; }
  element_iterator& operator-=(long distance) { return *this += -distance; }
  element_iterator operator++(int) {
    const element_iterator old = *this;
    ++*this;
    return old;
  }
  element_iterator operator--(int) { return --*this + 1; }

  friend element_iterator operator+(element_iterator i, long distance) { return i += distance; }
  friend element_iterator operator+(long distance, element_iterator i) { return i += distance; }
  friend element_iterator operator-(element_iterator i, long distance) { return i -= distance; }
  long operator-(const element_iterator& other) const { return index_ - other.index_; }
  bool operator==(const element_iterator& other) const { return index_ == other.index_; }
  auto operator<=>(const element_iterator& other) const { return index_ <=> other.index_; }

 private:
  View of_;
  std::array<std::size_t, rank> position_{};
  long index_ = 0;
};

/// The iterator under a split view. Adding an offset moves the whole sub-view through its storage.
template <class Inner>
struct subview_iterator {
  subview_iterator operator+(long distance) const { return {first, offset + distance}; }
  /// An empty sub-view has no storage to move through.
  Inner operator*() const {
    return first.total_size() == 0 ? first : Inner(first.data() + offset, first.slices());
  }

  Inner first;
  long offset = 0;
};

}  // namespace strata::inline STRATA_ABI::detail::isolated
