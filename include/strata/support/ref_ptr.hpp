// A reference-counted pointer. It replaces std::shared_ptr, since <memory> is slow to compile under
// nvcc.
#pragma once

#include "mutex.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The base of the objects that `ref_ptr` points to.
struct ref_counted : non_copyable {
  virtual ~ref_counted() = default;
  atomic_count ref_count;
};

STRATA_RARE void release_ref(ref_counted* object) {
  if (object->ref_count.add(-1) == 0) delete object;
}

/// A reference to an object made by `new`. The last reference deletes the object.
template <class T>
class ref_ptr {
 public:
  ref_ptr() = default;
  explicit ref_ptr(T* object) : object_(object) {
    if (object_ != nullptr) object_->ref_count.add(1);
  }
  ref_ptr(const ref_ptr& other) : ref_ptr(other.get()) {}
  ref_ptr(ref_ptr&& other) noexcept { swap_values(object_, other.object_); }
  ref_ptr& operator=(ref_ptr other) noexcept {
    swap_values(object_, other.object_);
    return *this;
  }
  ~ref_ptr() {
    if (object_ != nullptr) release_ref(object_);
  }

  T* get() const { return static_cast<T*>(object_); }
  T* operator->() const { return get(); }
  T& operator*() const { return *get(); }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  ref_counted* object_ = nullptr;
};

}  // namespace strata::inline STRATA_ABI::detail
