#include "schedule.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

bool pays_as_part(const tiled_operand& o, const piece& p, bool writes) {
  const grid& g = o.array.shape;
  const chunk_box box = o.hull(p);
  index_t cost = g.bytes_in(box.shape);
  if (writes && (!o.array.on_disk->serves_parts || cost != product(p.count, o.of.rank) * g.size))
    return false;
  // A margin's chunk is wanted whole soon, and each run on disk costs as much as some bytes do.
  constexpr index_t bytes_for_a_run = 2048;
  if (o.use.is_window && g.rank > 0) cost += product(box.shape, g.rank - 1) * bytes_for_a_run;
  return cost <= g.bytes_in(g.whole(box.chunk).shape) / 2;
}

}  // namespace

void schedule::add(const stage& s) {
  const std::size_t begin = touches.size();
  const loop_tile t{{s.first, s.extent}};
  for (const role_in_tile role :
       {role_in_tile::gather, role_in_tile::in_place, role_in_tile::scatter}) {
    for (const tiled_operand& o : operands_) {
      const bool has_role = role == role_in_tile::in_place ? !o.is_staged
                            : role == role_in_tile::gather
                                ? o.is_staged && o.mode != access::discard
                                : o.is_staged && o.is_written();
      if (!has_role || (o.is_result() ? !s.finishes : s.combines)) continue;
      o.for_each_piece(t, [&](const piece& p) {
        touch& added = touches.emplace_back(touch{&o, p, -1, role});
        if (p.is_constant) return;
        added.chunk = o.array.shape.chunk_at(p.index);
        added.as_part = o.in_parts && pays_as_part(o, p, added.writes());
      });
    }
  }
  stages.push_back({s, begin, touches.size()});
}

/// Calls `visit(place, chunk)` with its cache's lock, for the touches of chunks in memory, last
/// first.
template <class Visit>
void schedule::for_each_in_memory(const Visit& visit) {
  held_lock lock;
  const cache_state* locked = nullptr;
  for (index_t place = std::ssize(touches) - 1; place >= 0; --place) {
    chunked& array = touches[place].operand->array;
    if (std::exchange(locked, &array.cache) != &array.cache) {
      lock = {};
      lock = array.cache.team.hold();
    }
    if (chunk* const c = array.find(touches[place].chunk)) visit(place, *c);
  }
}

void schedule::resident_first() {
  // How far away the farthest chunk of a stage is: in its tier, in another, or on disk.
  std::vector<int> distance(touches.size());
  for (std::size_t k = 0; k != touches.size(); ++k) distance[k] = touches[k].chunk < 0 ? 0 : 2;
  for_each_in_memory([&](index_t place, chunk& c) {
    distance[place] = c.copies[touches[place].operand->use.where] ? 0 : 1;
  });
  std::vector<std::pair<index_t, std::size_t>> order;
  index_t group = 0;  // tiles stay between the stages that combine
  for (const planned_stage& s : stages) {
    int farthest = 0;
    for (std::size_t k = s.begin; k != s.end; ++k) farthest = greater(farthest, distance[k]);
    order.emplace_back(4 * group + (s.combines ? 3 : farthest), order.size());
    group += s.combines ? 1 : 0;
  }
  if (std::ranges::is_sorted(order)) return;
  std::ranges::sort(order);
  const std::vector<planned_stage> old_stages = std::exchange(stages, {});
  const std::vector<touch> old_touches = std::exchange(touches, {});
  touches.reserve(old_touches.size());
  for (const auto& [key, place] : order) {
    const planned_stage& s = old_stages[place];
    stages.push_back({s, touches.size(), touches.size() + s.end - s.begin});
    for (std::size_t k = s.begin; k != s.end; ++k) touches.push_back(old_touches[k]);
  }
}

void schedule::find_fresh() {
  ++batch_;
  for (index_t place = 0; place < std::ssize(touches); ++place) {
    touch& t = touches[place];
    const tiled_operand& o = *t.operand;
    if (o.mode != access::discard) continue;
    const chunk_box whole = o.array.shape.whole(t.chunk);
    if (!o.covers(whole)) continue;
    const auto [found, is_first] = begun_.try_emplace(
        {&o, t.chunk}, begun_chunk{batch_, place, product(whole.shape, o.array.shape.rank)});
    t.is_fresh = is_first && !t.as_part;
    if (!is_first && found->second.batch == batch_) t.follows = found->second.first_touch;
    found->second.elements_left -= product(t.elements.count, o.of.rank);
    t.is_whole = is_first && found->second.elements_left == 0;
    if (found->second.elements_left == 0) begun_.erase(found);
  }
}

void schedule::settle() {
  if (!loop_.ordered) resident_first();
  find_fresh();
  std::map<std::pair<const chunked*, index_t>, index_t> later;
  for (index_t place = std::ssize(touches) - 1; place >= 0; --place) {
    touch& t = touches[place];
    t.next =
        std::exchange(later.try_emplace({&t.operand->array, t.chunk}, -1).first->second, place);
  }
  for_each_in_memory([](index_t place, chunk& c) {
    c.need = cache_state::planned_at(place);
    refile(c);
  });
}

void schedule::clear() {
  for_each_in_memory([&](index_t, chunk& c) {
    if (c.need.first != max_index) return;
    c.need = c.array->cache.after_use();
    refile(c);
  });
  stages.clear();
  touches.clear();
}

}  // namespace strata::inline STRATA_ABI::detail
