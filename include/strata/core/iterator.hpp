// The iterator of views and arrays. It gives random access to the elements in C order, whatever
// their strides.
#pragma once

#include <string>  // has the iterator tags, and unlike <iterator> costs no further compile time
#include <type_traits>

#include "layout.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace isolated {

template <class T, int N, class Space>
class iterator {
 public:
  using iterator_category = std::random_access_iterator_tag;
  using value_type = std::remove_const_t<T>;
  using difference_type = index_t;
  using pointer = T*;
  using reference = T&;

  iterator() = default;
  STRATA_HD iterator(T* data, const layout<N>& of, index_t position)
      : data_(data), layout_(of), position_(position), contiguous_(of.is_contiguous()) {}

  template <class U>
    requires std::is_same_v<U, const T>
  STRATA_HD operator iterator<U, N, Space>() const {
    return {data_, layout_, position_};
  }

  STRATA_HD T& operator[](index_t distance) const {
    if constexpr (checks_enabled) check_side<Space>();
    index_t rest = position_ + distance;
    if (contiguous_) return data_[rest];
    index_t offset = 0;
    for (int k = N - 1; k > 0; --k) {
      offset += rest % layout_.extents[k] * layout_.strides[k];
      rest /= layout_.extents[k];
    }
    return data_[offset + rest * layout_.strides[0]];
  }
  STRATA_HD T& operator*() const { return (*this)[0]; }
  STRATA_HD T* operator->() const { return &(*this)[0]; }

  STRATA_HD iterator& operator+=(index_t distance) {
    position_ += distance;
    return *this;
  }
  STRATA_HD iterator& operator-=(index_t distance) { return *this += -distance; }
  STRATA_HD iterator& operator++() { return *this += 1; }
  STRATA_HD iterator& operator--() { return *this -= 1; }
  STRATA_HD iterator operator++(int) { return ++*this - 1; }
  STRATA_HD iterator operator--(int) { return --*this + 1; }

  STRATA_HD friend iterator operator+(iterator i, index_t distance) { return i += distance; }
  STRATA_HD friend iterator operator+(index_t distance, iterator i) { return i += distance; }
  STRATA_HD friend iterator operator-(iterator i, index_t distance) { return i -= distance; }
  STRATA_HD friend index_t operator-(const iterator& a, const iterator& b) {
    return a.position_ - b.position_;
  }

  // Spelled out, because <=> returns a standard type that device code cannot compare.
  STRATA_HD friend bool operator==(const iterator& a, const iterator& b) { return a - b == 0; }
  STRATA_HD friend bool operator<(const iterator& a, const iterator& b) { return a - b < 0; }
  STRATA_HD friend bool operator>(const iterator& a, const iterator& b) { return a - b > 0; }
  STRATA_HD friend bool operator<=(const iterator& a, const iterator& b) { return a - b <= 0; }
  STRATA_HD friend bool operator>=(const iterator& a, const iterator& b) { return a - b >= 0; }

 private:
  T* data_ = nullptr;
  layout<N> layout_;
  index_t position_ = 0;
  bool contiguous_ = true;
};

}  // namespace isolated

using isolated::iterator;

}  // namespace strata::inline STRATA_ABI::detail
