#include "worker_pool.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// A list that needs no destructor, since global arrays are dropped after a thread's variables.
struct membership {
  const worker_pool* team;
  membership* next;
};
thread_local constinit membership* memberships = nullptr;

membership** find_membership(const worker_pool& team) {
  membership** at = &memberships;
  while (*at != nullptr && (*at)->team != &team) at = &(*at)->next;
  return at;
}

}  // namespace

worker_pool::member::member(worker_pool& team)
    : team_(team), nested_(*find_membership(team) != nullptr) {
  if (nested_) return;
  memberships = new membership{&team, memberships};
  ++team.members_;
}

worker_pool::member::~member() {
  if (!nested_) {
    membership** const own = find_membership(team_);
    delete std::exchange(*own, (*own)->next);
    --team_.members_;
  }
  team_.announce();
}

worker_pool::~worker_pool() {
  if (const held_lock lock = hold(); !std::exchange(closing_, true)) work_to_do_.notify_all();
  for (std::thread& t : threads_) t.join();
}

void worker_pool::post(job work) {
  if (std::ssize(threads_) < size && std::ssize(threads_) <= running_ + std::ssize(jobs_))
    threads_.emplace_back([this] { this->work(); });
  jobs_.push_back(std::move(work));
  work_to_do_.notify_one();
}

void worker_pool::announce() {
  ++edition_;
  waiting_ = starving_ = 0;
  stuck_ = false;
  news_.notify_all();
}

bool worker_pool::wait(held_lock& lock, bool starves) {
  starving_ += starves ? 1 : 0;
  if (++waiting_ >= members_ && starving_ > 0 && (jobs_.empty() || running_ == size)) {
    stuck_ = true;
    news_.notify_all();
  }
  const index_t read = edition_;
  news_.wait(lock, [&] { return edition_ != read || (starves && stuck_); });
  if (edition_ != read) return true;
  announce();
  return false;
}

void worker_pool::work() {
  held_lock lock = hold();
  for (;;) {
    work_to_do_.wait(lock, [&] { return closing_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    const job next = std::move(jobs_.front());
    jobs_.pop_front();
    const member working(*this);
    ++running_;
    next(lock);
    --running_;
  }
}

}  // namespace strata::inline STRATA_ABI::detail
