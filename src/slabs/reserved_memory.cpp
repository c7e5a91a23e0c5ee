// Reserves some of a cache's budget for the working memory of an algorithm, and checks that a
// result fits in the host's memory.
#include <strata/tiered/algorithms/slab_api.hpp>

#include "../cache/chunk_mover.hpp"
#include "../cache/memory/free_memory.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// Buffers up to this size do not count against a budget.
constexpr index_t uncounted_bytes = 64 << 10;
/// Larger slabs would only push more chunks out of the cache.
constexpr index_t largest_reservation = 256 << 20;

/// Holds bytes of a budget as a lease does: other calls manage without them, and never wait for
/// them.
class reservation : public ref_counted {
 public:
  reservation(handle cache, tier where) : cache_(std::move(cache)), where_(where) {}

  void acquire(chunk_mover& m, index_t bytes) {
    const worker_pool::participant participant(m.cache.workers);
    m.claim(where_, bytes, "working memory", !participant.is_nested());
    m.cache.pools[where_].leased += bytes_ = bytes;
    memory_ = m.allocate(where_, bytes, purpose::room);
  }

  ~reservation() override {
    cache_state& cache = state_of(cache_);
    held_lock lock = cache.workers.hold();
    memory_ = {};
    cache.pools[where_].claimed -= bytes_;
    cache.pools[where_].leased -= bytes_;
    cache.workers.notify_waiters();
    chunk_mover{cache, lock, "working memory"}.free_foreign();
  }

 private:
  handle cache_;
  tier where_;
  index_t bytes_ = 0;
  pooled_memory memory_;
};

/// Reserves `choose(taken, pool)` bytes, where `taken` is what the pool already needs for leases
/// and for one chunk of each leaf.
template <class Choose>
reserved_memory reserve_chosen(const char* call, const tiered_leaves& leaves, tier where,
                               const Choose& choose) {
  refuse_if_restricted(call, "use a tiered array");
  if (!leaves[0].array) return {{}, uncounted_bytes};
  cache_state& cache = array_of(leaves[0]).cache;
  cache.check_usable(call);
  auto* const claim = new reservation(array_of(leaves[0]).cache_handle, where);
  reserved_memory reserved{handle(claim), 0};
  held_lock lock = cache.workers.hold();
  const tier_pool& pool = cache.pools[where];
  index_t taken = cache.reserve(where) + pool.leased;
  std::set<const chunked_array*> arrays;
  for (const selection& leaf : leaves) {
    if (leaf.array && arrays.insert(&array_of(leaf)).second)
      taken += array_of(leaf).bytes + array_of(leaf).work_bytes;
  }
  reserved.bytes = greater(choose(taken, pool), uncounted_bytes);
  chunk_mover m{cache, lock, call};
  if (reserved.bytes > uncounted_bytes) claim->acquire(m, reserved.bytes);
  return reserved;
}

index_t usual_share(index_t taken, const tier_pool& pool) {
  return lesser((pool.budget - taken) / 4, largest_reservation);
}

}  // namespace

reserved_memory reserve_memory(const char* call, const tiered_leaves& leaves, tier where,
                               index_t wanted) {
  return reserve_chosen(call, leaves, where, [&](index_t taken, const tier_pool& pool) {
    return lesser(wanted, usual_share(taken, pool));
  });
}

reserved_memory reserve_memory_to_sort(const char* call, const tiered_leaves& leaves, tier where,
                                       index_t lanes, index_t length, index_t bytes_each,
                                       index_t spare_each) {
  const index_t lane = saturated_product(length, bytes_each);
  return reserve_chosen(call, leaves, where, [&](index_t taken, const tier_pool& pool) {
    const index_t needed = saturated_product(length, bytes_each + spare_each);
    if (lane > uncounted_bytes && needed > pool.ceiling - taken) {
      fail<memory_error>(call, ": sorting a lane of ", length, " elements needs a ", pool.name(),
                         " budget of at least ", lesser(needed, max_index - taken) + taken,
                         " bytes, but it is ", pool.ceiling,
                         "; raise the budget, or sort along a shorter axis or a slice");
    }
    return greater(lane, lesser(saturated_product(lanes, lane), usual_share(taken, pool)));
  });
}

void check_result_fits(const char* call, tuple_text extents, index_t element_size) {
  const index_t bytes = saturated_product(checked_count(call, extents), element_size);
  if (bytes < 16 << 20) return;  // asking the system would take longer than such a call
  const index_t left = lesser(available_on_host(), left_by_cgroups("/"));
  if (bytes <= left || left == 0) return;
  fail<memory_error>(call, ": the result of shape ", extents, " needs ", bytes,
                     " bytes of memory, but ", left, " are free; work on slices of the operand");
}

}  // namespace strata::inline STRATA_ABI::detail
