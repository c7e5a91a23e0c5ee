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
