// Finds memory within a cache's budgets, and evicts chunks to make room.
#include <strata/runtime/memory/blocking_copier.hpp>

#include "chunk_mover.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// Whether the chunk has another copy on the host's side, so that this one can simply be dropped.
bool is_redundant(chunk& c, tier t) {
  return t == tier::device ? c.on_host_side() != nullptr
                           : c.copies[tier::pinned] && c.copies[tier::host];
}

}  // namespace

void chunk_mover::refuse(tier t, index_t bytes, const char* what) const {
  const tier_pool& pool = cache.pools[t];
  const index_t beside = cache.reserve(t) + pool.leased;
  fail<memory_error>(call, ": ", what, " needs a ", pool.name(), " budget of at least ",
                     bytes + beside, " bytes, but it is ", pool.budget,
                     pool.leased > 0 ? message("; leases hold ", pool.leased).c_str() : "");
}

void chunk_mover::claim(tier t, index_t bytes, const char* what, bool may_wait) {
  tier_pool& pool = cache.pools[t];
  while (bytes > 0 && pool.claimed + bytes > cache.capacity(t)) {
    if (pool.raise_budget(cache.reserve(t) + (may_wait ? pool.leased : pool.claimed) + bytes))
      continue;
    if (pool.leased + bytes > cache.capacity(t)) refuse(t, bytes, what);
    if (!may_wait) refuse(t, bytes + pool.claimed - pool.leased, what);
    cache.workers.wait(lock);
  }
  pool.claimed += bytes;
}

void chunk_mover::adopt_fair_shares() noexcept {
  for (tier_pool& pool : cache.pools) {
    if (!pool.is_default || (pool.budget == pool.fair_share && pool.peak <= pool.fair_share))
      continue;
    const index_t held = pool.claimed + cache.reserve(pool.where);
    pool.budget = lesser(greater(pool.fair_share, held), pool.ceiling);
    while (pool.used + pool.idle > pool.budget) {
      if (free_some_idle(pool, false)) continue;
      // Evicting could wait for a running loop. That loop evicts by itself, and again at its end.
      const auto is_in_loop = [](const tier_pool& p) { return p.claimed > p.leased; };
      if (std::ranges::any_of(cache.pools, is_in_loop)) break;
      try {
        const worker_pool::participant participant(cache.workers);
        chunk* const next = next_victim(pool.where, max_index, {}, true);
        if (next == nullptr) break;
        evict(*next, pool.where);
      } catch (const std::exception&) {
        break;  // the chunk stays, and the next call that needs its room reports the failure
      }
    }
    pool.peak = lesser(pool.peak, greater(pool.budget, pool.used + pool.idle));
    cache.workers.notify_waiters();
  }
}

bool chunk_mover::has_room(tier t, index_t bytes) const {
  return bytes <= cache.capacity(t) - cache.pools[t].claimed;
}

void chunk_mover::free(tier_pool& pool, allocation a) noexcept {
  const worker_pool::participant participant(cache.workers);  // others may wait for this memory
  const index_t bytes = a.bytes;
  unlocked(lock, [&] {
    try {
      a.users.wait(call);
      if (!a.is_foreign)
        blocking_copier(call, cache.device).free({a.data, bytes, pool.kind(), cache.device});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failed GPU reports itself
    }
    a = {};
  });
  pool.used -= bytes;
  cache.workers.notify_waiters();
}

void chunk_mover::free_foreign() noexcept {
  for (tier_pool& pool : cache.pools) {
    while (std::optional<allocation> a = pool.take_idle(0)) free(pool, std::move(*a));
  }
}

/// The chunk with the lowest priority whose eviction needs less work memory than `work_below`, or
/// null. Unless a chunk `must_go`, it looks at only a few, since none in the tier may qualify.
chunk* chunk_mover::next_victim(tier t, index_t work_below,
                                const std::set<const chunked_array*>& unwritable,
                                bool must_go) const {
  index_t tries = must_go ? max_index : 16;
  for (const auto& [priority, c] : cache.pools[t].evictable) {
    if (tries-- == 0) break;
    if (!c->dirty || is_redundant(*c, t)) return c;
    if (c->array->work_bytes < work_below && !unwritable.contains(c->array)) return c;
  }
  return nullptr;
}

/// Frees one idle allocation, and returns whether it did. Fresh memory is slow to get, so while a
/// chunk can be evicted instead, the pool keeps a little idle memory of recently requested sizes.
bool chunk_mover::free_some_idle(tier_pool& pool, bool can_evict) {
  const bool keeps = can_evict && pool.idle <= pool.budget / 8;
  std::optional<allocation> a = pool.take_stale(keeps ? 8 * cache.workers.size : 0);
  if (a) free(pool, std::move(*a));
  return a.has_value();
}

