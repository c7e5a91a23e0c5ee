// Requests, retains and releases the chunks of a loop's accesses.
#include "prefetcher.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Work>
auto chunk_prefetcher::with_cache(cache_state& cache, const Work& work) {
  held_lock lock = cache.workers.hold();
  chunk_mover m{cache, lock, loop_.call};
  return work(m);
}

void chunk_prefetcher::open() {
  const cache_state* last = nullptr;
  for (const tier_demand& a : tiles_.demands) {
    lookahead& w = lookaheads_.emplace_back();
    with_cache(*a.cache, [&](chunk_mover& m) {
      const worker_pool::participant& participant = w.participant.emplace(a.cache->workers);
      if (std::exchange(last, a.cache) != a.cache) {
        is_nested_ = is_nested_ || participant.is_nested();
        ++a.cache->calls;
      }
      m.claim(a.where, a.need(), "this loop", !is_nested_);
      // Prefetching gets a quarter of the rest. More would evict what the loop has yet to reach.
      tier_pool& pool = a.cache->pools[a.where];
      const index_t rest =
          greater<index_t>(a.cache->capacity(a.where) - pool.claimed - a.transfer_bytes, 0);
      const index_t ahead = lesser(greater(rest / 4, rest >= 2 * a.chunks ? a.chunks : 0),
                                   a.chunks * 2 * a.cache->workers.size);
      pool.claimed += ahead;
      w.claimed = a.need() + ahead;
      w.limit = a.chunks + ahead;
    });
  }
}

char* chunk_prefetcher::buffer(std::size_t demand, index_t bytes) {
  if (bytes == 0) return nullptr;
  return with_cache(*tiles_.demands[demand].cache, [&](chunk_mover& m) {
    return lookaheads_[demand]
        .buffers.emplace_back(m.allocate(tiles_.demands[demand].where, bytes))
        .data;
  });
}

chunk_prefetcher::~chunk_prefetcher() {
  end_batch();
  for (std::size_t k = lookaheads_.size(); k-- > 0;) {
    const tier_demand& a = tiles_.demands[k];
    with_cache(*a.cache, [&](chunk_mover& m) {
      ref_ptr<event_state> end;
      for (pooled_memory& each : lookaheads_[k].buffers) record_use(m, each.users, a.where, end);
      a.cache->pools[a.where].claimed -= lookaheads_[k].claimed;
      lookaheads_.pop_back();
      m.adopt_fair_shares();
    });
  }
}

void chunk_prefetcher::begin_batch() {
  schedule_.finalize();
  fetches_.resize(schedule_.accesses.size());
  is_cancelled_ = false;
}

void chunk_prefetcher::end_batch() noexcept {
  is_cancelled_ = true;
  release_finished();
  // Release the chunks that have arrived first, since workers may be waiting for their memory.
  for (const bool waits : {false, true}) {
    for (std::size_t position = released_; position < requested_; ++position) {
      with_cache(cache_of(position), [&](chunk_mover& m) {
        while (waits && fetches_[position].is_awaited) m.cache.workers.wait(m.lock);
        ref_ptr<event_state> end;
        if (!fetches_[position].is_awaited) release(m, position, end, false);
      });
    }
  }
  for (lookahead& w : lookaheads_) w.in_flight = 0;
  requested_ = finished_ = released_ = 0;
  fetches_.clear();
  schedule_.clear();
}

index_t chunk_prefetcher::cost(std::size_t position) const {
  const chunk_access& t = schedule_.accesses[position];
  return t.chunk < 0 ? 0 : t.operand->array.bytes;
}

void chunk_prefetcher::request_ahead(std::size_t needed) {
  for (; requested_ < schedule_.accesses.size(); ++requested_) {
    lookahead& w = lookahead_of(requested_);
    const bool may = w.in_flight + cost(requested_) <= w.limit &&
                     schedule_.accesses[requested_].follows < static_cast<index_t>(finished_);
    if (!may && requested_ > needed) return;
    w.in_flight += cost(requested_);
    request(requested_);
  }
}

void chunk_prefetcher::request(std::size_t position) {
  const chunk_access& t = schedule_.accesses[position];
  fetch_state& fetch = fetches_[position];
  if (t.chunk < 0 || (t.is_partial && t.writes())) return;
  const mapped_operand& o = *t.operand;
  fetch.retained = with_cache(o.array.cache, [&](chunk_mover& m) {
    return m.retain_if_resident(o.array, t.chunk, o.use.where);
  });
  if (fetch.retained != nullptr) return;
  has_missed_ = true;
  release_finished();
  fetch.is_deferred = o.use.where == tier::host && fetch_timer_.should_fetch(o.array.bytes);
  if (fetch.is_deferred) return;
  with_cache(o.array.cache, [&](chunk_mover& m) {
    m.cache.workers.post([this, &t, &fetch](held_lock& lock) {
      chunk_mover own{t.operand->array.cache, lock, loop_.call, t.operand->decoded.get()};
      try {
        if (!is_cancelled_) prepare(own, t, fetch);
      } catch (...) {
        fetch.failure = std::current_exception();
      }
      fetch.is_awaited = false;
      --awaited_;
    });
    fetch.is_awaited = true;
    ++awaited_;
  });
}

