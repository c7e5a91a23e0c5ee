// mover: what one thread does to a cache's memory and chunks.
//
// A step blocks its thread until it is done, with the lock released while bytes move; several
// threads make the steps overlap. A step that fails leaves every chunk with a good copy.
//
// Threads take memory in the order device, pinned, host, work, and a chunk's destination before
// they make it busy. With the claims that loops and leases make first, that keeps them from waiting
// for each other; where it does not, `crew::wait_for_memory` ends the wait.
#pragma once

#include "decoded_spill.hpp"

namespace strata::inline STRATA_ABI::detail {

enum class purpose {
  needed,
  optional,  // gives none rather than wait
  work,      // for a store; may use the reserve
  room       // for foreign memory, whose address the caller sets
};

/// The thread must hold the lock and be a member of the crew. Members throw memory_error, io_error
/// and device_error.
struct chunk_mover {
  // Memory.

  memory allocate(tier t, index_t bytes, purpose why = purpose::needed);
  /// Gives memory that counts as used back to the system.
  void free(tier_pool& pool, allocation a) noexcept;
  void free_foreign() noexcept;
  /// Waits until `bytes` may be held in place, and adds them to the claims. `what` needs them.
  void claim(tier t, index_t bytes, const char* what, bool may_wait);
  /// Sets the default budgets to their shares, or to what is claimed if that is more, and gives up
  /// the memory beyond them. The thread need not be a member.
  void adopt_shares() noexcept;
  [[noreturn]] void refuse(tier t, index_t bytes, const char* what) const;

  // Chunks.

  /// The chunk, pinned in that tier, if that takes no move; else null.
  chunk* pin_if_there(chunked& array, index_t number, tier t);
  chunk& fetch(chunked& array, index_t number, tier t);
  void unpin(chunk& c, tier t, const urgency& need);
  /// Makes a pinned copy the only one, until `writers` is counted down again.
  void begin_writing(chunk& c, tier t);
  /// Makes `elements` a chunk's only copy.
  void install(chunked& array, index_t number, memory elements, const urgency& need);
  /// Writes a chunk to its store if it is dirty. False if it has a writer and this may not wait.
  bool save(chunked& array, index_t number, bool waits);
  /// The same for a chunk that the caller has made busy, dirty or not.
  void write_back(chunk& c);
  void zero(const memory& m);

  // Parts of chunks, which bypass the tier. These decline where the whole chunk is as near.

  memory read_part(chunked& array, const chunk_box& p, tier t);
  bool write_part(chunked& array, const chunk_box& p, const memory& elements);

  cache_state& cache;
  held_lock& lock;
  const char* call;
  decoded_chunks* decoded = nullptr;  // of the array that it reads, if a loop keeps them

 private:
  chunk* victim(tier t, index_t work_below, const std::set<const chunked*>& unwritable,
                bool must_go) const;
  bool clear_idle(tier_pool& pool, bool can_evict);
  void evict(chunk& c, tier t);
  /// Finds room within the budget, and returns idle memory, or memory with no address yet.
  memory make_room(tier t, index_t bytes, purpose why);
  bool has_room(tier t, index_t bytes) const;
  /// Memory through which the device's bytes go to and from the host's side.
  memory passage(index_t bytes, purpose why = purpose::needed);
  void load(chunk& c, const memory& to);
  void copy(const memory& to, const memory& from, event_list after);
  void use_store(chunked& array, const chunk_box& p, char* data, bool writes, event_list after);
  void await_idle(const chunk& c);
};

}  // namespace strata::inline STRATA_ABI::detail
