// A growing array with little code. Every file compiles the runtime again, and each std::vector in
// the runtime would add a tenth of a second.
#pragma once

#include <cstdlib>
#include <cstring>
#include <new>

#include "../core/config.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Doubles the capacity if `count` items fill it. The capacity is always a power of two.
STRATA_RARE void* grow_if_full(void* items, index_t count, index_t size) {
  if (!is_power_of_two(count)) return items;
  void* const grown =
      std::realloc(items, static_cast<std::size_t>(greater<index_t>(2 * count, 1) * size));
  if (grown == nullptr) throw std::bad_alloc();
  return grown;
}

/// Items are moved by their bytes, so none may point into itself.
template <class T>
class small_vector {
 public:
  small_vector() = default;
  STRATA_RARE small_vector(const small_vector& other) : small_vector() {
    for (const T& item : other) add(item);
  }
  small_vector(small_vector&& other) noexcept { swap(other); }
  small_vector& operator=(small_vector other) noexcept {
    swap(other);
    return *this;
  }
  STRATA_RARE ~small_vector() {
    for (T& item : *this) item.~T();
    std::free(static_cast<void*>(items_));
  }

  T* begin() const { return items_; }
  T* end() const { return items_ + size_; }
  index_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  STRATA_RARE T& add(const T& item) {
    items_ = static_cast<T*>(grow_if_full(static_cast<void*>(items_), size_, sizeof(T)));
    T* const added = new (end()) T(item);
    ++size_;
    return *added;
  }

  /// Keeps the order of the others.
  STRATA_RARE void remove(T* item) {
    item->~T();
    --size_;
    std::memmove(static_cast<void*>(item), static_cast<const void*>(item + 1),
                 static_cast<std::size_t>(end() - item) * sizeof(T));
  }

  void swap(small_vector& other) noexcept {
    swap_values(items_, other.items_);
    swap_values(size_, other.size_);
  }

 private:
  T* items_ = nullptr;
  index_t size_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail
