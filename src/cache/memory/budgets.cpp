// Makes caches, and divides the default budgets among those that are alive.
#include <bit>
#include <strata/support/fork.hpp>

#include "../../store/atomic_publish.hpp"
#include "../chunk_mover.hpp"
#include "../open_create.hpp"
#include "free_memory.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

namespace fs = std::filesystem;

fs::path spill_directory(const fs::path& given) {
  if (given.empty()) return default_spill_directory();
  const file_name name("cache", given);
  std::error_code problem;
  fs::create_directories(given, problem);
  if (problem) name.refuse(problem.message());
  name.check(::access(given.c_str(), W_OK | X_OK) == 0);
  return resolved(name);
}

class default_budget_cache;

/// The live caches of this process that have a default budget. Its lock is taken before theirs.
struct cache_registry {
  /// The budgets that a new cache would get if it were the only one.
  by_tier<index_t> whole_budgets() const;
  /// Gives the caches equal shares. Returns the caches whose share has changed, for `apply`.
  std::vector<default_budget_cache*> divide();
  /// Makes those caches adopt their shares. It releases the lock meanwhile, since they may evict.
  void apply(held_lock& held, const std::vector<default_budget_cache*>& changed);

  std::mutex lock;
  std::condition_variable visit_ended;
  std::vector<default_budget_cache*> caches;
};

/// A cache with a default budget for at least one tier.
class default_budget_cache : public cache_state {
 public:
  using cache_state::cache_state;

  ~default_budget_cache() override {
    held_lock held(registry.lock);
    if (std::erase(registry.caches, this) == 0) return;
    registry.visit_ended.wait(held, [&] { return visitors == 0; });
    held.unlock();
    // Free this cache's memory before the other caches get its share.
    if (held_lock own = workers.hold(); own) {
      for (tier_pool& pool : pools) pool.fair_share = 0;
      chunk_mover{*this, own, "cache"}.adopt_fair_shares();
    }
    held.lock();
    registry.apply(held, registry.divide());
  }

  /// The GPU whose memory a tier uses, or -1 for the host's memory.
  int memory_of(tier t) const { return t == tier::device && is_apart ? device : -1; }

  const bool is_apart = has_own_device_memory("cache");
  cache_registry& registry = per_process<cache_registry>();
  int visitors = 0;  // threads that use it in `apply`; under the registry's lock
};

by_tier<index_t> cache_registry::whole_budgets() const {
  // The memory that the other default caches hold counts as free, since it is divided too.
  index_t on_host = free_host_memory(std::ssize(caches) + 1);
  index_t on_device = gpu_in_use() ? free_device_memory() : 0;
  for (default_budget_cache* const cache : caches) {
    const held_lock held = cache->workers.hold();
    for (const tier_pool& pool : cache->pools) {
      const index_t bytes = pool.is_default ? pool.used + pool.idle : 0;
      if (cache->memory_of(pool.where) < 0) on_host += bytes;
      if (cache->memory_of(pool.where) == current_device()) on_device += bytes;
    }
  }
  // An integrated GPU uses the host's memory, like the CPU that stands in for a GPU. The pinned
  // budget is small because pinning takes half a second a GiB.
  const bool is_apart = has_own_device_memory("cache");
  return {{is_apart ? on_device / 4 * 3 : on_host / 8, lesser(on_host / 8, index_t{2} << 30),
           on_host / 2}};
}

std::vector<default_budget_cache*> cache_registry::divide() {
  struct group {
    std::size_t count = 0;
    index_t whole = max_index;
  };
  by_tier<std::map<int, group>> groups;
  for (const default_budget_cache* const cache : caches) {
    for (const tier_pool& pool : cache->pools) {
      if (!pool.is_default) continue;
      group& g = groups[pool.where][cache->memory_of(pool.where)];
      ++g.count;
      g.whole = lesser(g.whole, pool.ceiling);
    }
  }
  std::vector<default_budget_cache*> changed;
  for (default_budget_cache* const cache : caches) {
    const held_lock held = cache->workers.hold();
    bool differs = false;
    for (tier_pool& pool : cache->pools) {
      if (!pool.is_default) continue;
      // Dividing by a power of two lets most caches come and go without changing other budgets.
      const group& g = groups[pool.where][cache->memory_of(pool.where)];
      const index_t fair_share = g.whole / static_cast<index_t>(std::bit_ceil(g.count));
      differs = std::exchange(pool.fair_share, fair_share) != fair_share || differs;
    }
    if (differs) changed.push_back(cache);
  }
  return changed;
}

void cache_registry::apply(held_lock& held, const std::vector<default_budget_cache*>& changed) {
  for (default_budget_cache* const cache : changed) ++cache->visitors;
  held.unlock();
  for (default_budget_cache* const cache : changed) {
    held_lock own = cache->workers.hold();
    chunk_mover{*cache, own, "cache"}.adopt_fair_shares();
  }
  held.lock();
  for (default_budget_cache* const cache : changed) --cache->visitors;
  visit_ended.notify_all();
}

}  // namespace

fs::path default_spill_directory() {
  const char* const variable = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe)
  return fs::absolute(variable != nullptr && *variable != '\0' ? variable : "/var/tmp");
}

handle make_cache(const cache_options& options) {
  const by_tier<std::optional<index_t>> given{{{options.device, options.pinned, options.host}}};
  by_tier<index_t> budgets{};
  for (const tier t : every_tier) budgets[t] = given[t].value_or(0);
  if (const index_t least = std::ranges::min(budgets); least < 0)
    fail<error>("cache: a budget is ", least, ", which is negative");
  const fs::path directory = spill_directory(options.directory);
  limit_malloc_arenas();
  if (options.device && options.pinned && options.host)
    return handle(new cache_state(budgets, directory));

  handle made;  // outlives the lock, which its destructor takes
  cache_registry& registry = per_process<cache_registry>();
  held_lock held(registry.lock);
  const by_tier<index_t> whole = registry.whole_budgets();
  for (const tier t : every_tier) budgets[t] = given[t].value_or(whole[t]);
  auto* const cache = new default_budget_cache(budgets, directory);
  made = handle(cache);
  for (const tier t : every_tier) cache->pools[t].is_default = !given[t];
  registry.caches.push_back(cache);
  registry.apply(held, registry.divide());
  return made;
}

}  // namespace strata::inline STRATA_ABI::detail