pooled_memory chunk_mover::allocate(tier t, index_t bytes, purpose why) {
  tier_pool& pool = cache.pools[t];
  cache.run_test_hook(cache_activity::allocating);
  ++pool.requests;
  constexpr int most_failures = 8;
  for (int failures = 0;;) {
    pooled_memory room = make_room(t, bytes, why);
    if (!room || room.data != nullptr || why == purpose::room) return room;
    try {
      room.data = unlocked(
          lock, [&] { return blocking_copier(call, cache.device).allocate(pool.kind(), bytes); });
      room.is_foreign = false;
      return room;
    } catch (const memory_error&) {
      // Others have taken memory that was free when the default budget was set. Lower the budget.
      const index_t held = pool.used + pool.idle - bytes;
      const index_t least = pool.claimed + cache.reserve(t);
      const index_t lower = greater(lesser(held, pool.budget) / 8 * 7, least);
      if (!pool.is_default || lower >= pool.budget || lower < bytes + cache.reserve(t) ||
          ++failures > most_failures)
        throw;
      pool.budget = pool.fair_share = lower;
    }
  }
}

pooled_memory chunk_mover::make_room(tier t, index_t bytes, purpose why) {
  tier_pool& pool = cache.pools[t];
  // An array that cannot be written keeps its chunks. Only calls that need their room fail.
  std::set<const chunked_array*> unwritable;
  std::exception_ptr failure;
  for (;;) {
    const index_t reserve = why == purpose::work ? 0 : cache.reserve(t);
    if (bytes > pool.budget - reserve) {
      if (why == purpose::optional) return {};
      if (pool.raise_budget(bytes + reserve)) continue;
      refuse(t, why == purpose::work ? 0 : bytes, "a chunk");
    }
    if (pool.used + pool.idle > pool.budget && free_some_idle(pool, false)) continue;
    // Where possible, leave a work reserve for each worker, so that they encode in parallel.
    const index_t left = pool.budget - pool.used - bytes;
    const index_t wished = clamped(pool.budget / 8, reserve, reserve * cache.workers.size);
    chunk* const next =
        left < greater(wished, pool.idle)
            ? next_victim(t, why == purpose::work ? bytes : max_index, unwritable, left < reserve)
            : nullptr;
    if (left >= (next != nullptr ? wished : reserve)) {
      if (std::optional<allocation> a =
              why == purpose::room ? std::nullopt : pool.take_idle(bytes)) {
        pooled_memory reused(pool, std::move(*a));
        if (!reused.users.events.empty()) unlocked(lock, [&] { reused.users.wait(call); });
        reused.users = {};
        return reused;
      }
      if (left >= pool.idle) break;
      if (free_some_idle(pool, next != nullptr && why != purpose::room)) continue;
    }
    if (next != nullptr) {
      const chunked_array* const array = next->array;
      try {
        evict(*next, t);
      } catch (const io_error&) {
        unwritable.insert(array);
        failure = std::current_exception();
      }
    } else if (why == purpose::optional) {
      return {};
    } else if (!cache.workers.wait_for_memory(lock)) {
      if (failure) std::rethrow_exception(failure);
      if (pool.raise_budget(pool.used + bytes + reserve)) continue;
      refuse(t, bytes + pool.used - pool.leased, "moving a chunk");
    }
  }
  pool.used += bytes;
  pool.peak = greater(pool.peak, pool.used + pool.idle);
  return {pool, {nullptr, bytes, {}, true, {}}};
}

pooled_memory chunk_mover::transfer_buffer(index_t bytes, purpose why) {
  for (;;) {
    for (const tier t : {tier::pinned, tier::host}) {
      if (pooled_memory m = has_room(t, bytes) ? allocate(t, bytes, why) : pooled_memory())
        return m;
    }
    if (why == purpose::optional) return {};
    if (!cache.workers.wait_for_memory(lock)) {
      const auto widens = [&](tier t) {
        return cache.pools[t].raise_budget(cache.pools[t].claimed + cache.reserve(t) + bytes);
      };
      if (widens(tier::pinned) || widens(tier::host)) continue;
      const tier t = cache.pools[tier::pinned].budget > 0 ? tier::pinned : tier::host;
      refuse(t, bytes + cache.pools[t].claimed - cache.pools[t].leased,
             "moving a chunk to or from the device");
    }
  }
}

void chunk_mover::evict(chunk& c, tier t) {
  const busy_scope busy(c);
  const chunked_array& array = *c.array;
  const tier_pool& below = cache.pools[tier::host];
  const bool must_keep = c.dirty && !array.is_scratch;
  if (is_redundant(c, t) || array.is_scratch) {
  } else if (t == tier::device && must_keep && !array.skips_host) {
    pooled_memory lower = transfer_buffer(array.bytes);
    copy(lower, c.copies[t], c.queued_writes);
    const tier there = lower.where();
    c.copies[there] = std::move(lower);
  } else {
    // A clean chunk moves down to the host tier only if that evicts nothing there.
    const bool descends =
        t == tier::pinned && !array.skips_host && has_room(tier::host, array.bytes) &&
        (must_keep ||
         below.used + array.bytes <= below.budget - below.budget / 8 - cache.reserve(tier::host));
    if (pooled_memory lower =
            descends ? allocate(tier::host, array.bytes, purpose::optional) : pooled_memory()) {
      copy(lower, c.copies[t], c.queued_writes);
      c.copies[tier::host] = std::move(lower);
    } else if (must_keep) {
      write_back(c);
    }
  }
  c.copies[t] = {};
  if (!c.is_resident()) c.dirty = false;
}

}  // namespace strata::inline STRATA_ABI::detail
