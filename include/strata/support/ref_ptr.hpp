// What threads share things with. (<memory>, <mutex> and <thread> would add seconds to each file
// under nvcc.)
#pragma once

#include <pthread.h>

#include "../core/config.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The base of objects that are neither copied nor moved.
struct non_copyable {
  non_copyable() = default;
  non_copyable(const non_copyable&) = delete;
  non_copyable& operator=(const non_copyable&) = delete;
  ~non_copyable() = default;
};

/// A count that any thread may read or change.
class atomic_count {
 public:
  index_t get() const { return __atomic_load_n(&value_, __ATOMIC_ACQUIRE); }
  /// Returns the new count.
  index_t add(index_t change) { return __atomic_add_fetch(&value_, change, __ATOMIC_ACQ_REL); }

 private:
  index_t value_ = 0;
};

/// The base of what `shared` points to.
struct ref_counted : non_copyable {
  virtual ~ref_counted() = default;
  atomic_count shares;
};

STRATA_RARE void release_ref(ref_counted* object) {
  if (object->shares.add(-1) == 0) delete object;
}

/// A share in an object made by `new`.
template <class T>
class ref_ptr {
 public:
  ref_ptr() = default;
  explicit ref_ptr(T* object) : object_(object) {
    if (object_ != nullptr) object_->shares.add(1);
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

/// The one T, which is never destroyed, so that users' global objects can rely on it.
template <class T>
T& immortal() {
  static T* const one = new T;
  return *one;
}

/// A lock, with a condition that its holder can wait for.
class monitor : non_copyable {
 public:
  class hold : non_copyable {
   public:
    explicit hold(monitor& m) : m_(m) { m.lock(); }
    ~hold() { m_.unlock(); }

    void await_news() const { pthread_cond_wait(&m_.news_, &m_.mutex_); }
    void announce() const { pthread_cond_broadcast(&m_.news_); }

   private:
    monitor& m_;
  };

  bool is_held() {
    if (pthread_mutex_trylock(&mutex_) != 0) return true;
    unlock();
    return false;
  }

 private:
  friend class fork_handlers;

  void lock() { pthread_mutex_lock(&mutex_); }
  void unlock() { pthread_mutex_unlock(&mutex_); }
  /// Unlocks it in the child of a fork, and forgets the parent's threads that waited for news.
  void reset() {
    unlock();
    pthread_cond_init(&news_, nullptr);
  }

  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t news_ = PTHREAD_COND_INITIALIZER;
};

}  // namespace strata::inline STRATA_ABI::detail
