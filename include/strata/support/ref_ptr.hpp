// What threads share things with. (<memory>, <mutex> and <thread> would add seconds to each file
// under nvcc.)
#pragma once

#include <pthread.h>

#include "../core/config.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The base of objects that are neither copied nor moved.
struct immobile {
  immobile() = default;
  immobile(const immobile&) = delete;
  immobile& operator=(const immobile&) = delete;
  ~immobile() = default;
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
struct counted : immobile {
  virtual ~counted() = default;
  atomic_count shares;
};

STRATA_RARE void drop_share(counted* object) {
  if (object->shares.add(-1) == 0) delete object;
}

/// A share in an object made by `new`.
template <class T>
class shared {
 public:
  shared() = default;
  explicit shared(T* object) : object_(object) {
    if (object_ != nullptr) object_->shares.add(1);
  }
  shared(const shared& other) : shared(other.get()) {}
  shared(shared&& other) noexcept { swap_values(object_, other.object_); }
  shared& operator=(shared other) noexcept {
    swap_values(object_, other.object_);
    return *this;
  }
  ~shared() {
    if (object_ != nullptr) drop_share(object_);
  }

  T* get() const { return static_cast<T*>(object_); }
  T* operator->() const { return get(); }
  T& operator*() const { return *get(); }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  counted* object_ = nullptr;
};

/// The one T, which is never destroyed, so that users' global objects can rely on it.
template <class T>
T& immortal() {
  static T* const one = new T;
  return *one;
}

/// A lock, with a condition that its holder can wait for.
class monitor : immobile {
 public:
  class hold : immobile {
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
