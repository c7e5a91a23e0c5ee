#include "mover.hpp"

namespace strata::inline STRATA_ABI::detail {

void refile(chunk& c) {
  cache_state& cache = c.array->cache;
  for (const tier t : every_tier) {
    const bool belongs = c.copies[t] && c.pins[t] == 0 && !c.busy;
    if (belongs == c.filed[t] && c.filed_as == c.need) continue;
    if (c.filed[t]) cache.pools[t].evictable.erase({c.filed_as, &c});
    if (belongs) cache.pools[t].evictable.insert({c.need, &c});
    c.filed[t] = belongs;
  }
  c.filed_as = c.need;
  if (c.holders == 0 && !c.is_resident()) c.array->chunks.erase(c.number);
}

cache_state::cache_state(const by_tier<index_t>& budgets, std::filesystem::path spill_directory)
    : pools{{{{team, tier::device, budgets[tier::device]},
              {team, tier::pinned, budgets[tier::pinned]},
              {team, tier::host, budgets[tier::host]}}}},
      directory(std::move(spill_directory)) {}

cache_state::~cache_state() {
  held_lock lock = team.hold();
  mover m{*this, lock, "cache"};
  for (tier_pool& pool : pools) {
    while (std::optional<allocation> a = pool.take_stale(0)) m.free(pool, std::move(*a));
  }
}

chunked::chunked(handle owner, store_ptr stored)
    : share(std::move(owner)),
      cache(state_of(share)),
      shape(*stored),
      work_bytes(stored->work_bytes > small_work ? stored->work_bytes : 0),
      on_disk(std::move(stored)) {
  const held_lock lock = cache.team.hold();
  cache.work_sizes.insert(work_bytes);
}

chunked::~chunked() {
  try {
    if (!on_disk->is_draft) flush("flush");
  } catch (const std::exception& e) {
    std::fprintf(stderr, "strata: changes to a tiered array or block are lost: %s\n", e.what());
  }
  held_lock lock = cache.team.hold();
  is_scratch = true;
  const auto is_held = [](const auto& entry) { return entry.second.holders > 0; };
  while (std::ranges::any_of(chunks, is_held)) cache.team.wait_aside(lock);
  while (!chunks.empty()) {
    const chunk_ref c(chunks.begin()->second);
    c->copies = {};
  }
  cache.work_sizes.erase(cache.work_sizes.find(work_bytes));
  mover{cache, lock, "cache"}.free_foreign();
}

void chunked::flush(const char* call) {
  held_lock lock = cache.team.hold();
  if (!on_disk->is_kept || is_scratch) return;
  const crew::member member(cache.team);
  std::vector<index_t> dirty;
  for (const auto& [number, c] : chunks) {
    if (c.dirty) dirty.push_back(number);
  }
  std::ranges::sort(dirty);
  std::exception_ptr failure;
  std::size_t next = 0;
  int working = 0;
  const auto save_some = [&](held_lock& own) {
    while (next < dirty.size()) {
      try {
        mover{cache, own, call}.save(*this, dirty[next++]);
      } catch (...) {
        if (!failure) failure = std::current_exception();
      }
    }
    --working;
  };
  {
    const on_exit finish([&] {
      while (working > 0) cache.team.wait(lock);
    });
    for (; working < lesser<index_t>(cache.team.size, std::ssize(dirty)); ++working)
      cache.team.post(save_some);
  }
  if (failure) std::rethrow_exception(failure);
  unlocked(lock, [&] { on_disk->sync(); });
}

}  // namespace strata::inline STRATA_ABI::detail
