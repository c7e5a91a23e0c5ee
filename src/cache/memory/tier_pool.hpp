// Counts one tier's memory against its budget, and keeps freed allocations for reuse. Everything
// here needs the cache's lock.
#pragma once

#include <map>
#include <set>

#include "../worker_pool.hpp"

namespace strata::inline STRATA_ABI::detail {

struct chunk;
class tier_pool;

struct allocation {
  char* data = nullptr;
  index_t bytes = 0;
  event_list users;         // queued GPU work that may use it
  bool is_foreign = false;  // not allocated by the cache, and so never reused
  handle owner;             // of foreign memory
};

/// An allocation that is in use, or none. The destructor returns it to its pool, where it is idle.
class pooled_memory : public allocation {
 public:
  pooled_memory() = default;
  pooled_memory(tier_pool& from, allocation a) : allocation(std::move(a)), pool_(&from) {}
  pooled_memory(pooled_memory&& other) noexcept { swap(other); }
  pooled_memory& operator=(pooled_memory other) noexcept {
    swap(other);
    return *this;
  }
  pooled_memory(const pooled_memory&) = delete;
  inline ~pooled_memory();

  explicit operator bool() const { return pool_ != nullptr; }
  inline tier where() const;

 private:
  void swap(pooled_memory& other) noexcept {
    std::swap<allocation>(*this, other);
    std::swap(pool_, other.pool_);
  }

  tier_pool* pool_ = nullptr;
};

/// The chunk with the lowest value is evicted first.
using eviction_priority = std::pair<index_t, index_t>;

class tier_pool : non_copyable {
 public:
  tier_pool(worker_pool& workers, tier which, index_t limit)
      : where(which), budget(limit), workers_(workers) {}

  const char* name() const {
    return std::array{"device", "pinned", "host"}[static_cast<int>(where)];
  }
  memory_kind kind() const {
    return std::array{memory_kind::device, memory_kind::pinned,
                      memory_kind::host}[static_cast<int>(where)];
  }

  /// For a thread that does not hold the lock.
  index_t read_budget() const {
    const held_lock lock = workers_.hold();
    return budget;
  }

  /// Raises the budget to `needed`, or as near as the ceiling allows. Returns whether it rose.
  bool raise_budget(index_t needed) {
    if (lesser(needed, ceiling) <= budget) return false;
    budget = lesser(needed, ceiling);
    return true;
  }

  void give_back(allocation a) {
    used -= a.bytes;
    idle += a.bytes;
    free_list& p = free_lists_[a.is_foreign ? 0 : a.bytes];
    p.last_request = requests;
    p.items.push_back(std::move(a));
    workers_.notify_waiters();
  }

  // Memory that is taken counts as used again.

  /// Takes an idle allocation of that size, or a foreign one if the size is 0.
  std::optional<allocation> take_idle(index_t bytes) {
    const auto found = free_lists_.find(bytes);
    if (found == free_lists_.end()) return std::nullopt;
    std::deque<allocation>& items = found->second.items;
    // The newest host memory may be in the CPU's caches. The oldest device memory is the likeliest
    // to have no queued work.
    allocation a = std::move(where == tier::device ? items.front() : items.back());
    where == tier::device ? items.pop_front() : items.pop_back();
    found->second.last_request = requests;
    if (items.empty()) free_lists_.erase(found);
    used += a.bytes;
    idle -= a.bytes;
    return a;
  }

  /// Takes an idle allocation that is foreign, or of a size unused in the last `age` requests.
  std::optional<allocation> take_stale(index_t age) {
    for (const auto& [bytes, p] : free_lists_) {
      if (bytes == 0 || requests - p.last_request >= age) return take_idle(bytes);
    }
    return std::nullopt;
  }

  const tier where;
  // A budget that the user gave never changes. A default budget is this cache's fair share of what
  // all default caches have. It rises towards the ceiling only while a call cannot do with less.
  index_t budget;
  index_t fair_share = budget;
  const index_t ceiling = budget;
  bool is_default = false;
  index_t used = 0, idle = 0;  // their sum exceeds the budget only just after that was lowered
  index_t peak = 0, hits = 0, misses = 0, requests = 0;
  index_t claimed = 0;  // the most that running loops and leases may retain
  index_t leased = 0;   // the leases' share of `claimed`
  std::set<std::pair<eviction_priority, chunk*>> evictable;

 private:
  struct free_list {
    std::deque<allocation> items;
    index_t last_request = 0;
  };

  worker_pool& workers_;
  std::map<index_t, free_list> free_lists_;
};

pooled_memory::~pooled_memory() {
  if (pool_ != nullptr) pool_->give_back(std::move(static_cast<allocation&>(*this)));
}

tier pooled_memory::where() const { return pool_->where; }

/// Adds an event to a list. It replaces an earlier event of the same stream.
inline void add_event(event_list& list, const ref_ptr<event_state>& event) {
  for (ref_ptr<event_state>& known : list.events) {
    if (known->stream_number() != event->stream_number()) continue;
    known = event;
    return;
  }
  constexpr index_t few = 8;
  if (list.events.size() >= few && list.events.begin()[0]->done("cache"))
    list.events.remove(list.events.begin());
  list.events.add(event);
}

}  // namespace strata::inline STRATA_ABI::detail
