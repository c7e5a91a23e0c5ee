// Makes an array's changes durable, at a flush and when the array is closed.
#include <strata/support/exit_status.hpp>

#include "chunk_mover.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// Tries to write every dirty chunk to the store, and then throws the first failure.
void save_dirty(chunked_array& array, held_lock& lock, const char* call) {
  cache_state& cache = array.cache;
  std::vector<index_t> dirty(array.dirty_chunks.begin(), array.dirty_chunks.end());
  std::exception_ptr failure;
  const auto try_to_save = [&](held_lock& own, index_t number, bool waits) {
    try {
      return chunk_mover{cache, own, call}.save(array, number, waits);
    } catch (...) {
      if (!failure) failure = std::current_exception();
      return true;
    }
  };
  // A worker must not wait for a chunk's writer, which may itself be waiting for a worker. So
  // workers skip such chunks, and this thread saves them afterwards.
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
    const scope_exit finish([&] {
      while (working > 0) cache.workers.wait(lock);
    });
    for (; working < lesser<index_t>(cache.workers.size, std::ssize(dirty)); ++working)
      cache.workers.post(save_some);
  }
  for (const index_t number : dirty) {
    if (number >= 0) try_to_save(lock, number, true);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

void chunked_array::flush(const char* call) {
  cache.check_usable(call);
  held_lock lock = cache.workers.hold();
  if (!on_disk->is_persistent || is_scratch) return;
  const call_order::ticket ticket = calls.enter_to_flush(call, cache.workers, lock);
  const scope_exit leave([&] { calls.leave(cache.workers, ticket); });
  try {
    commit_changes(call, lock);
  } catch (const io_error&) {
    failures.was_thrown = true;
    throw;
  }
  failures = {};
  // Drop the clean chunks, so that later reads see what the file's other writers have committed.
  for (auto at = chunks.begin(); on_disk->is_shared && at != chunks.end();)
    forget_if_clean((at++)->first);
}

void chunked_array::write_through(const char* call) {
  held_lock lock = cache.workers.hold();
  const worker_pool::participant participant(cache.workers);
  save_dirty(*this, lock, call);
  for (auto at = unrounded_chunks.begin(); at != unrounded_chunks.end();) forget_if_clean(*at++);
}

void chunked_array::commit_changes(const char* call, held_lock& lock) {
  const worker_pool::participant participant(cache.workers);
  save_dirty(*this, lock, call);
  const index_t written = write_count;
  try {
    unlocked(lock, [&] { on_disk->sync(); });
  } catch (...) {
    // The system reports a failed sync only once, and may drop what it could not write. So chunks
    // that are still in memory must be written again, and the changes to any others are lost.
    for (auto& [number, c] : chunks) {
      if (c.last_write > synced && c.is_resident()) mark_dirty(c);
    }
    if (last_write_not_in_memory > synced) loss_ = std::current_exception();
    throw;
  }
  if (loss_) std::rethrow_exception(loss_);
  synced = greater(synced, written);
  unlocked(lock, [&] { on_disk->commit(); });
  committed_ = greater(committed_, written);
  if (dirty_chunks.empty()) keep_work_reserve(false);
}

void chunked_array::forget_if_clean(index_t number) {
  const chunk_ref c(*this, number);
  if (!c->dirty && c->holders == 1 && c->retain_counts == by_tier<int>{}) c->copies = {};
}

void chunked_array::close(bool is_failing) noexcept {
  held_lock lock = cache.workers.hold();
  if (!on_disk->is_persistent || is_scratch || is_abandoned_ || on_disk->is_in_dataset) return;
  const bool is_new = !unlocked(lock, [&] { return on_disk->draft_path(); }).empty();
  // Only the save itself may publish its hidden file.
  if (is_new && (is_failing || path_entry.use() != file_use::creating))
    return abandon("the program ended before the new array was complete");
  if (!is_new && !calls.has_any() && dirty_chunks.empty() && write_count == committed_) return;

  const bool is_half_done =
      failures.is_spoilt || (is_new ? failures.last_call_failed : is_failing && failures.is_torn);
  // No exception has told the program that a call which succeeded after a failed evolve is lost
  // too.
  const bool loses_later_call = failures.is_spoilt && !failures.last_call_failed;
  const bool program_knows = failures.was_thrown || (is_half_done && !loses_later_call);
  std::string cause;
  if (calls.has_any()) {
    cause = "the program exited while a loop or a lease was writing it";
  } else if (is_half_done) {
    cause = "an exception cut off a call that was writing it";
  } else {
    try {
      return unlocked(lock, [&] {
        refuse_if_restricted("flush", "wait");
        flush("flush");
      });
    } catch (const std::exception& e) {
      cause = e.what();
    }
  }
  abandon(cause);
  if (!is_new && write_count > committed_ && on_disk->updates_in_place)
    cause += "; the file is partly updated, and now opens only with {.accept_interrupted = true}";
  std::fprintf(stderr, "strata: the changes to %s since its last flush are lost: %s\n",
               path_entry.path().c_str(), cause.c_str());
  if (!program_knows) fail_at_exit();
}

/// Makes sure that the changes since the last flush are never committed.
void chunked_array::abandon(const std::string& cause) {
  is_abandoned_ = true;
  loss_ = std::make_exception_ptr(io_error("flush: " + path_entry.path().string() + ": " + cause));
}

}  // namespace strata::inline STRATA_ABI::detail
