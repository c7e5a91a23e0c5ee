// Keeps the allocations of dropped arrays until the queued work that could use them has finished.
//
// Pinning and unpinning are slow and wait for the device, so pinned and managed allocations stay
// here for reuse. Device allocations return to CUDA's pool once they are idle, or stay here too if
// the card has no pools.
#pragma once

#include "raw_alloc.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The dropped allocations of one kind of memory, oldest first. The *users* of an allocation are
/// the events that end the work which could still use it.
class deferred_free_list {
 public:
  /// Beyond these limits, a request that finds nothing to reuse frees the oldest allocations, and
  /// waits for their users if it must. That keeps a host which runs ahead of the GPU from taking
  /// all of the GPU's memory.
  static constexpr index_t most_bytes = index_t{1} << 30;
  static constexpr index_t most_entries = 1024;

  static deferred_free_list& of(memory_kind kind) {
    static constinit deferred_free_list all[4];
    return all[static_cast<int>(kind)];
  }

  index_t bytes() const { return bytes_.get(); }

  /// A host callback cannot record events, and passes null for `users`. The next request then finds
  /// them.
  STRATA_RARE void put(const raw_allocation& a, const event_list* users) {
    auto* const added =
        new entry{a, users != nullptr ? *users : event_list{}, users != nullptr, nullptr};
    const posix_mutex::guard guard(lock_);
    (first_ != nullptr ? last_->next : first_) = added;
    last_ = added;
    bytes_.add(a.bytes);
    ++count_;
    if (users == nullptr) unknown_count_.add(1);
  }

  /// Returns idle memory with the size and device of `wanted`, or null. Also frees what is beyond
  /// the limits.
  STRATA_RARE char* reuse(const char* call, const raw_allocation& wanted) {
    if (bytes() == 0) return nullptr;
    while (unknown_count_.get() > 0) {
      if (const entry e = take(call, with_unknown_users, wanted)) {
        const event_list users = all_queued_work(call);
        put(e.allocation, &users);
      }
    }
    if (const entry e = take(call, idle_and_fitting, wanted)) return e.allocation.data;
    if (wanted.kind == memory_kind::device && has_stream_ordered_pool(call)) {
      while (const entry e = take(call, idle, wanted)) free_now(call, e.allocation);
    }
    if (this_thread.graph != nullptr)
      return nullptr;  // freeing may wait, which would end the recording
    while (const entry e = take(call, surplus, wanted)) {
      wait_for_users(call, e);
      if (fits(e.allocation, wanted)) return e.allocation.data;
      free_now(call, e.allocation);
    }
    return nullptr;
  }

  /// Frees the allocations that are here now, after waiting for their users.
  STRATA_RARE void clear(const char* call) {
    for (index_t left = bytes(); left > 0;) {
      const entry e = take(call, any, {});
      if (!e) return;
      wait_for_users(call, e);
      free_now(call, e.allocation);
      left -= e.allocation.bytes;
    }
  }

 private:
  friend class fork_handlers;

  struct entry {
    explicit operator bool() const { return allocation.data != nullptr; }

    raw_allocation allocation;
    event_list users;
    bool knows_users;
    entry* next;
  };

  enum criterion { any, surplus, idle, idle_and_fitting, with_unknown_users };

  static bool fits(const raw_allocation& a, const raw_allocation& wanted) {
    return a.bytes == wanted.bytes && a.device == wanted.device;
  }

  STRATA_RARE static void wait_for_users(const char* call, const entry& e) {
    e.knows_users ? e.users.wait(call) : all_queued_work(call).wait(call);
  }

  /// Removes and returns the oldest entry that meets the criterion, or an empty entry.
  STRATA_RARE entry take(const char* call, criterion which, const raw_allocation& wanted) {
    const posix_mutex::guard guard(lock_);
    const bool is_full =
        count_ > most_entries || (bytes() > most_bytes && bytes() / 2 > wanted.bytes);
    if (which == surplus && !is_full) return {};
    // Each query is a call to CUDA, and younger entries are unlikely to be idle before older ones.
    int queries_left = 4;
    for (entry *e = first_, *before = nullptr; e != nullptr; before = e, e = e->next) {
      if (which == with_unknown_users && e->knows_users) continue;
      if (which == idle_and_fitting && !fits(e->allocation, wanted)) continue;
      if (which == idle || which == idle_and_fitting) {
        if (!e->knows_users ||
            !(e->users.events.empty() || (queries_left-- > 0 && e->users.done(call))))
          continue;
      }
      (before != nullptr ? before->next : first_) = e->next;
      if (e == last_) last_ = before;
      bytes_.add(-e->allocation.bytes);
      --count_;
      if (!e->knows_users) unknown_count_.add(-1);
      entry taken = static_cast<entry&&>(*e);
      delete e;
      return taken;
    }
    return {};
  }

  posix_mutex lock_;
  entry *first_ = nullptr, *last_ = nullptr;
  index_t count_ = 0;
  atomic_count bytes_, unknown_count_;
};

}  // namespace strata::inline STRATA_ABI::detail
