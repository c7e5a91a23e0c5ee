#include "prefetcher.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Work>
auto chunk_prefetcher::with_cache(cache_state& cache, const Work& work) {
  held_lock lock = cache.team.hold();
  chunk_mover m{cache, lock, loop_.call};
  return work(m);
}

void chunk_prefetcher::open() {
  const cache_state* last = nullptr;
  for (const account& a : tiles_.accounts) {
    window& w = windows_.emplace_back();
    with_cache(*a.cache, [&](chunk_mover& m) {
      const worker_pool::member& member = w.member.emplace(a.cache->team);
      if (std::exchange(last, a.cache) != a.cache) {
        is_nested_ = is_nested_ || member.is_nested();
        ++a.cache->calls;
      }
      m.claim(a.where, a.need(), "this loop", !is_nested_);
      // Prefetching gets a quarter of the rest: more would evict what the loop has yet to reach.
      tier_pool& pool = a.cache->pools[a.where];
      const index_t rest =
          greater<index_t>(a.cache->capacity(a.where) - pool.claimed - a.passage, 0);
      const index_t ahead = lesser(greater(rest / 4, rest >= 2 * a.chunks ? a.chunks : 0),
                                   a.chunks * 2 * a.cache->team.size);
      pool.claimed += ahead;
      w.claimed = a.need() + ahead;
      w.limit = a.chunks + ahead;
    });
  }
}

char* chunk_prefetcher::buffer(std::size_t account, index_t bytes) {
  if (bytes == 0) return nullptr;
  return with_cache(*tiles_.accounts[account].cache, [&](chunk_mover& m) {
    return windows_[account]
        .buffers.emplace_back(m.allocate(tiles_.accounts[account].where, bytes))
        .data;
  });
}

chunk_prefetcher::~chunk_prefetcher() {
  end_batch();
  for (std::size_t k = windows_.size(); k-- > 0;) {
    const account& a = tiles_.accounts[k];
    with_cache(*a.cache, [&](chunk_mover& m) {
      ref_ptr<event_state> end;
      for (memory& each : windows_[k].buffers) note(m, each.users, a.where, end);
      a.cache->pools[a.where].claimed -= windows_[k].claimed;
      windows_.pop_back();
      m.adopt_shares();
    });
  }
}

void chunk_prefetcher::begin_batch() {
  plan_.settle();
  deliveries_.resize(plan_.touches.size());
  is_cancelled_ = false;
}

void chunk_prefetcher::end_batch() noexcept {
  is_cancelled_ = true;
  catch_up();
  // What is here goes first, since workers may be waiting for its memory.
  for (const bool waits : {false, true}) {
    for (std::size_t place = released_; place < requested_; ++place) {
      with_cache(cache_of(place), [&](chunk_mover& m) {
        while (waits && deliveries_[place].is_awaited) m.cache.team.wait(m.lock);
        ref_ptr<event_state> end;
        if (!deliveries_[place].is_awaited) release(m, place, end, false);
      });
    }
  }
  for (window& w : windows_) w.in_flight = 0;
  requested_ = finished_ = released_ = 0;
  deliveries_.clear();
  plan_.clear();
}

index_t chunk_prefetcher::cost(std::size_t place) const {
  const touch& t = plan_.touches[place];
  return t.chunk < 0 ? 0 : t.operand->array.bytes;
}

void chunk_prefetcher::look_ahead(std::size_t needed) {
  for (; requested_ < plan_.touches.size(); ++requested_) {
    window& w = window_of(requested_);
    const bool may = w.in_flight + cost(requested_) <= w.limit &&
                     plan_.touches[requested_].follows < static_cast<index_t>(finished_);
    if (!may && requested_ > needed) return;
    w.in_flight += cost(requested_);
    request(requested_);
  }
}

void chunk_prefetcher::request(std::size_t place) {
  const touch& t = plan_.touches[place];
  delivery& d = deliveries_[place];
  if (t.chunk < 0 || (t.as_part && t.writes())) return;
  const tiled_operand& o = *t.operand;
  d.pinned = with_cache(
      o.array.cache, [&](chunk_mover& m) { return m.pin_if_there(o.array, t.chunk, o.use.where); });
  if (d.pinned != nullptr) return;
  has_missed_ = true;
  catch_up();
  d.is_deferred = o.use.where == tier::host && own_fetches_.takes(o.array.bytes);
  if (d.is_deferred) return;
  with_cache(o.array.cache, [&](chunk_mover& m) {
    m.cache.team.post([this, &t, &d](held_lock& lock) {
      chunk_mover own{t.operand->array.cache, lock, loop_.call, t.operand->decoded.get()};
      try {
        if (!is_cancelled_) prepare(own, t, d);
      } catch (...) {
        d.failure = std::current_exception();
      }
      d.is_awaited = false;
      --awaited_;
    });
    d.is_awaited = true;
    ++awaited_;
  });
}

