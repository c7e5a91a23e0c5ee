// crew: a cache's one lock, its worker threads, and waiting that cannot last for ever.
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
class on_exit : non_copyable {
 public:
  explicit on_exit(Function f) : f_(std::move(f)) {}
  ~on_exit() { f_(); }

 private:
  Function f_;
};

/// Calls `work` with the lock released, and takes it again however that ends.
template <class Work>
auto unlocked(held_lock& lock, const Work& work) {
  lock.unlock();
  const on_exit relock([&] { lock.lock(); });
  return work();
}

/// All members but `hold` and the destructor need the lock.
class worker_pool : non_copyable {
 public:
  /// Runs with the lock, and must not throw.
  using job = std::function<void(held_lock&)>;

  /// Counts the calling thread among those that may free memory or finish a move.
  class member : non_copyable {
   public:
    explicit member(worker_pool& team);
    ~member();
    /// Whether the thread is inside another call, which therefore cannot end first.
    bool is_nested() const { return nested_; }

   private:
    worker_pool& team_;
    bool nested_;
  };

  const int size = workers_for_a_cache();

  ~worker_pool();

  held_lock hold() { return held_lock(lock_); }
  void post(job work);

  /// Tells those who wait that something has changed.
  void announce();

  /// For a member: waits for news.
  void wait(held_lock& lock) { wait(lock, false); }
  /// Likewise for a member that needs memory. False if all members wait, so that none will come.
  bool wait_for_memory(held_lock& lock) { return wait(lock, true); }
  /// For a thread that is not a member.
  void wait_aside(held_lock& lock) { news_.wait(lock); }

 private:
  bool wait(held_lock& lock, bool starves);
  void work();

  std::mutex lock_;
  std::condition_variable news_, work_to_do_;
  std::deque<job> jobs_;
  std::vector<std::thread> threads_;
  index_t edition_ = 0;
  int members_ = 0, running_ = 0;
  int waiting_ = 0, starving_ = 0;  // since the last news
  bool stuck_ = false, closing_ = false;
};

}  // namespace strata::inline STRATA_ABI::detail
