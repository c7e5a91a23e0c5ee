// Runs a cache's worker threads, and detects when all its participants are waiting.
#include "worker_pool.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// The pools in which this thread takes part. The list is linked by hand so that it has no
/// destructor, since global arrays are destroyed after a thread's variables.
struct participation {
  const worker_pool* workers;
  participation* next;
};
thread_local constinit participation* participations = nullptr;

participation** find_participation(const worker_pool& workers) {
  participation** at = &participations;
  while (*at != nullptr && (*at)->workers != &workers) at = &(*at)->next;
  return at;
}

}  // namespace

worker_pool::participant::participant(worker_pool& workers)
    : workers_(workers), nested_(*find_participation(workers) != nullptr) {
  if (nested_) return;
  participations = new participation{&workers, participations};
  ++workers.participants_;
}

worker_pool::participant::~participant() {
  if (!nested_) {
    participation** const own = find_participation(workers_);
    delete std::exchange(*own, (*own)->next);
    --workers_.participants_;
  }
  workers_.notify_waiters();
}

worker_pool::~worker_pool() {
  if (const held_lock lock = hold(); !std::exchange(closing_, true)) work_to_do_.notify_all();
  for (std::thread& t : threads_) t.join();
}

void worker_pool::post(work_item work) {
  if (std::ssize(threads_) < size && std::ssize(threads_) <= running_ + std::ssize(pending_))
    threads_.emplace_back([this] { this->work(); });
  // The caller receives the work's errors, so they name its labels.
  if (innermost_label != nullptr) {
    work = [labels = label_path::current(), inner = std::move(work)](held_lock& lock) {
      const inherited_labels as_posted(labels);
      inner(lock);
    };
  }
  pending_.push_back(std::move(work));
  work_to_do_.notify_one();
}

void worker_pool::notify_waiters() {
  ++generation_;
  waiting_ = waiting_for_memory_ = 0;
  is_deadlocked_ = false;
  changed_.notify_all();
}

bool worker_pool::wait(held_lock& lock, bool needs_memory) {
  waiting_for_memory_ += needs_memory ? 1 : 0;
  if (++waiting_ >= participants_ && waiting_for_memory_ > 0 &&
      (pending_.empty() || running_ == size)) {
    is_deadlocked_ = true;
    changed_.notify_all();
  }
  const index_t seen = generation_;
  changed_.wait(lock, [&] { return generation_ != seen || (needs_memory && is_deadlocked_); });
  if (generation_ != seen) return true;
  notify_waiters();
  return false;
}

void worker_pool::work() {
  held_lock lock = hold();
  for (;;) {
    work_to_do_.wait(lock, [&] { return closing_ || !pending_.empty(); });
    if (pending_.empty()) return;
    const work_item next = std::move(pending_.front());
    pending_.pop_front();
    const participant working(*this);
    ++running_;
    next(lock);
    --running_;
  }
}

}  // namespace strata::inline STRATA_ABI::detail