void chunk_prefetcher::prepare(chunk_mover& m, const touch& t, delivery& d) {
  const tiled_operand& o = *t.operand;
  if (t.is_fresh) {
    // Its own memory, so that the old elements stay if the tile never runs.
    d.own = m.allocate(o.use.where, o.array.bytes);
    if (!t.is_whole) m.zero(d.own);
    return;
  }
  if (t.as_part) d.own = m.read_part(o.array, o.hull(t.elements), o.use.where);
  if (!d.own) d.pinned = &m.fetch(o.array, t.chunk, o.use.where);
}

placement chunk_prefetcher::obtain(std::size_t place) {
  if (awaited_ == 0) pace_.was_waited_for();
  look_ahead(place);
  const touch& t = plan_.touches[place];
  const tiled_operand& o = *t.operand;
  delivery& d = deliveries_[place];
  char* const data = with_cache(o.array.cache, [&](chunk_mover& m) {
    if (std::exchange(d.is_deferred, false)) {
      m.decoded = o.decoded.get();
      own_fetches_.time([&] { prepare(m, t, d); });
    }
    if (d.is_awaited && awaited_ > 1) pace_.waited();
    while (d.is_awaited) m.cache.team.wait(m.lock);
    if (d.failure) std::rethrow_exception(d.failure);
    if (d.pinned == nullptr) return d.own.data;
    if (t.writes()) m.begin_writing(*d.pinned, o.use.where);
    d.is_writing = t.writes();
    return d.pinned->copies[o.use.where].data;
  });
  const chunk_box box =
      t.as_part && d.pinned == nullptr ? o.hull(t.elements) : o.array.shape.whole(t.chunk);
  return o.placed(t.elements, data, box.offset, box.room);
}

void chunk_prefetcher::write_part(std::size_t place,
                                  const std::function<void(const placement&)>& write) {
  look_ahead(place);
  has_missed_ = true;
  catch_up();
  const touch& t = plan_.touches[place];
  const tiled_operand& o = *t.operand;
  delivery& d = deliveries_[place];
  const chunk_box box = o.hull(t.elements);
  with_cache(o.array.cache, [&](chunk_mover& m) {
    d.pinned = m.pin_if_there(o.array, t.chunk, o.use.where);
    if (d.pinned != nullptr) return;
    d.own = m.allocate(o.use.where, o.array.shape.bytes_in(box.room));
    unlocked(m.lock, [&] { write(o.placed(t.elements, d.own.data, box.offset, box.room)); });
    ref_ptr<event_state> end;
    note(m, d.own.users, o.use.where, end);
    const bool is_written = m.write_part(o.array, box, d.own);
    d.own = {};
    if (!is_written) d.pinned = &m.fetch(o.array, t.chunk, o.use.where);
  });
  if (d.pinned != nullptr) write(obtain(place));
  finish(place);
}

void chunk_prefetcher::finish(std::size_t place) {
  if (requested_ == place) look_ahead(place);
  window_of(place).in_flight -= cost(place);
  finished_ = place + 1;
  // An event after each kernel would slow a loop that needs nothing moved.
  if (has_missed_ || !loop_.on_gpu) catch_up();
}

void chunk_prefetcher::catch_up() {
  // A marker is made under the lock of the fences that get it, so that they get markers in order.
  while (released_ < finished_) {
    with_cache(cache_of(released_), [&](chunk_mover& m) {
      for (ref_ptr<event_state> end; released_ < finished_ && &cache_of(released_) == &m.cache;)
        release(m, released_++, end, true);
    });
  }
}

/// Adds the work queued so far to a fence. `end` is that point, once it has been needed.
void chunk_prefetcher::note(chunk_mover& m, event_list& f, tier t, ref_ptr<event_state>& end) const
    try {
  if (!loop_.on_gpu || t == tier::host) return;
  if (!end) end = event_state::at_end_of(m.call, this_thread.current);
  extend(f, end);
} catch (const device_error&) {  // NOLINT(bugprone-empty-catch): the loop's last wait reports it
}

void chunk_prefetcher::release(chunk_mover& m, std::size_t place, ref_ptr<event_state>& end,
                               bool is_done) {
  const touch& t = plan_.touches[place];
  const tiled_operand& o = *t.operand;
  delivery& d = deliveries_[place];
  const urgency need = t.next >= 0 ? cache_state::planned_at(t.next) : m.cache.after_use();
  if (chunk* const c = std::exchange(d.pinned, nullptr)) {
    note(m, c->copies[o.use.where].users, o.use.where, end);
    if (d.is_writing) note(m, c->writes, o.use.where, end);
    c->writers -= d.is_writing ? 1 : 0;
    m.unpin(*c, o.use.where, need);
  } else if (d.own) {
    note(m, d.own.users, o.use.where, end);
    if (t.is_fresh && is_done) m.install(o.array, t.chunk, std::move(d.own), need);
    d.own = {};
  }
}

}  // namespace strata::inline STRATA_ABI::detail
