// What a cache knows: its tiers, its arrays, and their chunks in memory. All is under its lock.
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

/// A store's work needs no allocation up to this size.
inline constexpr index_t small_work = 4096;

class chunked;

/// Every copy that a chunk has is up to date. It is forgotten when it has none.
struct chunk {
  /// A copy that the host can read, or null.
  memory* on_host_side() {
    return copies[tier::pinned] ? &copies[tier::pinned]
           : copies[tier::host] ? &copies[tier::host]
                                : nullptr;
  }
  bool is_resident() { return copies[tier::device] || on_host_side() != nullptr; }

  chunked* array = nullptr;
  index_t number = 0;
  by_tier<memory> copies{};
  by_tier<int> pins{};
  int writers = 0;
  int holders = 0;         // threads that refer to it
  bool dirty = false;      // whether its store lacks its elements
  bool is_listed = false;  // among its array's `dirty_chunks`
  bool busy = false;       // whether a thread is moving it; then no other may change it
  bool expected = false;   // whether a thread is making room for it
  event_list writes;
  index_t last_write = 0;  // to its store
  urgency need, filed_as;
  by_tier<bool> filed{};  // among the evictable
};

class cache_state : public process_bound {
 public:
  explicit cache_state(const by_tier<index_t>& budgets, std::filesystem::path spill_directory);
  ~cache_state() override;

  /// The host memory that is kept free, so that a chunk can always be encoded to make room.
  index_t reserve(tier t) const {
    return t == tier::host && !work_sizes.empty() ? *work_sizes.rbegin() : 0;
  }
  /// What loops and leases may hold in place.
  index_t capacity(tier t) const { return pools[t].budget - reserve(t); }

  /// The urgency of a chunk that no loop has a further use for. Earlier calls' chunks go first; of
  /// one call's the last, since it is likely to be repeated.
  urgency after_use() { return {calls, -++uses_}; }
  /// That of one which a loop needs at that place in its order.
  static urgency planned_at(index_t place) { return {max_index, -place}; }

  void check_device(const char* call) const {
    if (device == current_device()) return;
    fail<device_error>(call, ": the cache is on device ", device, ", but the call is on device ",
                       current_device());
  }

  /// Throws error where a call that moves chunks could wait for ever: in the child of a fork, and
  /// in the function of one of this cache's loops.
  void check_usable(const char* call) const;

  void precede(activity what) const {
    if (hook) hook(what);
  }

  worker_pool team;
  by_tier<tier_pool> pools;
  const int device = current_device();
  const std::filesystem::path directory;
  const std::shared_ptr<spill_file> spilled_blocks = std::make_shared<spill_file>(directory);
  std::multiset<index_t> work_sizes;  // of the arrays that are dirty or in a loop
  cache_stats traffic{};
  index_t calls = 0;
  std::function<void(index_t, index_t)> progress;
  std::function<void(activity)> hook;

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

/// A tiered array or a block. `flush`, `close` and the destructor take the lock.
class chunked : public process_bound {
 public:
  chunked(handle owner, store_ptr stored, open_path path = {});
  ~chunked() override;

  /// Commits all changes, after the calls of other threads that are making some.
  void flush(const char* call);

  /// Passes all changes through a store that rounds them, so that later reads give the same values
  /// whether or not the chunks have stayed in memory.
  void write_through(const char* call);

  /// The last flush, which cannot throw. If the program is failing, what may be half done is
  /// dropped instead. Changes that are lost are reported on stderr and in the exit status.
  void close(bool is_failing) noexcept;

  void mark_dirty(chunk& c) {
    c.dirty = true;
    keep_reserve(true);
    if (on_disk->is_kept && !std::exchange(c.is_listed, true)) dirty_chunks.insert(c.number);
  }

  /// Null if the chunk is not in memory.
  chunk* find(index_t number) {
    const auto found = chunks.find(number);
    return found == chunks.end() ? nullptr : &found->second;
  }

  const handle share;
  cache_state& cache;
  const grid shape;
  const index_t bytes = shape.chunk_bytes();
  const index_t work_bytes;
  open_path entry;  // in the record of open files, which outlasts the store
  store_ptr on_disk;
  bool is_scratch = false;  // whether it is dropped where others are saved
  bool skips_host = false;
  bool is_closed_at_exit = false;
  std::unordered_map<index_t, chunk> chunks;
  std::set<index_t> dirty_chunks;      // only if its store is kept
  std::set<index_t> unrounded_chunks;  // written to a store that rounds, and perhaps in memory
  call_order calls;
  // Writes to the store are numbered, to know which ones a failed sync puts in doubt.
  index_t writes = 0, synced = 0;
  index_t last_write_gone = 0;  // of those whose elements have left memory
  bool is_torn = false;         // whether a call has failed halfway through it since the last flush
  bool has_last_call_failed = false;  // of those that write it
  index_t store_failures = 0;
  bool was_failure_thrown = false;  // whether the last write or flush threw its store's io_error

 private:
  void commit_changes(const char* call, held_lock& lock);
  void forget_if_clean(index_t number);
  void abandon(const std::string& cause);

  /// While it may have dirty chunks, the cache keeps room to encode one.
  void keep_reserve(bool wanted);

  bool keeps_reserve_ = false;
  bool is_abandoned_ = false;
  index_t committed_ = 0;  // of its writes
  const int exceptions_at_start_ = std::uncaught_exceptions();
  std::exception_ptr loss_;  // a failure that no later flush can make good
};

inline chunked& array_of(const selection& of) { return static_cast<chunked&>(*of.array); }

/// Brings the lists of evictable chunks up to date after a change, which may forget the chunk.
void refile(chunk& c);

/// Keeps a chunk from being forgotten.
class chunk_ref : non_copyable {
 public:
  explicit chunk_ref(chunk& c) : c_(c) { ++c.holders; }
  chunk_ref(chunked& array, index_t number) : chunk_ref(array.chunks[number]) {
    c_.array = &array;
    c_.number = number;
  }
  ~chunk_ref() {
    --c_.holders;
    refile(c_);
  }

  chunk& operator*() const { return c_; }
  chunk* operator->() const { return &c_; }

 private:
  chunk& c_;
};

/// Makes a chunk busy that was not.
class busy_scope : non_copyable {
 public:
  explicit busy_scope(chunk& c) : c_(c) {
    c.busy = true;
    refile(c);
  }
  ~busy_scope() {
    c_->busy = false;
    c_->array->cache.team.announce();
  }

 private:
  chunk_ref c_;
};

}  // namespace strata::inline STRATA_ABI::detail
