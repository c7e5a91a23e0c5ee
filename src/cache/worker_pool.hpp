// A cache's one lock and its worker threads. The pool counts the threads that wait, so that it can
// end a wait for memory that no thread would ever free.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <strata/tiered/backend_api.hpp>
#include <thread>

#include "memory/free_memory.hpp"

namespace strata::inline STRATA_ABI::detail {

using held_lock = std::unique_lock<std::mutex>;

template <class Function>
class scope_exit : non_copyable {
 public:
  explicit scope_exit(Function f) : f_(std::move(f)) {}
  ~scope_exit() { f_(); }

 private:
  Function f_;
};

/// Calls `work` with the lock released, and takes the lock again even if `work` throws.
template <class Work>
auto unlocked(held_lock& lock, const Work& work) {
  lock.unlock();
  const scope_exit relock([&] { lock.lock(); });
  return work();
}

/// All member functions but `hold` and the destructor need the lock.
class worker_pool : non_copyable {
 public:
  /// Runs with the lock, and must not throw.
  using work_item = std::function<void(held_lock&)>;

  /// Counts the calling thread as a participant: one that may yet free memory or finish a move.
  class participant : non_copyable {
   public:
    explicit participant(worker_pool& workers);
    ~participant();
    /// Whether the thread is inside another call on this cache, which it must not wait for.
    bool is_nested() const { return nested_; }

   private:
    worker_pool& workers_;
    bool nested_;
  };

  const int size = workers_for_a_cache();

  ~worker_pool();

  held_lock hold() { return held_lock(lock_); }
  void post(work_item work);

  /// Wakes all waiting threads, after a change to the cache.
  void notify_waiters();

  /// Makes a participant wait for the next change.
  void wait(held_lock& lock) { wait(lock, false); }
  /// The same for one that needs memory. Returns false if all participants are waiting.
  bool wait_for_memory(held_lock& lock) { return wait(lock, true); }
  /// Makes a thread that is no participant wait for the next change.
  void wait_as_outsider(held_lock& lock) { changed_.wait(lock); }

 private:
  bool wait(held_lock& lock, bool needs_memory);
  void work();

  std::mutex lock_;
  std::condition_variable changed_, work_to_do_;
  std::deque<work_item> pending_;
  std::vector<std::thread> threads_;
  index_t generation_ = 0;  // counts the changes
  int participants_ = 0, running_ = 0;
  int waiting_ = 0, waiting_for_memory_ = 0;  // since the last change
  bool is_deadlocked_ = false, closing_ = false;
};

}  // namespace strata::inline STRATA_ABI::detail
