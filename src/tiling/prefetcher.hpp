// supply: brings the chunks of a schedule to a loop ahead of its need, within the loop's claims.
#pragma once

#include <atomic>

#include "../cache/chunk_mover.hpp"
#include "fetch_timer.hpp"
#include "schedule.hpp"
#include "thread_throttle.hpp"

namespace strata::inline STRATA_ABI::detail {

/// For the loop's own thread, which holds no lock.
class chunk_prefetcher : non_copyable {
 public:
  chunk_prefetcher(const tiered_loop& l, const tiling& tiles, schedule& plan)
      : loop_(l), tiles_(tiles), plan_(plan) {}
  /// Waits for the workers, and gives everything back.
  ~chunk_prefetcher();

  /// Claims memory, waiting for other loops if it must. Throws memory_error.
  void open();
  /// Memory that lasts as long as the loop, from an account's buffers.
  char* buffer(std::size_t account, index_t bytes);

  /// Whether the loop is inside another of the same cache.
  bool is_nested() const { return is_nested_; }

  void begin_batch();
  /// Where the elements of a touch are, once they have come. Touches go in their order.
  placement obtain(std::size_t place);
  /// Ends a touch, whose work is done or queued.
  void finish(std::size_t place);
  /// Ends one that writes a part, by `write(where)`.
  void write_part(std::size_t place, const std::function<void(const placement&)>& write);
  /// Unpins what `finish` has left pinned.
  void catch_up();
  void end_batch() noexcept;

 private:
  struct delivery {
    bool is_awaited = false;   // from a worker
    bool is_deferred = false;  // until the loop needs it, and fetches it itself
    std::exception_ptr failure;
    chunk* pinned = nullptr;
    bool is_writing = false;
    memory own;  // a part, or a fresh chunk
  };

  struct window {
    std::optional<worker_pool::member> member;
    index_t claimed = 0, limit = 0, in_flight = 0;
    std::vector<memory> buffers;
  };

  template <class Work>
  auto with_cache(cache_state& cache, const Work& work);
  cache_state& cache_of(std::size_t place) const {
    return plan_.touches[place].operand->array.cache;
  }
  window& window_of(std::size_t place) {
    return windows_[tiles_.account_of(plan_.touches[place].operand)];
  }
  index_t cost(std::size_t place) const;
  void look_ahead(std::size_t needed);
  void request(std::size_t place);
  static void prepare(chunk_mover& m, const touch& t, delivery& d);
  void release(chunk_mover& m, std::size_t place, ref_ptr<event_state>& end, bool is_done);
  void note(chunk_mover& m, event_list& f, tier t, ref_ptr<event_state>& end) const;

  const tiered_loop& loop_;
  const tiling& tiles_;
  schedule& plan_;
  std::deque<window> windows_;
  std::vector<delivery> deliveries_;
  std::size_t requested_ = 0, finished_ = 0, released_ = 0;
  bool is_nested_ = false, has_missed_ = false;
  std::atomic<int> awaited_ = 0;  // deliveries
  thread_throttle pace_;
  fetch_timer own_fetches_;
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace strata::inline STRATA_ABI::detail
