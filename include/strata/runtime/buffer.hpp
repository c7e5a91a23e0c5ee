// buffer: the owner of some bytes in one kind of memory.
#pragma once

#include "../core/view.hpp"
#include "../plan/body.hpp"
#include "memory.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Space>
inline constexpr memory_kind kind_of = std::is_same_v<Space, host>      ? memory_kind::host
                                       : std::is_same_v<Space, pinned>  ? memory_kind::pinned
                                       : std::is_same_v<Space, managed> ? memory_kind::managed
                                                                        : memory_kind::device;

class buffer {
 public:
  buffer() = default;

  /// Uninitialised bytes. Throws memory_error.
  buffer(const char* call, memory_kind kind, index_t bytes)
      : data_(bytes == 0 ? nullptr : allocate_bytes(call, kind, bytes)),
        bytes_(bytes),
        kind_(kind) {
    count(1);
  }

  buffer(buffer&& other) noexcept { swap(other); }
  buffer& operator=(buffer&& other) noexcept {
    buffer(static_cast<buffer&&>(other)).swap(*this);
    return *this;
  }
  buffer(const buffer&) = delete;
  buffer& operator=(const buffer&) = delete;

  ~buffer() {
    if (data_ != nullptr) free_bytes(kind_, data_, bytes_);
    count(-1);
  }

  char* data() const { return data_; }

  void zero(const char* call) {
    if (data_ != nullptr) zero_bytes(call, kind_, data_, bytes_);
  }

  /// Whether any memory exists that both a kernel and the host can touch.
  static bool any_shared() { return __atomic_load_n(&shared_count_, __ATOMIC_RELAXED) > 0; }

 private:
  void swap(buffer& other) noexcept {
    swap_values(data_, other.data_);
    swap_values(bytes_, other.bytes_);
    swap_values(kind_, other.kind_);
  }

  void count(index_t change) const {
    if (kind_ == memory_kind::pinned || kind_ == memory_kind::managed) {
      __atomic_fetch_add(&shared_count_, change, __ATOMIC_RELAXED);
    }
  }

  static inline index_t shared_count_ = 0;
  char* data_ = nullptr;
  index_t bytes_ = 0;
  memory_kind kind_ = memory_kind::host;
};

template <class T>
T read_from_device(const T* element) {
  cell<T> copy;
  queue_copy("at", reinterpret_cast<char*>(&copy.value), reinterpret_cast<const char*>(element),
             sizeof(T));
  wait_for_gpu("at");
  return copy.value;
}

}  // namespace strata::inline STRATA_ABI::detail
