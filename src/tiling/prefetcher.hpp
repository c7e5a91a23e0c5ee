// Has the workers fetch a schedule's chunks before the loop needs them, within the loop's claims.
#pragma once

#include <atomic>

#include "../cache/chunk_mover.hpp"
#include "fetch_timer.hpp"
#include "schedule.hpp"
#include "thread_throttle.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Only the loop's thread calls it, with no lock held. A `position` is an index into the schedule's
/// accesses, each of which is requested, obtained, finished and released in that order.
class chunk_prefetcher : non_copyable {
 public:
  chunk_prefetcher(const tiered_loop& l, const tiling& tiles, schedule& plan)
      : loop_(l), tiles_(tiles), schedule_(plan) {}
  /// Waits for the workers, and releases all chunks, buffers and claims.
  ~chunk_prefetcher();

  /// Claims memory, waiting for other loops if it must. Throws memory_error.
  void open();
  /// Allocates one of the buffers that a demand has counted. It lasts as long as the loop.
  char* buffer(std::size_t demand, index_t bytes);

  /// Whether the loop is inside another of the same cache.
  bool is_nested() const { return is_nested_; }

  void begin_batch();
  /// Waits for the elements of an access, and returns where they are. Positions must come in order.
  untyped_view obtain(std::size_t position);
  /// Ends an access whose work is done or queued. Its chunk may stay retained for a while.
  void finish(std::size_t position);
  /// Obtains memory for an access that writes less than a chunk, calls `write` on it, and finishes.
  void write_partial(std::size_t position, const std::function<void(const untyped_view&)>& write);
  void release_finished();
  void end_batch() noexcept;

 private:
  struct fetch_state {
    bool is_awaited = false;   // a worker is fetching it
    bool is_deferred = false;  // the loop will fetch it itself
    std::exception_ptr failure;
    chunk* retained = nullptr;
    bool is_writing = false;
    pooled_memory own;  // a partial chunk, or fresh memory for a whole one
  };

  /// The loop's hold on one tier of one cache. Up to `limit` bytes of chunks may be `in_flight`,
  /// which is from their request until they are finished.
  struct lookahead {
    std::optional<worker_pool::participant> participant;
    index_t claimed = 0, limit = 0, in_flight = 0;
    std::vector<pooled_memory> buffers;
  };

  template <class Work>
  auto with_cache(cache_state& cache, const Work& work);
  cache_state& cache_of(std::size_t position) const {
    return schedule_.accesses[position].operand->array.cache;
  }
  lookahead& lookahead_of(std::size_t position) {
    return lookaheads_[tiles_.demand_of(schedule_.accesses[position].operand)];
  }
  index_t cost(std::size_t position) const;
  void request_ahead(std::size_t needed);
  void request(std::size_t position);
  static void prepare(chunk_mover& m, const chunk_access& t, fetch_state& fetch);
  void release(chunk_mover& m, std::size_t position, ref_ptr<event_state>& end, bool is_done);
  void record_use(chunk_mover& m, event_list& events, tier t, ref_ptr<event_state>& end) const;

  const tiered_loop& loop_;
  const tiling& tiles_;
  schedule& schedule_;
  std::deque<lookahead> lookaheads_;
  std::vector<fetch_state> fetches_;
  std::size_t requested_ = 0, finished_ = 0, released_ = 0;
  bool is_nested_ = false, has_missed_ = false;
  std::atomic<int> awaited_ = 0;  // fetches that workers have yet to complete
  thread_throttle throttle_;
  fetch_timer fetch_timer_;
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace strata::inline STRATA_ABI::detail
