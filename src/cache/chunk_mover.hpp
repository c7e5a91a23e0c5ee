// The calls by which a thread allocates a cache's memory and moves chunks between tiers and stores.
//
// A move blocks its thread until it is done, and releases the lock while bytes are copied, so the
// moves of several threads overlap. A move that fails leaves every chunk with a good copy.
//
// Threads take memory in the order device, pinned, host, work, and allocate a chunk's destination
// before they mark the chunk busy. Loops and leases claim their budget first. If threads still all
// wait for each other, `worker_pool::wait_for_memory` ends the wait.
#pragma once

#include "decoded_spill.hpp"

namespace strata::inline STRATA_ABI::detail {

enum class purpose {
  needed,
  optional,  // returns no memory rather than wait
  work,      // for a store to encode or decode in; may use the work reserve
  room       // only counts the bytes; the caller supplies foreign memory
};

/// The thread must hold the lock and be a `worker_pool::participant`. The member functions throw
/// memory_error, io_error and device_error.
struct chunk_mover {
  // Memory.

  pooled_memory allocate(tier t, index_t bytes, purpose why = purpose::needed);
  /// Frees memory that the pool counts as used, once the queued work on it has ended.
  void free(tier_pool& pool, allocation a) noexcept;
  void free_foreign() noexcept;
  /// Claims the right to retain `bytes`, and may wait for other loops to end. Claims never exceed
  /// the capacity, so no claimant can starve another. `what` names the claimant in errors.
  void claim(tier t, index_t bytes, const char* what, bool may_wait);
  /// Sets each default budget to its fair share, or to the claims if those are more, and frees the
  /// memory beyond it. The thread need not be a participant.
  void adopt_fair_shares() noexcept;
  /// Throws memory_error, with the budget that would have been enough for `bytes`.
  [[noreturn]] void refuse(tier t, index_t bytes, const char* what) const;

  // Chunks.

  /// Retains and returns the chunk if it is idle and already in that tier. Otherwise returns null.
  chunk* retain_if_resident(chunked_array& array, index_t number, tier t);
  /// Brings a chunk to a tier, and retains it there.
  chunk& fetch(chunked_array& array, index_t number, tier t);
  void release(chunk& c, tier t, const eviction_priority& priority);
  /// Drops a retained chunk's other copies and marks it dirty. The caller must decrement `writers`.
  void begin_writing(chunk& c, tier t);
  /// Makes `elements` a chunk's only copy.
  void install(chunked_array& array, index_t number, pooled_memory elements,
               const eviction_priority& priority);
  /// Writes a dirty chunk to its store. Unless it `waits`, it returns false for one with a writer.
  bool save(chunked_array& array, index_t number, bool waits);
  /// Writes a chunk that the caller has marked busy, whether it is dirty or not.
  void write_back(chunk& c);
  void zero(const pooled_memory& m);

  // These move a box of a chunk without bringing the chunk to the tier. They return no memory, or
  // false, where the caller should fetch the whole chunk instead.

  pooled_memory read_partial(chunked_array& array, const chunk_box& p, tier t);
  bool write_partial(chunked_array& array, const chunk_box& p, const pooled_memory& elements);

  cache_state& cache;
  held_lock& lock;
  const char* call;
  decoded_spill* decoded = nullptr;  // for the array being read, if the loop has one

 private:
  chunk* next_victim(tier t, index_t work_below, const std::set<const chunked_array*>& unwritable,
                     bool must_go) const;
  bool free_some_idle(tier_pool& pool, bool can_evict);
  void evict(chunk& c, tier t);
  /// Makes room within the budget. Returns idle memory to reuse, or memory with no address yet.
  pooled_memory make_room(tier t, index_t bytes, purpose why);
  bool has_room(tier t, index_t bytes) const;
  /// Pinned memory, or else host memory, for bytes on their way to or from the device.
  pooled_memory transfer_buffer(index_t bytes, purpose why = purpose::needed);
  void load(chunk& c, const pooled_memory& to);
  void copy(const pooled_memory& to, const pooled_memory& from, event_list after);
  void use_store(chunked_array& array, const chunk_box& p, char* data, bool writes,
                 event_list after);
  void await_idle(const chunk& c);
};

}  // namespace strata::inline STRATA_ABI::detail
