// shelf: the dropped blocks of one kind, oldest first, each with the work that could still use it.
//
// Pinning and unpinning are slow and wait for the device, so such blocks stay here for reuse.
// Device blocks stay only until that work is done.
#pragma once

#include "raw_alloc.hpp"

namespace strata::inline STRATA_ABI::detail {

class deferred_free_list {
 public:
  /// What may lie here before a request that finds nothing makes room, waiting if it must. That
  /// keeps a host which runs ahead of the GPU from taking all its memory.
  static constexpr index_t most_bytes = index_t{1} << 30;
  static constexpr index_t most_blocks = 1024;

  static deferred_free_list& of(memory_kind kind) {
    static constinit deferred_free_list all[4];
    return all[static_cast<int>(kind)];
  }

  index_t bytes() const { return bytes_.get(); }

  /// With null, the users are found by the next request, since a callback cannot ask CUDA.
  STRATA_RARE void put(const raw_allocation& b, const event_list* users) {
    auto* const added =
        new entry{b, users != nullptr ? *users : event_list{}, users != nullptr, nullptr};
    const monitor::hold hold(lock_);
    (first_ != nullptr ? last_->next : first_) = added;
    last_ = added;
    bytes_.add(b.bytes);
    ++count_;
    if (users == nullptr) unknown_.add(1);
  }

  /// The memory of a block like `wanted`, or null.
  STRATA_RARE char* reuse(const char* call, const raw_allocation& wanted) {
    if (bytes() == 0) return nullptr;
    while (unknown_.get() > 0) {
      if (const entry e = take(call, with_unknown_users, wanted)) {
        const event_list users = all_queued_work(call);
        put(e.block, &users);
      }
    }
    if (const entry e = take(call, idle_and_fitting, wanted)) return e.block.data;
    if (wanted.kind == memory_kind::device && gpu_in_use()) {
      while (const entry e = take(call, idle, wanted)) free_block(call, e.block);
    }
    while (const entry e = take(call, surplus, wanted)) {
      await(call, e);
      if (fits(e.block, wanted)) return e.block.data;
      free_block(call, e.block);
    }
    return nullptr;
  }

  /// Frees the blocks that are here now, waiting for their users.
  STRATA_RARE void clear(const char* call) {
    for (index_t left = bytes(); left > 0;) {
      const entry e = take(call, any, {});
      if (!e) return;
      await(call, e);
      free_block(call, e.block);
      left -= e.block.bytes;
    }
  }

 private:
  friend class fork_handlers;

  struct entry {
    explicit operator bool() const { return block.data != nullptr; }

    raw_allocation block;
    event_list users;
    bool knows_users;
    entry* next;
  };

  enum choice { any, surplus, idle, idle_and_fitting, with_unknown_users };

  static bool fits(const raw_allocation& b, const raw_allocation& wanted) {
    return b.bytes == wanted.bytes && b.device == wanted.device;
  }

  STRATA_RARE static void await(const char* call, const entry& e) {
    e.knows_users ? e.users.wait(call) : all_queued_work(call).wait(call);
  }

  /// The oldest such block, or none.
  STRATA_RARE entry take(const char* call, choice which, const raw_allocation& wanted) {
    const monitor::hold hold(lock_);
    const bool is_full =
        count_ > most_blocks || (bytes() > most_bytes && bytes() / 2 > wanted.bytes);
    if (which == surplus && !is_full) return {};
    int questions = 4;  // to CUDA: younger blocks are unlikely to be idle before older ones
    for (entry *e = first_, *before = nullptr; e != nullptr; before = e, e = e->next) {
      if (which == with_unknown_users && e->knows_users) continue;
      if (which == idle_and_fitting && !fits(e->block, wanted)) continue;
      if (which == idle || which == idle_and_fitting) {
        if (!e->knows_users ||
            !(e->users.events.empty() || (questions-- > 0 && e->users.done(call))))
          continue;
      }
      (before != nullptr ? before->next : first_) = e->next;
      if (e == last_) last_ = before;
      bytes_.add(-e->block.bytes);
      --count_;
      if (!e->knows_users) unknown_.add(-1);
      entry taken = static_cast<entry&&>(*e);
      delete e;
      return taken;
    }
    return {};
  }

  monitor lock_;
  entry *first_ = nullptr, *last_ = nullptr;
  index_t count_ = 0;
  atomic_count bytes_, unknown_;
};

}  // namespace strata::inline STRATA_ABI::detail
