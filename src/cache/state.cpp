// Constructs and destroys caches and their arrays, and keeps the sets of evictable chunks.
#include "chunk_mover.hpp"
#include "closing.hpp"

namespace strata::inline STRATA_ABI::detail {

void update_evictable(chunk& c) {
  cache_state& cache = c.array->cache;
  for (const tier t : every_tier) {
    const bool belongs = c.copies[t] && c.retain_counts[t] == 0 && !c.busy;
    if (belongs == c.is_evictable[t] && c.listed_priority == c.priority) continue;
    if (c.is_evictable[t]) cache.pools[t].evictable.erase({c.listed_priority, &c});
    if (belongs) cache.pools[t].evictable.insert({c.priority, &c});
    c.is_evictable[t] = belongs;
  }
  c.listed_priority = c.priority;
  if (!c.dirty && std::exchange(c.is_in_dirty_set, false)) c.array->dirty_chunks.erase(c.number);
  if (c.is_resident()) return;
  c.array->unrounded_chunks.erase(c.number);
  c.array->last_write_not_in_memory = greater(c.array->last_write_not_in_memory, c.last_write);
  if (c.holders == 0) c.array->chunks.erase(index_t{c.number});
}

cache_state::cache_state(const by_tier<index_t>& budgets, std::filesystem::path spill_directory)
    : pools{{{{workers, tier::device, budgets[tier::device]},
              {workers, tier::pinned, budgets[tier::pinned]},
              {workers, tier::host, budgets[tier::host]}}}},
      directory(std::move(spill_directory)) {}

cache_state::~cache_state() {
  held_lock lock = workers.hold();
  chunk_mover m{*this, lock, "cache"};
  for (tier_pool& pool : pools) {
    while (std::optional<allocation> a = pool.take_stale(0)) m.free(pool, std::move(*a));
  }
}

void cache_state::check_usable(const char* call) const {
  refuse_if_inherited(call);
  for (const running_tile* tile = current_tile(); tile != nullptr; tile = tile->outer) {
    for (const array_use& use : tile->loop.uses) {
      if (&array_of(*use.of).cache != this) continue;
      fail<error>(call, ": the function of a loop cannot use that loop's cache; make the array an ",
                  "operand of the loop, or use it before or after");
    }
  }
}

chunked_array::chunked_array(handle owner, store_ptr stored, open_path path)
    : cache_handle(std::move(owner)),
      cache(state_of(cache_handle)),
      shape(*stored),
      work_bytes(stored->work_bytes > stack_work_bytes ? stored->work_bytes : 0),
      path_entry(std::move(path)),
      on_disk(std::move(stored)) {}

void chunked_array::keep_work_reserve(bool wanted) {
  if (std::exchange(keeps_reserve_, wanted) == wanted) return;
  wanted ? cache.work_sizes.insert(work_bytes)
         : cache.work_sizes.erase(cache.work_sizes.find(work_bytes));
}

chunked_array::~chunked_array() {
  cancel_close_at_exit(*this);
  close(std::uncaught_exceptions() > exceptions_at_start_ || is_exiting_with_failure());
  held_lock lock = cache.workers.hold();
  is_scratch = true;
  const auto is_held = [](const auto& each) { return each.second.holders > 0; };
  while (std::ranges::any_of(chunks, is_held)) cache.workers.wait_as_outsider(lock);
  while (!chunks.empty()) {
    const chunk_ref c(chunks.begin()->second);
    c->copies = {};
  }
  keep_work_reserve(false);
  chunk_mover{cache, lock, "cache"}.free_foreign();
}

}  // namespace strata::inline STRATA_ABI::detail
