// Moving chunks, and parts of them, between the tiers and their stores.
#include <strata/runtime/memory/blocking_copier.hpp>

#include "chunk_mover.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// Copies between a chunk and a dense part of it.
void copy_part(const grid& g, const chunk_box& p, char* whole, char* part, bool into_chunk) {
  whole += g.offset_in_chunk(p.offset) * g.size;
  for_each_run(g.rank, p.shape, g.chunk, p.room, [&](index_t in_chunk, index_t in_part, index_t n) {
    char* const ends[] = {whole + in_chunk * g.size, part + in_part * g.size};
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

void keep_only(chunk& c, tier t) {
  for (const tier other : every_tier) {
    if (other != t) c.copies[other] = {};
  }
  c.array->mark_dirty(c);
  refile(c);
}

}  // namespace

void chunk_mover::await_idle(const chunk& c) {
  while (c.busy) cache.team.wait(lock);
}

// Fences are taken by value, since other threads extend the originals.

void chunk_mover::copy(const memory& to, const memory& from, event_list after) {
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

void chunk_mover::zero(const memory& m) {
  const raw_allocation all{m.data, m.bytes, cache.pools[m.where()].kind(), cache.device};
  unlocked(lock, [&] { blocking_copier(call, cache.device).zero(all); });
}

void chunk_mover::use_store(chunked& array, const chunk_box& p, char* data, bool writes,
                            event_list after) {
  const memory work =
      array.work_bytes > 0 ? allocate(tier::host, array.work_bytes, purpose::work) : memory();
  bool has_succeeded = false;
  const on_exit count_failure([&] { array.store_failures += has_succeeded ? 0 : 1; });
  const index_t moved = unlocked(lock, [&] {
    after.wait(call);
    cache.precede(writes ? activity::writing : activity::reading);
    alignas(16) char small[small_work];
    char* const room = work ? work.data : small;
    return writes ? array.on_disk->write(p, data, room) : array.on_disk->read(p, data, room);
  });
  has_succeeded = true;
  (writes ? cache.traffic.bytes_written : cache.traffic.bytes_read) += moved;
}

void chunk_mover::write_back(chunk& c) {
  chunked& array = *c.array;
  const memory through = c.on_host_side() == nullptr ? passage(array.bytes) : memory();
  if (through) copy(through, c.copies[tier::device], c.writes);
  use_store(array, array.shape.whole(c.number), through ? through.data : c.on_host_side()->data,
            true, c.writes);
  c.dirty = false;
  c.last_write = ++array.writes;
  if (array.on_disk->rounds_values) array.unrounded_chunks.insert(c.number);
}

bool chunk_mover::save(chunked& array, index_t number, bool waits) {
  const chunk_ref c(array, number);
  while (c->busy || (waits && c->writers > 0)) cache.team.wait(lock);
  if (c->writers > 0) return false;
  if (!c->dirty) return true;
  const busy_scope busy(*c);
  write_back(*c);
  return true;
}

/// Fills a new copy of a busy chunk.
void chunk_mover::load(chunk& c, const memory& to) {
  chunked& array = *c.array;
  const bool uploads = to.where() == tier::device;
  if (!c.is_resident() && array.on_disk->is_blank(c.number)) return zero(to);
  const auto read_into = [&](char* data) {
    use_store(array, array.shape.whole(c.number), data, false, {});
    if (decoded != nullptr) decoded->keep(lock, c.number, data);
  };
  if (!c.is_resident() && !uploads) return read_into(to.data);
  if (!uploads)
    return copy(to, c.on_host_side() ? *c.on_host_side() : c.copies[tier::device], c.writes);

  memory through;
  if (!c.is_resident()) {
    through = passage(array.bytes);
    read_into(through.data);
  } else if (!c.copies[tier::pinned] && !array.skips_host && has_room(tier::pinned, array.bytes)) {
    // The bus is several times as fast from pinned memory, and threads copy side by side.
    through = allocate(tier::pinned, array.bytes, purpose::optional);
    if (through) copy(through, c.copies[tier::host], c.writes);
  }
  copy(to, through ? through : *c.on_host_side(), c.writes);
  if (!through || array.skips_host) return;
  const tier there = through.where();
  c.copies[there] = std::move(through);
}

chunk* chunk_mover::pin_if_there(chunked& array, index_t number, tier t) {
  chunk* const c = array.find(number);
  if (c == nullptr || c->busy || !c->copies[t]) return nullptr;
  ++cache.pools[t].hits;
  ++c->pins[t];
  refile(*c);
  return c;
}

chunk& chunk_mover::fetch(chunked& array, index_t number, tier t) {
  const chunk_ref c(array, number);
  while (c->busy || c->expected) cache.team.wait(lock);
  if (pin_if_there(array, number, t) != nullptr) return *c;
  c->expected = true;
  const on_exit arrived([&] {
    c->expected = false;
    cache.team.announce();
  });
  memory to = allocate(t, array.bytes);
  await_idle(*c);
  count_lookup(cache, *c, t);
  const busy_scope busy(*c);
  if (!c->copies[t]) {
    load(*c, to);
    c->copies[t] = std::move(to);
  }
  ++c->pins[t];
  return *c;
}

void chunk_mover::unpin(chunk& c, tier t, const urgency& need) {
  --c.pins[t];
  c.need = need;
  refile(c);
  cache.team.announce();
}

void chunk_mover::begin_writing(chunk& c, tier t) {
  await_idle(c);
  ++c.writers;
  keep_only(c, t);
}

void chunk_mover::install(chunked& array, index_t number, memory elements, const urgency& need) {
  const chunk_ref c(array, number);
  const tier t = elements.where();
  while (c->busy || c->pins[t] > 0) cache.team.wait(lock);
  c->writes = elements.users;
  c->copies[t] = std::move(elements);
  c->need = need;
  keep_only(*c, t);
  cache.team.announce();
}

memory chunk_mover::read_part(chunked& array, const chunk_box& p, tier t) {
  const chunk_ref c(array, p.chunk);
  const auto pays = [&] {
    return !c->copies[t] && !c->expected &&
           (c->on_host_side() != nullptr || array.on_disk->serves_parts ||
            (decoded != nullptr && decoded->has(p.chunk)));
  };
  if (!pays()) return {};
  memory to = allocate(t, array.shape.bytes_in(p.room));
  await_idle(*c);
  if (!pays()) return {};
  const busy_scope busy(*c);
  const memory through = t == tier::device ? passage(to.bytes, purpose::optional) : memory();
  if (t == tier::device && !through) return {};
  count_lookup(cache, *c, t);
  char* const data = through ? through.data : to.data;
  if (const memory* const whole = c->on_host_side()) {
    unlocked(lock, [&] { copy_part(array.shape, p, whole->data, data, false); });
  } else if (decoded != nullptr) {
    decoded->read(lock, p, data);
  } else {
    use_store(array, p, data, false, {});
  }
  if (through) copy(to, through, {});
  return to;
}

bool chunk_mover::write_part(chunked& array, const chunk_box& p, const memory& elements) {
  const chunk_ref c(array, p.chunk);
  const tier t = elements.where();
  await_idle(*c);
  if (c->copies[t]) return false;
  const busy_scope busy(*c);
  const memory through = t == tier::device ? passage(elements.bytes, purpose::optional) : memory();
  if (t == tier::device && !through) return false;
  count_lookup(cache, *c, t);
  if (through) copy(through, elements, elements.users);
  char* const data = through ? through.data : elements.data;
  if (const memory* const whole = c->on_host_side()) {
    keep_only(*c, whole->where());
    unlocked(lock, [&] {
      elements.users.wait(call);
      copy_part(array.shape, p, whole->data, data, true);
    });
  } else {
    use_store(array, p, data, true, elements.users);
    array.last_write_gone = ++array.writes;
  }
  return true;
}

}  // namespace strata::inline STRATA_ABI::detail
