// Owns the memory of one array, and reads single elements of device memory for `at`.
#pragma once

#include "../../core/view.hpp"
#include "allocator.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Space>
inline constexpr memory_kind kind_of = std::is_same_v<Space, host>      ? memory_kind::host
                                       : std::is_same_v<Space, pinned>  ? memory_kind::pinned
                                       : std::is_same_v<Space, managed> ? memory_kind::managed
                                                                        : memory_kind::device;

class array_storage {
 public:
  array_storage() = default;

  /// Throws memory_error.
  STRATA_RARE array_storage(memory_kind kind, index_t bytes, bool zeroed) {
    if (kind != memory_kind::host || !this_thread.in_callback)
      refuse_if_restricted("array", "create an array");
    if (bytes > 0) allocation_ = pool_allocate("array", kind, bytes, zeroed);
    allocation_.kind = kind;
    count(1);
  }

  array_storage(array_storage&& other) noexcept { swap_values(allocation_, other.allocation_); }
  array_storage& operator=(array_storage other) noexcept {
    swap_values(allocation_, other.allocation_);
    return *this;
  }
  array_storage(const array_storage&) = delete;

  ~array_storage() {
    if (allocation_.data != nullptr) pool_release(allocation_);
    count(-1);
  }

  char* data() const { return allocation_.data; }
  index_t bytes() const { return allocation_.bytes; }

  /// Whether any pinned or managed array exists. Both kernels and the host can touch those.
  static bool any_pinned_or_managed() { return shared_count_.get() > 0; }

 private:
  void count(index_t change) const {
    if (allocation_.kind == memory_kind::pinned || allocation_.kind == memory_kind::managed)
      shared_count_.add(change);
  }

  static inline atomic_count shared_count_;
  raw_allocation allocation_;
};

template <class T>
T read_from_device(const T* element) {
  cell<T> copy;
  wait_for_gpu("at");
#ifdef STRATA_CUDA
  if (gpu_in_use()) {
    queue_copy("at", reinterpret_cast<char*>(&copy.value), reinterpret_cast<const char*>(element),
               sizeof(T));
    wait_until_idle("at", this_thread.current);
    return copy.value;
  }
#endif
  memcpy_fixed<sizeof(T)>(&copy.value, element);
  return copy.value;
}

}  // namespace strata::inline STRATA_ABI::detail
