// Waits for a block's leases, and searches the waiting threads for a cycle.
#include "lease_turn.hpp"

#include <condition_variable>
#include <mutex>

namespace strata::inline STRATA_ABI::detail {

/// One lock guards the turns of all blocks, since threads can wait for each other across caches.
struct lease_turn::registry {
  std::mutex lock;
  std::condition_variable turn_ended;
  holders waiting;
};

lease_turn::lease_turn(const char* call, handle block, holders& present, bool writes)
    : block_(std::move(block)), present_(present), writes_(writes) {
  auto& all = per_process<registry>();
  std::unique_lock hold(all.lock);
  const auto is_in_the_way = [&](const lease_turn* other) { return is_blocked_by(*other); };
  while (std::ranges::any_of(present_, is_in_the_way)) {
    for (const lease_turn* other : present_) {
      if (!other->belongs_to(requester_) && !is_within(*other)) continue;
      fail<error>(call, ": this thread holds a lease to ", other->writes_ ? "write" : "read",
                  " the block, which can have many readers or one writer");
    }
    if (holders visited; waits_for(requester_, all, visited)) {
      fail<error>(call, ": the block's lease is held by a thread that waits for a lease of this ",
                  "one; take the leases of several blocks in the same order on all threads");
    }
    all.waiting.push_back(this);
    // A lease can pass to another thread without notice, so the search is repeated now and then.
    all.turn_ended.wait_for(hold, std::chrono::seconds(1));
    std::erase(all.waiting, this);
  }
  present_.push_back(this);
}

lease_turn::~lease_turn() {
  retained = {};
  auto& all = per_process<registry>();
  const std::scoped_lock hold(all.lock);
  std::erase(present_, this);
  all.turn_ended.notify_all();
}

/// Whether this request must wait for `thread` to give up a turn.
bool lease_turn::waits_for(pthread_t thread, const registry& all, holders& visited) const {
  if (std::ranges::count(visited, this) > 0) return false;
  visited.push_back(this);
  return std::ranges::any_of(present_, [&](const lease_turn* holder) {
    if (!is_blocked_by(*holder)) return false;
    return holder->belongs_to(thread) ||
           std::ranges::any_of(all.waiting, [&](const lease_turn* request) {
             return holder->belongs_to(request->requester_) &&
                    request->waits_for(thread, all, visited);
           });
  });
}

}  // namespace strata::inline STRATA_ABI::detail
