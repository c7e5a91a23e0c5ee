// A mutex and an atomic counter. They replace <mutex> and <atomic>, since the standard headers for
// threads would add seconds to each file under nvcc.
#pragma once

#include <pthread.h>

#include "lifetime.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A count that any thread may read or change.
class atomic_count {
 public:
  index_t get() const { return __atomic_load_n(&value_, __ATOMIC_ACQUIRE); }
  /// Returns the new count.
  index_t add(index_t change) { return __atomic_add_fetch(&value_, change, __ATOMIC_ACQ_REL); }

 private:
  index_t value_ = 0;
};

/// A mutex with one condition variable.
class posix_mutex : non_copyable {
 public:
  /// Locks the mutex for as long as it lives.
  class guard : non_copyable {
   public:
    explicit guard(posix_mutex& m) : locked_(m) { m.lock(); }
    ~guard() { locked_.unlock(); }

    void wait() const { pthread_cond_wait(&locked_.changed_, &locked_.mutex_); }
    void notify_all() const { pthread_cond_broadcast(&locked_.changed_); }

   private:
    posix_mutex& locked_;
  };

  bool is_held() {
    if (pthread_mutex_trylock(&mutex_) != 0) return true;
    unlock();
    return false;
  }

  void lock() { pthread_mutex_lock(&mutex_); }
  void unlock() { pthread_mutex_unlock(&mutex_); }
  /// Unlocks the mutex in the child of a fork, and forgets the parent's waiting threads.
  void reset() {
    unlock();
    pthread_cond_init(&changed_, nullptr);
  }

 private:
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t changed_ = PTHREAD_COND_INITIALIZER;
};

}  // namespace strata::inline STRATA_ABI::detail