void chunk_prefetcher::prepare(chunk_mover& m, const chunk_access& t, fetch_state& fetch) {
  const mapped_operand& o = *t.operand;
  if (t.discards_old) {
    // Use fresh memory, so that the old elements stay if the tile never runs.
    fetch.own = m.allocate(o.use.where, o.array.bytes);
    if (!t.is_whole) m.zero(fetch.own);
    return;
  }
  if (t.is_partial) fetch.own = m.read_partial(o.array, o.bounding_box(t.elements), o.use.where);
  if (!fetch.own) fetch.retained = &m.fetch(o.array, t.chunk, o.use.where);
}

untyped_view chunk_prefetcher::obtain(std::size_t position) {
  if (awaited_ == 0) throttle_.workers_were_idle();
  request_ahead(position);
  const chunk_access& t = schedule_.accesses[position];
  const mapped_operand& o = *t.operand;
  fetch_state& fetch = fetches_[position];
  char* const data = with_cache(o.array.cache, [&](chunk_mover& m) {
    if (std::exchange(fetch.is_deferred, false)) {
      m.decoded = o.decoded.get();
      fetch_timer_.time([&] { prepare(m, t, fetch); });
    }
    if (fetch.is_awaited && awaited_ > 1) throttle_.loop_waited();
    while (fetch.is_awaited) m.cache.workers.wait(m.lock);
    if (fetch.failure) std::rethrow_exception(fetch.failure);
    if (fetch.retained == nullptr) return fetch.own.data;
    if (t.writes()) m.begin_writing(*fetch.retained, o.use.where);
    fetch.is_writing = t.writes();
    return fetch.retained->copies[o.use.where].data;
  });
  const chunk_box box = t.is_partial && fetch.retained == nullptr ? o.bounding_box(t.elements)
                                                                  : o.array.shape.whole(t.chunk);
  return o.view_of_piece(t.elements, data, box.offset, box.room);
}

void chunk_prefetcher::write_partial(std::size_t position,
                                     const std::function<void(const untyped_view&)>& write) {
  request_ahead(position);
  has_missed_ = true;
  release_finished();
  const chunk_access& t = schedule_.accesses[position];
  const mapped_operand& o = *t.operand;
  fetch_state& fetch = fetches_[position];
  const chunk_box box = o.bounding_box(t.elements);
  with_cache(o.array.cache, [&](chunk_mover& m) {
    fetch.retained = m.retain_if_resident(o.array, t.chunk, o.use.where);
    if (fetch.retained != nullptr) return;
    fetch.own = m.allocate(o.use.where, o.array.shape.bytes_in(box.room));
    unlocked(m.lock,
             [&] { write(o.view_of_piece(t.elements, fetch.own.data, box.offset, box.room)); });
    ref_ptr<event_state> end;
    record_use(m, fetch.own.users, o.use.where, end);
    const bool is_written = m.write_partial(o.array, box, fetch.own);
    fetch.own = {};
    if (!is_written) fetch.retained = &m.fetch(o.array, t.chunk, o.use.where);
  });
  if (fetch.retained != nullptr) write(obtain(position));
  finish(position);
}

void chunk_prefetcher::finish(std::size_t position) {
  if (requested_ == position) request_ahead(position);
  lookahead_of(position).in_flight -= cost(position);
  finished_ = position + 1;
  // An event after each kernel would slow a loop that needs nothing moved.
  if (has_missed_ || !loop_.on_gpu) release_finished();
}

void chunk_prefetcher::release_finished() {
  // Record each event under the lock of the lists that get it, so that the lists stay in order.
  while (released_ < finished_) {
    with_cache(cache_of(released_), [&](chunk_mover& m) {
      for (ref_ptr<event_state> end; released_ < finished_ && &cache_of(released_) == &m.cache;)
        release(m, released_++, end, true);
    });
  }
}

/// Adds the GPU work queued so far to a list. `end` is the event for that work, made on first use.
void chunk_prefetcher::record_use(chunk_mover& m, event_list& events, tier t,
                                  ref_ptr<event_state>& end) const try {
  if (!loop_.on_gpu || t == tier::host) return;
  if (!end) end = event_state::at_end_of(m.call, this_thread.current);
  add_event(events, end);
} catch (const device_error&) {  // NOLINT(bugprone-empty-catch): the loop's last wait reports it
}

void chunk_prefetcher::release(chunk_mover& m, std::size_t position, ref_ptr<event_state>& end,
                               bool is_done) {
  const chunk_access& t = schedule_.accesses[position];
  const mapped_operand& o = *t.operand;
  fetch_state& fetch = fetches_[position];
  const eviction_priority priority =
      t.next >= 0 ? cache_state::priority_for_use_at(t.next) : m.cache.priority_after_use();
  if (chunk* const c = std::exchange(fetch.retained, nullptr)) {
    record_use(m, c->copies[o.use.where].users, o.use.where, end);
    if (fetch.is_writing) record_use(m, c->queued_writes, o.use.where, end);
    c->writers -= fetch.is_writing ? 1 : 0;
    m.release(*c, o.use.where, priority);
  } else if (fetch.own) {
    record_use(m, fetch.own.users, o.use.where, end);
    if (t.discards_old && is_done) m.install(o.array, t.chunk, std::move(fetch.own), priority);
    fetch.own = {};
  }
}

}  // namespace strata::inline STRATA_ABI::detail
