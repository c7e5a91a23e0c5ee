// Sets a part of a cache's budget aside for the working memory of an algorithm.
#include <strata/tiered/algorithms/slab_api.hpp>

#include "../cache/chunk_mover.hpp"
#include "../cache/memory/free_memory.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// A budget leaves out buffers up to this size.
constexpr index_t uncounted_room = 64 << 10;
/// Larger slabs would only push more chunks out of the cache.
constexpr index_t largest_room = 256 << 20;

/// Counts as a lease does: other calls do without these bytes, and never wait for them.
class reservation : public ref_counted {
 public:
  reservation(handle cache, tier where) : cache_(std::move(cache)), where_(where) {}

  void acquire(chunk_mover& m, index_t bytes) {
    const worker_pool::member member(m.cache.team);
    m.claim(where_, bytes, "working memory", !member.is_nested());
    m.cache.pools[where_].leased += bytes_ = bytes;
    room_ = m.allocate(where_, bytes, purpose::room);
  }

  ~reservation() override {
    cache_state& cache = state_of(cache_);
    held_lock lock = cache.team.hold();
    room_ = {};
    cache.pools[where_].claimed -= bytes_;
    cache.pools[where_].leased -= bytes_;
    cache.team.announce();
    chunk_mover{cache, lock, "working memory"}.free_foreign();
  }

 private:
  handle cache_;
  tier where_;
  index_t bytes_ = 0;
  memory room_;
};

/// Sets aside `choose(taken, pool)` bytes, where `taken` is what leases and chunks need of the
/// pool.
template <class Choose>
working_room reserve_chosen(const char* call, const tiered_leaves& leaves, tier where,
                            const Choose& choose) {
  refuse_if_restricted(call, "use a tiered array");
  if (!leaves[0].array) return {{}, uncounted_room};
  cache_state& cache = array_of(leaves[0]).cache;
  cache.check_usable(call);
  auto* const kept = new reservation(array_of(leaves[0]).share, where);
  working_room room{handle(kept), 0};
  held_lock lock = cache.team.hold();
  const tier_pool& pool = cache.pools[where];
  index_t taken = cache.reserve(where) + pool.leased;
  std::set<const chunked*> arrays;
  for (const selection& leaf : leaves) {
    if (leaf.array && arrays.insert(&array_of(leaf)).second)
      taken += array_of(leaf).bytes + array_of(leaf).work_bytes;
  }
  room.bytes = greater(choose(taken, pool), uncounted_room);
  chunk_mover m{cache, lock, call};
  if (room.bytes > uncounted_room) kept->acquire(m, room.bytes);
  return room;
}

index_t usual_share(index_t taken, const tier_pool& pool) {
  return lesser((pool.budget - taken) / 4, largest_room);
}

}  // namespace

working_room reserve_room(const char* call, const tiered_leaves& leaves, tier where,
                          index_t wanted) {
  return reserve_chosen(call, leaves, where, [&](index_t taken, const tier_pool& pool) {
    return lesser(wanted, usual_share(taken, pool));
  });
}

working_room reserve_room_to_sort(const char* call, const tiered_leaves& leaves, tier where,
                                  index_t lanes, index_t length, index_t bytes_each,
                                  index_t spare_each) {
  const index_t lane = saturated_product(length, bytes_each);
  return reserve_chosen(call, leaves, where, [&](index_t taken, const tier_pool& pool) {
    const index_t needed = saturated_product(length, bytes_each + spare_each);
    if (lane > uncounted_room && needed > pool.ceiling - taken) {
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
