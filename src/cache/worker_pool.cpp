// Runs a cache's worker threads, and detects when all its participants are waiting.
#include "worker_pool.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// The pools in which this thread takes part. The list is linked by hand so that it has no
/// destructor, since global arrays are destroyed after a thread's variables.
struct participation {
  const worker_pool* team;
  participation* next;
};
thread_local constinit participation* participations = nullptr;

participation** find_participation(const worker_pool& team) {
  participation** at = &participations;
  while (*at != nullptr && (*at)->team != &team) at = &(*at)->next;
  return at;
}

}  // namespace

worker_pool::member::member(worker_pool& team)
    : workers_(team), nested_(*find_participation(team) != nullptr) {
  if (nested_) return;
  participations = new participation{&team, participations};
  ++team.participants_;
}

worker_pool::member::~member() {
  if (!nested_) {
    participation** const own = find_participation(workers_);
    delete std::exchange(*own, (*own)->next);
    --workers_.participants_;
  }
  workers_.announce();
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

void worker_pool::announce() {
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
  announce();
  return false;
}

void worker_pool::work() {
  held_lock lock = hold();
  for (;;) {
    work_to_do_.wait(lock, [&] { return closing_ || !pending_.empty(); });
    if (pending_.empty()) return;
    const work_item next = std::move(pending_.front());
    pending_.pop_front();
    const member working(*this);
    ++running_;
    next(lock);
    --running_;
  }
}

}  // namespace strata::inline STRATA_ABI::detail
