// Moves chunks, and boxes within them, between the tiers and the stores.
#include <strata/runtime/memory/blocking_copier.hpp>

#include "chunk_mover.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// Copies between a whole chunk and a dense box of it.
void copy_partial(const chunk_grid& g, const chunk_box& p, char* whole, char* box,
                  bool into_chunk) {
  whole += g.offset_in_chunk(p.offset) * g.size;
  for_each_run(g.rank, p.shape, g.chunk, p.room, [&](index_t in_chunk, index_t in_box, index_t n) {
    char* const ends[] = {whole + in_chunk * g.size, box + in_box * g.size};
    std::memcpy(ends[into_chunk ? 0 : 1], ends[into_chunk ? 1 : 0], n * g.size);
  });
}

void count_lookup(cache_state& cache, const chunk& c, tier from) {
  for (const tier t : every_tier) {
    if (t < from) continue;
    ++(c.copies[t] ? cache.pools[t].hits : cache.pools[t].misses);
    if (c.copies[t]) return;
  }
}

void make_only_copy(chunk& c, tier t) {
  for (const tier other : every_tier) {
    if (other != t) c.copies[other] = {};
  }
  c.array->mark_dirty(c);
  update_evictable(c);
}

}  // namespace

void chunk_mover::await_idle(const chunk& c) {
  while (c.busy) cache.workers.wait(lock);
}

// Event lists are passed by value, since other threads add to the originals while the lock is free.

void chunk_mover::copy(const pooled_memory& to, const pooled_memory& from, event_list after) {
  const bool uploads = to.where() == tier::device;
  const bool downloads = from.where() == tier::device;
  unlocked(lock, [&] {
    after.wait(call);
    if (uploads || downloads)
      return blocking_copier(call, cache.device).copy(to.data, from.data, to.bytes);
    std::memcpy(to.data, from.data, to.bytes);
  });
  if (uploads) cache.traffic.bytes_uploaded += to.bytes;
  if (downloads) cache.traffic.bytes_downloaded += to.bytes;
}

void chunk_mover::zero(const pooled_memory& m) {
  const raw_allocation all{m.data, m.bytes, cache.pools[m.where()].kind(), cache.device};
  unlocked(lock, [&] { blocking_copier(call, cache.device).zero(all); });
}

void chunk_mover::use_store(chunked_array& array, const chunk_box& p, char* data, bool writes,
                            event_list after) {
  const pooled_memory work = array.work_bytes > 0
                                 ? allocate(tier::host, array.work_bytes, purpose::work)
                                 : pooled_memory();
  bool has_succeeded = false;
  const scope_exit count_failure([&] { array.store_failures += has_succeeded ? 0 : 1; });
  const index_t moved = unlocked(lock, [&] {
    after.wait(call);
    cache.run_test_hook(writes ? cache_activity::writing : cache_activity::reading);
    alignas(16) char small[stack_work_bytes];
    char* const room = work ? work.data : small;
    return writes ? array.on_disk->write(p, data, room) : array.on_disk->read(p, data, room);
  });
  has_succeeded = true;
  (writes ? cache.traffic.bytes_written : cache.traffic.bytes_read) += moved;
}

void chunk_mover::write_back(chunk& c) {
  chunked_array& array = *c.array;
  const pooled_memory transfer =
      c.on_host_side() == nullptr ? transfer_buffer(array.bytes) : pooled_memory();
  if (transfer) copy(transfer, c.copies[tier::device], c.queued_writes);
  use_store(array, array.shape.whole(c.number), transfer ? transfer.data : c.on_host_side()->data,
            true, c.queued_writes);
  c.dirty = false;
  c.last_write = ++array.write_count;
  if (array.on_disk->rounds_values) array.unrounded_chunks.insert(c.number);
}

bool chunk_mover::save(chunked_array& array, index_t number, bool waits) {
  const chunk_ref c(array, number);
  while (c->busy || (waits && c->writers > 0)) cache.workers.wait(lock);
  if (c->writers > 0) return false;
  if (!c->dirty) return true;
  const busy_scope busy(*c);
  write_back(*c);
  return true;
}

/// Fills a new copy of a busy chunk.
void chunk_mover::load(chunk& c, const pooled_memory& to) {
  chunked_array& array = *c.array;
  const bool uploads = to.where() == tier::device;
  if (!c.is_resident() && array.on_disk->is_blank(c.number)) return zero(to);
  const auto read_into = [&](char* data) {
    use_store(array, array.shape.whole(c.number), data, false, {});
    if (decoded != nullptr) decoded->keep(lock, c.number, data);
  };
  if (!c.is_resident() && !uploads) return read_into(to.data);
  if (!uploads)
    return copy(to, c.on_host_side() ? *c.on_host_side() : c.copies[tier::device], c.queued_writes);

  pooled_memory transfer;
  if (!c.is_resident()) {
    transfer = transfer_buffer(array.bytes);
    read_into(transfer.data);
  } else if (!c.copies[tier::pinned] && !array.skips_host && has_room(tier::pinned, array.bytes)) {
    // Uploads are several times as fast from pinned memory, and the workers copy in parallel.
    transfer = allocate(tier::pinned, array.bytes, purpose::optional);
    if (transfer) copy(transfer, c.copies[tier::host], c.queued_writes);
  }
  copy(to, transfer ? transfer : *c.on_host_side(), c.queued_writes);
  if (!transfer || array.skips_host) return;
  const tier there = transfer.where();
  c.copies[there] = std::move(transfer);
}

