// The shelf: dropped blocks, each with the work that could still use it.
//
// Pinning and unpinning are slow and wait for the device, so such blocks stay here for reuse.
// Device blocks stay only until that work is done.
#pragma once

#include "memory.hpp"

namespace strata::inline STRATA_ABI::detail {

class shelf {
 public:
  /// What may lie here before a request that finds nothing makes room, waiting if it must. That
  /// keeps a host which runs ahead of the GPU from taking all its memory.
  static constexpr index_t most_bytes = index_t{1} << 30;
  static constexpr index_t most_blocks = 1024;

  /// Without `users`, the next thread that may call CUDA finds them.
  STRATA_RARE static void put(const memory_block& b, const fence* users) {
    const monitor::hold hold(lock_);
    entries().add({b, users != nullptr ? *users : fence{}, users != nullptr});
    bytes_[static_cast<int>(b.kind)].add(b.bytes);
  }

  static index_t bytes_of(memory_kind kind) { return bytes_[static_cast<int>(kind)].get(); }

  /// The memory of a block like `wanted`, or null.
  STRATA_RARE static char* reuse(const char* call, const memory_block& wanted) {
    if (bytes_of(wanted.kind) == 0) return nullptr;
    if (char* found = take_idle(call, wanted, true).block.data) return found;
    if (wanted.kind == memory_kind::device && gpu_in_use()) {
      for (entry e; (e = take_idle(call, wanted, false)).block.data != nullptr;)
        free_block(call, e.block);
    }
    for (entry e;
         (e = take_surplus(wanted.kind, 2 * lesser(wanted.bytes, max_index / 2))).block.data !=
         nullptr;) {
      await(call, e);
      if (fits(e.block, wanted)) return e.block.data;
      free_block(call, e.block);
    }
    return nullptr;
  }

  /// Frees all blocks, waiting for their users.
  STRATA_RARE static void clear(const char* call) {
    list<entry> all;
    {
      const monitor::hold hold(lock_);
      all.swap(entries());
      for (atomic_count& bytes : bytes_) bytes.add(-bytes.get());
    }
    for (const entry& e : all) {
      await(call, e);
      free_block(call, e.block);
    }
  }

 private:
  struct entry {
    memory_block block;
    fence users;
    bool has_users = true;
  };

  static list<entry>& entries() { return immortal<list<entry>>(); }

  static bool fits(const memory_block& b, const memory_block& wanted) {
    return b.kind == wanted.kind && b.bytes == wanted.bytes && b.device == wanted.device;
  }

  STRATA_RARE static void await(const char* call, const entry& e) {
    e.has_users ? e.users.wait(call) : all_queued_work(call).wait(call);
  }

  STRATA_RARE static entry take(entry* at) {
    entry taken = static_cast<entry&&>(*at);
    entries().remove(at);
    bytes_[static_cast<int>(taken.block.kind)].add(-taken.block.bytes);
    return taken;
  }

  /// The oldest suitable block that nothing uses. Younger ones are unlikely to be done before
  /// older.
  STRATA_RARE static entry take_idle(const char* call, const memory_block& wanted, bool must_fit) {
    const monitor::hold hold(lock_);
    int tries = 4;
    for (entry* e = entries().begin(); e != entries().end() && tries > 0; ++e) {
      if (!e->has_users || !(must_fit ? fits(e->block, wanted) : e->block.kind == wanted.kind))
        continue;
      if (e->users.done(call)) return take(e);
      --tries;
    }
    return {};
  }

  /// The oldest block of a kind, if there are too many.
  STRATA_RARE static entry take_surplus(memory_kind kind, index_t allowance) {
    const monitor::hold hold(lock_);
    if (bytes_of(kind) <= greater(most_bytes, allowance) && entries().size() <= most_blocks)
      return {};
    for (entry* e = entries().begin(); e != entries().end(); ++e) {
      if (e->block.kind == kind) return take(e);
    }
    return {};
  }

  static inline monitor lock_;
  static inline atomic_count bytes_[4];
};

}  // namespace strata::inline STRATA_ABI::detail
