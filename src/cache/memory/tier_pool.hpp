// tier_pool: the account of one tier's memory. Everything here needs the cache's lock.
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
  event_list users;         // queued work that may touch it
  bool is_foreign = false;  // made by someone else, and so never reused
  handle owner;             // of foreign memory
};

/// An allocation that is in use, or none. It goes back to its pool by itself.
class memory : public allocation {
 public:
  memory() = default;
  memory(tier_pool& from, allocation a) : allocation(std::move(a)), pool_(&from) {}
  memory(memory&& other) noexcept { swap(other); }
  memory& operator=(memory other) noexcept {
    swap(other);
    return *this;
  }
  memory(const memory&) = delete;
  inline ~memory();

  explicit operator bool() const { return pool_ != nullptr; }
  inline tier where() const;

 private:
  void swap(memory& other) noexcept {
    std::swap<allocation>(*this, other);
    std::swap(pool_, other.pool_);
  }

  tier_pool* pool_ = nullptr;
};

/// Chunks are evicted in this order.
using urgency = std::pair<index_t, index_t>;

class tier_pool : non_copyable {
 public:
  tier_pool(worker_pool& team, tier which, index_t limit)
      : where(which), budget(limit), team_(team) {}

  const char* name() const {
    return std::array{"device", "pinned", "host"}[static_cast<int>(where)];
  }
  memory_kind kind() const {
    return std::array{memory_kind::device, memory_kind::pinned,
                      memory_kind::host}[static_cast<int>(where)];
  }

  /// For a thread that does not hold the lock.
  index_t read_budget() const {
    const held_lock lock = team_.hold();
    return budget;
  }

  /// Raises the budget to `needed`, or as near as the ceiling allows. Returns whether it rose.
  bool widen(index_t needed) {
    if (lesser(needed, ceiling) <= budget) return false;
    budget = lesser(needed, ceiling);
    return true;
  }

  void give_back(allocation a) {
    used -= a.bytes;
    idle += a.bytes;
    pile& p = piles_[a.is_foreign ? 0 : a.bytes];
    p.touched = requests;
    p.items.push_back(std::move(a));
    team_.announce();
  }

  // What is taken counts as used.

  /// Idle memory of that size, or with 0 foreign memory.
  std::optional<allocation> take_idle(index_t bytes) {
    const auto found = piles_.find(bytes);
    if (found == piles_.end()) return std::nullopt;
    std::deque<allocation>& items = found->second.items;
    // The host's last may be in its caches; the device's first is likeliest to be free of work.
    allocation a = std::move(where == tier::device ? items.front() : items.back());
    where == tier::device ? items.pop_front() : items.pop_back();
    found->second.touched = requests;
    if (items.empty()) piles_.erase(found);
    used += a.bytes;
    idle -= a.bytes;
    return a;
  }

  /// Idle memory of any size that has not been wanted during that many requests.
  std::optional<allocation> take_stale(index_t age) {
    for (const auto& [bytes, p] : piles_) {
      if (bytes == 0 || requests - p.touched >= age) return take_idle(bytes);
    }
    return std::nullopt;
  }

  const tier where;
  // A budget that the user gave never changes. A default one is this cache's share of what all
  // default caches have. It rises towards the ceiling only while a call cannot do with less.
  index_t budget;
  index_t share = budget;
  const index_t ceiling = budget;
  bool is_default = false;
  index_t used = 0, idle = 0;  // together above the budget only just after it fell
  index_t peak = 0, hits = 0, misses = 0, requests = 0;
  index_t claimed = 0;  // the most that running loops and leases may hold in place
  index_t leased = 0;   // the leases' part of that
  std::set<std::pair<urgency, chunk*>> evictable;

 private:
  struct pile {
    std::deque<allocation> items;
    index_t touched = 0;
  };

  worker_pool& team_;
  std::map<index_t, pile> piles_;
};

memory::~memory() {
  if (pool_ != nullptr) pool_->give_back(std::move(static_cast<allocation&>(*this)));
}

tier memory::where() const { return pool_->where; }

/// Adds a point to a fence, in place of an earlier one in the same queue.
inline void extend(event_list& f, const ref_ptr<event_state>& point) {
  for (ref_ptr<event_state>& known : f.events) {
    if (known->origin() != point->origin()) continue;
    known = point;
    return;
  }
  constexpr index_t few = 8;
  if (f.events.size() >= few && f.events.begin()[0]->done("cache"))
    f.events.remove(f.events.begin());
  f.events.add(point);
}

}  // namespace strata::inline STRATA_ABI::detail