chunk* chunk_mover::retain_if_resident(chunked_array& array, index_t number, tier t) {
  chunk* const c = array.find(number);
  if (c == nullptr || c->busy || !c->copies[t]) return nullptr;
  ++cache.pools[t].hits;
  ++c->retain_counts[t];
  update_evictable(*c);
  return c;
}

chunk& chunk_mover::fetch(chunked_array& array, index_t number, tier t) {
  const chunk_ref c(array, number);
  while (c->busy || c->is_being_fetched) cache.workers.wait(lock);
  if (retain_if_resident(array, number, t) != nullptr) return *c;
  c->is_being_fetched = true;
  const scope_exit arrived([&] {
    c->is_being_fetched = false;
    cache.workers.notify_waiters();
  });
  pooled_memory to = allocate(t, array.bytes);
  await_idle(*c);
  count_lookup(cache, *c, t);
  const busy_scope busy(*c);
  if (!c->copies[t]) {
    load(*c, to);
    c->copies[t] = std::move(to);
  }
  ++c->retain_counts[t];
  return *c;
}

void chunk_mover::release(chunk& c, tier t, const eviction_priority& priority) {
  --c.retain_counts[t];
  c.priority = priority;
  update_evictable(c);
  cache.workers.notify_waiters();
}

void chunk_mover::begin_writing(chunk& c, tier t) {
  await_idle(c);
  ++c.writers;
  make_only_copy(c, t);
}

void chunk_mover::install(chunked_array& array, index_t number, pooled_memory elements,
                          const eviction_priority& priority) {
  const chunk_ref c(array, number);
  const tier t = elements.where();
  while (c->busy || c->retain_counts[t] > 0) cache.workers.wait(lock);
  c->queued_writes = elements.users;
  c->copies[t] = std::move(elements);
  c->priority = priority;
  make_only_copy(*c, t);
  cache.workers.notify_waiters();
}

pooled_memory chunk_mover::read_partial(chunked_array& array, const chunk_box& p, tier t) {
  const chunk_ref c(array, p.chunk);
  const auto is_worthwhile = [&] {
    return !c->copies[t] && !c->is_being_fetched &&
           (c->on_host_side() != nullptr || array.on_disk->allows_partial_chunks ||
            (decoded != nullptr && decoded->has(p.chunk)));
  };
  if (!is_worthwhile()) return {};
  pooled_memory to = allocate(t, array.shape.bytes_in(p.room));
  await_idle(*c);
  if (!is_worthwhile()) return {};
  const busy_scope busy(*c);
  const pooled_memory transfer =
      t == tier::device ? transfer_buffer(to.bytes, purpose::optional) : pooled_memory();
  if (t == tier::device && !transfer) return {};
  count_lookup(cache, *c, t);
  char* const data = transfer ? transfer.data : to.data;
  if (const pooled_memory* const whole = c->on_host_side()) {
    unlocked(lock, [&] { copy_partial(array.shape, p, whole->data, data, false); });
  } else if (decoded != nullptr) {
    decoded->read(lock, p, data);
  } else {
    use_store(array, p, data, false, {});
  }
  if (transfer) copy(to, transfer, {});
  return to;
}

bool chunk_mover::write_partial(chunked_array& array, const chunk_box& p,
                                const pooled_memory& elements) {
  const chunk_ref c(array, p.chunk);
  const tier t = elements.where();
  await_idle(*c);
  if (c->copies[t]) return false;
  const busy_scope busy(*c);
  const pooled_memory transfer =
      t == tier::device ? transfer_buffer(elements.bytes, purpose::optional) : pooled_memory();
  if (t == tier::device && !transfer) return false;
  count_lookup(cache, *c, t);
  if (transfer) copy(transfer, elements, elements.users);
  char* const data = transfer ? transfer.data : elements.data;
  if (const pooled_memory* const whole = c->on_host_side()) {
    make_only_copy(*c, whole->where());
    unlocked(lock, [&] {
      elements.users.wait(call);
      copy_partial(array.shape, p, whole->data, data, true);
    });
  } else {
    use_store(array, p, data, true, elements.users);
    array.last_write_not_in_memory = ++array.write_count;
  }
  return true;
}

}  // namespace strata::inline STRATA_ABI::detail
