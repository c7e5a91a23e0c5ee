// The state of a cache: its tiers, its arrays, and the chunks of those that are in memory. The
// cache's one lock guards all of it.
#pragma once

#include <unordered_map>

#include "../store/spill.hpp"
#include "call_order.hpp"
#include "memory/tier_pool.hpp"
#include "process_bound.hpp"

namespace strata::inline STRATA_ABI::detail {

/// One of T for each tier.
template <class T>
struct by_tier : std::array<T, 3> {
  T& operator[](tier t) { return this->data()[static_cast<int>(t)]; }
  const T& operator[](tier t) const { return this->data()[static_cast<int>(t)]; }
};

inline constexpr std::array every_tier{tier::device, tier::pinned, tier::host};

/// A store's work memory, in which it encodes and decodes, is on the stack up to this size.
inline constexpr index_t stack_work_bytes = 4096;

class chunked_array;

/// A chunk in memory. It has at most one copy in each tier, and all its copies are up to date. The
/// record is erased when it has no copy and no thread refers to it.
struct chunk {
  /// A copy that the host can read, or null.
  pooled_memory* on_host_side() {
    return copies[tier::pinned] ? &copies[tier::pinned]
           : copies[tier::host] ? &copies[tier::host]
                                : nullptr;
  }
  bool is_resident() { return copies[tier::device] || on_host_side() != nullptr; }

  chunked_array* array = nullptr;
  index_t number = 0;
  by_tier<pooled_memory> copies{};
  by_tier<int> retain_counts{};  // a retained copy cannot be evicted
  int writers = 0;
  int holders = 0;                // threads that refer to it
  bool dirty = false;             // whether it has changes that its store lacks
  bool is_in_dirty_set = false;   // of its array
  bool busy = false;              // a thread is moving it, and no other may change it
  bool is_being_fetched = false;  // a thread is making room for it
  event_list queued_writes;       // the queued GPU work that changes it
  index_t last_write = 0;         // the number of its last write to the store
  eviction_priority priority;
  eviction_priority listed_priority;  // its key in the pools' `evictable` sets
  by_tier<bool> is_evictable{};
};

class cache_state : public process_bound {
 public:
  explicit cache_state(const by_tier<index_t>& budgets, std::filesystem::path spill_directory);
  ~cache_state() override;

  /// The work reserve: host memory kept free so that an eviction can always encode a chunk.
  index_t reserve(tier t) const {
    return t == tier::host && !work_sizes.empty() ? *work_sizes.rbegin() : 0;
  }
  /// The bytes that loops and leases may claim.
  index_t capacity(tier t) const { return pools[t].budget - reserve(t); }

  /// The priority of a chunk that no loop needs again. The chunks of earlier calls are evicted
  /// first. Within a call the last goes first, since a repeat of the call starts with the first.
  eviction_priority priority_after_use() { return {calls, -++uses_}; }
  /// The priority of a chunk that a loop needs at that position. The latest need is evicted first.
  static eviction_priority priority_for_use_at(index_t position) { return {max_index, -position}; }

  void check_device(const char* call) const {
    if (device == current_device()) return;
    fail<device_error>(call, ": the cache is on device ", device, ", but the call is on device ",
                       current_device());
  }

  /// Throws error where a call that moves chunks could wait for ever: in the child of a fork, and
  /// inside the function of a loop that uses this cache.
  void check_usable(const char* call) const;

  void run_test_hook(cache_activity what) const {
    if (test_hook) test_hook(what);
  }

  worker_pool workers;
  by_tier<tier_pool> pools;
  const int device = current_device();
  const std::filesystem::path directory;
  const std::shared_ptr<spill_file> spilled_blocks = std::make_shared<spill_file>(directory);
  std::multiset<index_t> work_sizes;  // `work_bytes` of the arrays that are dirty or in a loop
  cache_stats traffic{};
  index_t calls = 0;  // loops and leases so far
  std::function<void(index_t, index_t)> progress;
  std::function<void(cache_activity)> test_hook;

