// Makes an array's changes durable.
#include "mover.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// Tries every dirty chunk, and then throws the first failure.
void save_dirty(chunked& array, held_lock& lock, const char* call) {
  cache_state& cache = array.cache;
  std::vector<index_t> dirty;
  for (const auto& [number, c] : array.chunks) {
    if (c.dirty) dirty.push_back(number);
  }
  std::ranges::sort(dirty);
  std::exception_ptr failure;
  const auto try_to_save = [&](held_lock& own, index_t number, bool waits) {
    try {
      return mover{cache, own, call}.save(array, number, waits);
    } catch (...) {
      if (!failure) failure = std::current_exception();
      return true;
    }
  };
  // A worker must not wait for a chunk's writer, which may be waiting for a worker.
  std::size_t next = 0;
  int working = 0;
  const auto save_some = [&](held_lock& own) {
    while (next < dirty.size()) {
      index_t& number = dirty[next++];
      if (try_to_save(own, number, false)) number = -1;
    }
    --working;
  };
  {
    const on_exit finish([&] {
      while (working > 0) cache.team.wait(lock);
    });
    for (; working < lesser<index_t>(cache.team.size, std::ssize(dirty)); ++working)
      cache.team.post(save_some);
  }
  for (const index_t number : dirty) {
    if (number >= 0) try_to_save(lock, number, true);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

void chunked::flush(const char* call) {
  held_lock lock = cache.team.hold();
  if (!on_disk->is_kept || is_scratch) return;
  const crew::member member(cache.team);
  save_dirty(*this, lock, call);
  const index_t written = writes;
  try {
    unlocked(lock, [&] { on_disk->sync(); });
  } catch (...) {
    // The system reports such a failure once, and may drop what it could not write.
    for (auto& [number, c] : chunks) {
      if (c.last_write > synced && c.is_resident()) mark_dirty(c);
    }
    if (last_write_gone > synced) loss_ = std::current_exception();
    throw;
  }
  if (loss_) std::rethrow_exception(loss_);
  synced = greater(synced, written);
  if (std::ranges::none_of(chunks, [](const auto& entry) { return entry.second.dirty; }))
    keep_reserve(false);
}

}  // namespace strata::inline STRATA_ABI::detail
