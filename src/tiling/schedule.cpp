// Builds a batch of accesses, orders its tiles, and finds the chunks that need not be read.
#include "schedule.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// Whether moving only a piece costs at most half as much as moving its chunk.
bool pays_as_partial(const mapped_operand& o, const piece& p, bool writes) {
  const chunk_grid& g = o.array.shape;
  const chunk_box box = o.bounding_box(p);
  index_t cost = g.bytes_in(box.shape);
  if (writes &&
      (!o.array.on_disk->allows_partial_chunks || cost != product(p.shape, o.of.rank) * g.size))
    return false;
  // The chunk of a window's margin is soon needed whole, so count the cost of each run on disk too.
  constexpr index_t bytes_for_a_run = 2048;
  if (o.use.is_window && g.rank > 0) cost += product(box.shape, g.rank - 1) * bytes_for_a_run;
  return cost <= g.bytes_in(g.whole(box.chunk).shape) / 2;
}

}  // namespace

void schedule::add(const tiling_step& s) {
  const std::size_t begin = accesses.size();
  const loop_tile t{s};
  for (const role_in_tile role :
       {role_in_tile::gather, role_in_tile::in_place, role_in_tile::scatter}) {
    for (const mapped_operand& o : operands_) {
      const bool has_role = role == role_in_tile::in_place ? !o.is_gathered
                            : role == role_in_tile::gather
                                ? o.is_gathered && o.mode != access::discard
                                : o.is_gathered && o.is_written();
      if (!has_role || (o.is_result() ? !s.finishes : s.combines)) continue;
      o.for_each_piece(t, [&](const piece& p) {
        chunk_access& added = accesses.emplace_back(chunk_access{&o, p, -1, role});
        if (p.constant >= 0) return;
        added.chunk = o.array.shape.chunk_at(p.index);
        added.is_partial = o.allows_partial && pays_as_partial(o, p, added.writes());
      });
    }
  }
  steps.push_back({s, begin, accesses.size()});
}

/// Calls `visit(position, chunk)` under the cache's lock for each access to a chunk in memory, from
/// the last access to the first.
template <class Visit>
void schedule::for_each_in_memory(const Visit& visit) {
  held_lock lock;
  const cache_state* locked = nullptr;
  for (index_t position = std::ssize(accesses) - 1; position >= 0; --position) {
    chunked_array& array = accesses[position].operand->array;
    if (std::exchange(locked, &array.cache) != &array.cache) {
      lock = {};
      lock = array.cache.workers.hold();
    }
    if (chunk* const c = array.find(accesses[position].chunk)) visit(position, *c);
  }
}

void schedule::resident_first() {
  // The distance of each access's chunk: 0 in the operand's tier, 1 in another tier, 2 on disk.
  std::vector<int> distance(accesses.size());
  for (std::size_t k = 0; k != accesses.size(); ++k) distance[k] = accesses[k].chunk < 0 ? 0 : 2;
  for_each_in_memory([&](index_t position, chunk& c) {
    distance[position] = c.copies[accesses[position].operand->use.where] ? 0 : 1;
  });
  std::vector<std::pair<index_t, std::size_t>> order;
  index_t group = 0;  // tiles stay between the steps that combine
  for (const planned_step& s : steps) {
    int farthest = 0;
    for (std::size_t k = s.begin; k != s.end; ++k) farthest = greater(farthest, distance[k]);
    order.emplace_back(4 * group + (s.combines ? 3 : farthest), order.size());
    group += s.combines ? 1 : 0;
  }
  if (std::ranges::is_sorted(order)) return;
  std::ranges::sort(order);
  const std::vector<planned_step> old_steps = std::exchange(steps, {});
  const std::vector<chunk_access> old_accesses = std::exchange(accesses, {});
  accesses.reserve(old_accesses.size());
  for (const auto& [key, position] : order) {
    const planned_step& s = old_steps[position];
    steps.push_back({s, accesses.size(), accesses.size() + s.end - s.begin});
    for (std::size_t k = s.begin; k != s.end; ++k) accesses.push_back(old_accesses[k]);
  }
}

void schedule::find_overwritten_chunks() {
  ++batch_;
  for (index_t position = 0; position < std::ssize(accesses); ++position) {
    chunk_access& t = accesses[position];
    const mapped_operand& o = *t.operand;
    if (o.mode != access::discard) continue;
    const chunk_box whole = o.array.shape.whole(t.chunk);
    if (!o.covers(whole)) continue;
    const auto [found, is_first] = partly_written_.try_emplace(
        {&o, t.chunk}, partly_written{batch_, position, product(whole.shape, o.array.shape.rank)});
    t.discards_old = is_first && !t.is_partial;
    if (!is_first && found->second.batch == batch_) t.follows = found->second.first_access;
    found->second.elements_left -= product(t.elements.shape, o.of.rank);
    t.is_whole = is_first && found->second.elements_left == 0;
    if (found->second.elements_left == 0) partly_written_.erase(found);
  }
}

void schedule::finalize() {
  if (!loop_.ordered && !loop_.accumulates_in_place) resident_first();
  find_overwritten_chunks();
  std::map<std::pair<const chunked_array*, index_t>, index_t> later;
  for (index_t position = std::ssize(accesses) - 1; position >= 0; --position) {
    chunk_access& t = accesses[position];
    t.next =
        std::exchange(later.try_emplace({&t.operand->array, t.chunk}, -1).first->second, position);
  }
  for_each_in_memory([](index_t position, chunk& c) {
    c.priority = cache_state::priority_for_use_at(position);
    update_evictable(c);
  });
}

void schedule::clear() {
  for_each_in_memory([&](index_t, chunk& c) {
    if (c.priority.first != max_index) return;
    c.priority = c.array->cache.priority_after_use();
    update_evictable(c);
  });
  steps.clear();
  accesses.clear();
}

}  // namespace strata::inline STRATA_ABI::detail