 private:
  index_t uses_ = 0;
};

inline cache_state& state_of(const handle& cache) {
  if (!cache) fail<error>("cache: it was moved from");
  auto& state = static_cast<cache_state&>(*cache);
  state.refuse_if_inherited("cache");
  return state;
}

/// A tile that a thread is computing: see `current_tile`.
struct running_tile {
  const tiered_loop& loop;
  const running_tile* outer;
};

/// The tile that this thread is computing, or null. An OpenMP team inherits its caller's.
inline const running_tile* current_tile() { return static_cast<const running_tile*>(team_context); }

/// What has gone wrong with an array since its last successful flush. It decides whether closing
/// the array commits or drops the changes, and whether their loss changes the exit status.
struct failure_state {
  bool is_torn = false;           // some call failed after it had begun to write
  bool is_spoilt = false;         // an evolve failed, and left it at no step in particular
  bool last_call_failed = false;  // of the loops that write the array
  bool was_thrown = false;        // the last write or flush threw this store's io_error
};

/// The chunks and the store of a tiered array or a block. `flush`, `write_through`, `close` and the
/// destructor take the cache's lock themselves.
class chunked_array : public process_bound {
 public:
  chunked_array(handle owner, store_ptr stored, open_path path = {});
  ~chunked_array() override;

  /// Waits for the calls of other threads that are writing the array, and commits all changes.
  void flush(const char* call);

  /// For a store that rounds values: writes all changes and drops them from memory, so that later
  /// reads give the same values whether or not a chunk was evicted.
  void write_through(const char* call);

  /// Flushes for the last time, and cannot throw. If the program is failing, changes that may be
  /// half done are dropped instead. Lost changes are reported on stderr and in the exit status.
  void close(bool is_failing) noexcept;

  void mark_dirty(chunk& c) {
    c.dirty = true;
    keep_work_reserve(true);
    if (on_disk->is_persistent && !std::exchange(c.is_in_dirty_set, true))
      dirty_chunks.insert(c.number);
  }

  /// Null if the chunk is not in memory.
  chunk* find(index_t number) {
    const auto found = chunks.find(number);
    return found == chunks.end() ? nullptr : &found->second;
  }

  const handle cache_handle;
  cache_state& cache;
  const chunk_grid shape;
  const index_t bytes = shape.chunk_bytes();
  const index_t work_bytes;
  open_path path_entry;  // in the record of open files; it outlives the store
  store_ptr on_disk;
  bool is_scratch = false;  // whether eviction drops changes instead of saving them
  bool skips_host = false;
  bool is_closed_at_exit = false;
  std::unordered_map<index_t, chunk> chunks;
  std::set<index_t> dirty_chunks;      // only if its store is kept
  std::set<index_t> unrounded_chunks;  // written to a store that rounds, and perhaps in memory
  call_order calls;
  // Writes to the store are numbered, to know which ones a failed sync puts in doubt.
  index_t write_count = 0, synced = 0;
  index_t last_write_not_in_memory = 0;  // the latest write whose elements have left memory
  index_t store_failures = 0;            // tells a loop whether an io_error came from this array
  failure_state failures;

 private:
  void commit_changes(const char* call, held_lock& lock);
  void forget_if_clean(index_t number);
  void abandon(const std::string& cause);

  /// While the array may have dirty chunks, the cache keeps room to encode one.
  void keep_work_reserve(bool wanted);

  bool keeps_reserve_ = false;
  bool is_abandoned_ = false;
  index_t committed_ = 0;  // the latest write that is committed
  const int exceptions_at_start_ = std::uncaught_exceptions();
  std::exception_ptr loss_;  // changes are lost for good, so every later flush throws this
};

inline chunked_array& array_of(const selection& of) {
  return static_cast<chunked_array&>(*of.array);
}

/// Updates the sets of evictable chunks after a change. It erases a chunk that is no longer needed.
void update_evictable(chunk& c);

/// Keeps a chunk's record from being erased, and makes the record if there is none.
class chunk_ref : non_copyable {
 public:
  explicit chunk_ref(chunk& c) : c_(c) { ++c.holders; }
  chunk_ref(chunked_array& array, index_t number) : chunk_ref(array.chunks[number]) {
    c_.array = &array;
    c_.number = number;
  }
  ~chunk_ref() {
    --c_.holders;
    update_evictable(c_);
  }

  chunk& operator*() const { return c_; }
  chunk* operator->() const { return &c_; }

 private:
  chunk& c_;
};

/// Marks an idle chunk as busy for a scope.
class busy_scope : non_copyable {
 public:
  explicit busy_scope(chunk& c) : c_(c) {
    c.busy = true;
    update_evictable(c);
  }
  ~busy_scope() {
    c_->busy = false;
    c_->array->cache.workers.notify_waiters();
  }

 private:
  chunk_ref c_;
};

}  // namespace strata::inline STRATA_ABI::detail
