// Keeps decoded chunks in a spill file during one loop. The loop can then read boxes of a
// compressed chunk many times and decode the chunk only once.
#pragma once

#include "state.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Holds the last `slots` chunks that were decoded. The copies need no updates, since the elements
/// that a loop has yet to read do not change. The member functions need the cache's lock and a
/// chunk that is marked busy, and throw io_error.
class decoded_spill : non_copyable {
 public:
  decoded_spill(chunked_array& array, index_t slots)
      : array_(array),
        slots_(slots),
        file_(spill_store(array.cache.spilled_blocks, array.on_disk->type, array.shape)) {}

  bool has(index_t number) const { return slot_of_.contains(number); }

  void keep(held_lock& lock, index_t number, char* elements) {
    if (has(number)) return;
    const index_t slot = next_slot_++ % slots_;
    if (slot == std::ssize(chunk_in_)) {
      chunk_in_.push_back(number);
    } else {
      const chunk* const old = array_.find(chunk_in_[slot]);
      if (old != nullptr && old->busy) return;  // its copy may be in use
      slot_of_.erase(std::exchange(chunk_in_[slot], number));
    }
    const chunk_box whole = in_slot(array_.shape.whole(number), slot);
    const index_t moved = unlocked(lock, [&] {
      array_.cache.run_test_hook(cache_activity::writing);
      return file_->write(whole, elements, nullptr);
    });
    array_.cache.traffic.bytes_written += moved;
    slot_of_[number] = slot;
  }

  void read(held_lock& lock, const chunk_box& p, char* to) {
    const chunk_box box = in_slot(p, slot_of_.at(p.chunk));
    const index_t moved = unlocked(lock, [&] {
      array_.cache.run_test_hook(cache_activity::reading);
      return file_->read(box, to, nullptr);
    });
    array_.cache.traffic.bytes_read += moved;
  }

 private:
  static chunk_box in_slot(chunk_box p, index_t slot) {
    p.chunk = slot;
    return p;
  }

  chunked_array& array_;
  const index_t slots_;
  const store_ptr file_;
  std::vector<index_t> chunk_in_;
  std::unordered_map<index_t, index_t> slot_of_;
  index_t next_slot_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail
