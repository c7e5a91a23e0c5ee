// The reader-writer lock of a block's leases. It throws instead of waiting where it would deadlock.
#pragma once

#include <vector>

#include "../process_bound.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Makes the calling thread one of a block's many readers, or its one writer.
class lease_turn : public process_bound_as<lease_state> {
 public:
  /// The turns that are held on one block.
  using holders = std::vector<const lease_turn*>;

  /// Waits for the turns that are in the way. Throws error if one of them is this thread's, or
  /// belongs to a thread that waits, directly or through others, for this one.
  lease_turn(const char* call, handle block, holders& present, bool writes);
  ~lease_turn() override;

  handle retained;  // holds the block in its tier; released before the turn ends

 private:
  struct registry;

  bool is_blocked_by(const lease_turn& other) const { return writes_ || other.writes_; }
  bool belongs_to(pthread_t thread) const { return requester_ == thread || user() == thread; }
  /// Whether this turn is requested inside a parallel loop whose caller holds `other`.
  bool is_within(const lease_turn& other) const {
    return leader_ != pthread_t{} && other.leader_ != leader_ && other.belongs_to(leader_);
  }
  bool waits_for(pthread_t thread, const registry& all, holders& visited) const;

  handle block_;
  holders& present_;
  bool writes_;
  pthread_t requester_ = pthread_self();
  pthread_t leader_ = team_leader;  // the caller of the parallel loop that requests it, if any
};

}  // namespace strata::inline STRATA_ABI::detail
