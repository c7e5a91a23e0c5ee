// Runs a tiered loop step by step: it gathers each tile's pieces, runs the tile, and scatters the
// results. Passes that rechunk an operand are loops of their own, before and after it.
#include "run.hpp"

#include "prefetcher.hpp"
#include "rechunk.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// One of the loops that make up a call. A call has several passes if it rechunks an operand.
struct pass {
  /// Pass `k` of `count` into which this one is split.
  pass sub_pass(index_t k, index_t count) const {
    pass result = *this;
    result.first = first + (last - first) / count * k;
    if (k + 1 < count) result.last = first + (last - first) / count * (k + 1);
    return result;
  }

  index_t total, first, last;      // the call's progress: in all, before this pass, and after it
  std::vector<int> rechunkings{};  // of each operand, if any has had one
  bool is_copy = false;            // between a rechunked operand and its temporary
};

/// Refuses a loop whose results could never be saved.
void check_can_save(const char* call, const mapped_operand& o) {
  cache_state& cache = o.array.cache;
  held_lock lock = cache.workers.hold();
  const bool passes_host =
      o.use.where == tier::device && o.array.bytes > cache.capacity(tier::pinned);
  const index_t bytes = passes_host ? o.array.bytes : 0;
  if (bytes + o.array.work_bytes > cache.pools[tier::host].ceiling)
    chunk_mover{cache, lock, call}.refuse(
        tier::host,
        o.array.bytes + greater<index_t>(o.array.work_bytes - cache.reserve(tier::host), 0),
        "saving this loop's results");
}

std::vector<mapped_operand> operands_of(const tiered_loop& l, const pass& current) {
  std::vector<mapped_operand> operands;
  operands.reserve(l.uses.size());
  for (const array_use& use : l.uses) {
    mapped_operand& o = operands.emplace_back(use, l.rank);
    if (!current.rechunkings.empty()) o.rechunkings = current.rechunkings[operands.size() - 1];
    o.is_preferred_guide = current.is_copy && operands.size() == 1;
    // An ordered loop may stop early, and must leave the other elements as they were.
    if (l.ordered && o.mode == access::discard && !o.is_result()) o.mode = access::write;
    if (o.is_written() && o.array.on_disk->is_persistent) check_can_save(l.call, o);
    if (use.where == tier::device) o.array.cache.check_device(l.call);
    o.check_chunk_counts(l.call);
    o.check_margins(l.call);
  }
  check_tiered_overlap(l, operands);
  return operands;
}

/// Makes the caches keep a work reserve large enough to decode and encode the operands' chunks.
class work_reserves : non_copyable {
 public:
  work_reserves(const char* call, const std::vector<mapped_operand>& operands) : work_reserves() {
    for (const mapped_operand& o : operands) {
      cache_state& cache = o.array.cache;
      const index_t bytes = o.array.work_bytes;
      if (bytes == 0) continue;
      held_lock lock = cache.workers.hold();
      const worker_pool::participant participant(cache.workers);
      // A larger reserve must not take what running loops have claimed, so claim it for a moment.
      if (const index_t more = bytes - cache.reserve(tier::host); more > 0) {
        chunk_mover m{cache, lock, call};
        cache.pools[tier::host].raise_budget(bytes + cache.pools[tier::host].leased);
        if (more + cache.pools[tier::host].leased > cache.capacity(tier::host))
          m.refuse(tier::host, more + (o.use.where == tier::host ? o.array.bytes : 0),
                   "decoding a chunk");
        m.claim(tier::host, more, "decoding a chunk", !participant.is_nested());
        cache.pools[tier::host].claimed -= more;
      }
      held_.emplace_back(&cache, bytes);
      cache.work_sizes.insert(bytes);
    }
  }

  ~work_reserves() {
    for (const auto& [cache, entry] : held_) {
      const held_lock lock = cache->workers.hold();
      cache->work_sizes.erase(cache->work_sizes.find(entry));
      cache->workers.notify_waiters();
    }
  }

 private:
  work_reserves() = default;  // so that the destructor runs if the other constructor throws

  std::vector<std::pair<cache_state*, index_t>> held_;
};

class pass_runner {
 public:
  pass_runner(const tiered_loop& l, const pass& current) : loop_(l), pass_(current) {}

  std::optional<rechunking> better_chunks() const {
    return pass_.is_copy ? std::nullopt : plan_rechunking(loop_, tiles_, operands_);
  }

  bool run() {
    open();
    // A call that fails must also wait for the GPU work that it has queued.
    bool is_queued = loop_.on_gpu;
    const scope_exit wait([&] {
      try {
        if (is_queued) wait_until_idle(loop_.call, this_thread.current);
      } catch (const device_error&) {  // NOLINT(bugprone-empty-catch): the next wait reports it
      }
    });
    const bool finished = tiles_.for_each_step([&](const tiling_step& s) {
      schedule_.add(s);
      return !schedule_.is_full() || run_batch();
    }) && run_batch();
    if (std::exchange(is_queued, false)) wait_for_gpu(loop_.call);
    if (finished) report(total_);
    return finished;
  }

 private:
  void open() {
    const tiered_loop& l = loop_;
    for (mapped_operand& o : operands_) plan_decoding(tiles_, o);
    prefetcher_.open();
    const memory_kind kind = l.on_gpu ? memory_kind::device : memory_kind::host;
    for (const mapped_operand& o : operands_) {
      gather_buffers_.push_back(
          prefetcher_.buffer(tiles_.demand_of(&o), tiles_.gather_buffer_bytes(o)));
      std::vector<temp_buffer>& own = constants_.emplace_back();
      for (const edge_constant& c : o.use.constants)
        own.emplace_back(l.call, kind, o.array.shape.size).set(l.call, c.value, o.array.shape.size);
    }
    const index_t bytes = tiles_.accumulator_bytes();
    if (bytes <= tiling::small_accumulators) small_ = temp_buffer(l.call, kind, bytes);
    accumulators_ = bytes <= tiling::small_accumulators
                        ? small_.data()
                        : prefetcher_.buffer(tiles_.demand_of(nullptr), bytes);
    if (l.scratch_bytes)
      scratch_ = prefetcher_.buffer(tiles_.demand_of(nullptr), tiles_.scratch_bytes());
    const cache_state* last = nullptr;
    for (const tier_demand& a : tiles_.demands) {
      const held_lock lock = a.cache->workers.hold();
      if (std::exchange(last, a.cache) != a.cache && a.cache->progress && l.rank > 0 &&
          !prefetcher_.is_nested())
        listeners_.push_back(a.cache->progress);
    }
  }

  bool run_batch() {
    prefetcher_.begin_batch();
    const bool finished =
        std::ranges::all_of(schedule_.steps, [&](const planned_step& s) { return run_step(s); });
    prefetcher_.end_batch();
    return finished;
  }

  bool run_step(const planned_step& s) {
    loop_tile t{s, views_.data(), {}, s.combines, s.finishes, scratch_, s.row == 0};
    if (accumulators_ != nullptr) t.accumulators = tiles_.accumulators(s, accumulators_);
    for (std::size_t k = 0; k != operands_.size(); ++k) {
      if (operands_[k].is_gathered) views_[k] = operands_[k].gather_view(t, gather_buffers_[k]);
    }
    std::size_t position = s.begin;
    const auto next_is = [&](role_in_tile role) {
      return position != s.end && schedule_.accesses[position].role == role;
    };
    for (; next_is(role_in_tile::gather); prefetcher_.finish(position++)) {
      const chunk_access& own = schedule_.accesses[position];
      copy(own, own.chunk >= 0 ? prefetcher_.obtain(position) : constant_for(own));
    }
    for (std::size_t k = 0; k != operands_.size() && !s.combines; ++k) {
      if (operands_[k].is_gathered) operands_[k].repeat_periods(loop_.call, views_[k]);
    }
    std::size_t held = position;
    for (; next_is(role_in_tile::in_place); ++position)
      views_[number_of(schedule_.accesses[position])] = prefetcher_.obtain(position);
    const bool goes_on = loop_.run(t);
    while (held != position) prefetcher_.finish(held++);
    for (; position != s.end; ++position) {
      const auto write = [&](const untyped_view& to) { copy(schedule_.accesses[position], to); };
      if (schedule_.accesses[position].is_partial) {
        prefetcher_.write_partial(position, write);
      } else {
        write(prefetcher_.obtain(position));
        prefetcher_.finish(position);
      }
    }
    done_ += s.combines ? 0 : product(s.shape, loop_.rank);
    if (done_ < total_ && done_ - reported_ > total_ / 1000) report(done_);
    return goes_on;
  }

  std::size_t number_of(const chunk_access& t) const { return t.operand - operands_.data(); }

  untyped_view constant_for(const chunk_access& t) const {
    return {constants_[number_of(t)][t.elements.constant].data(), t.elements.shape, {}};
  }

  /// Copies a piece between its chunk and the gather buffer, in the direction of its role.
  void copy(const chunk_access& t, const untyped_view& in_chunk) const {
    const int rank = t.operand->of.rank;
    const int size = t.operand->array.shape.size;
    untyped_view in_buffer = views_[number_of(t)];
    in_buffer.data += offset_of(t.elements.offset, in_buffer.stride) * size;
    in_buffer.extent = t.elements.shape;
    copy_untyped(loop_.call, t.operand->use.copier, rank, size, t.writes() ? in_chunk : in_buffer,
                 t.writes() ? in_buffer : in_chunk);
  }

  void report(index_t done) {
    reported_ = done;
    if (!listeners_.empty()) prefetcher_.release_finished();
    const index_t span = pass_.last - pass_.first;
    const auto scaled = static_cast<index_t>(static_cast<long double>(done) * span / total_);
    const index_t in_call = pass_.first + (span == total_ ? done : done == total_ ? span : scaled);
    for (const auto& listener : listeners_) listener(in_call, pass_.total);
  }

  const tiered_loop& loop_;
  const pass& pass_;
  std::vector<mapped_operand> operands_ = operands_of(loop_, pass_);
  work_reserves reserves_{loop_.call, operands_};
  tiling tiles_{loop_, operands_};
  schedule schedule_{loop_, operands_};
  chunk_prefetcher prefetcher_{loop_, tiles_, schedule_};
  std::vector<untyped_view> views_{operands_.size()};
  std::vector<char*> gather_buffers_;
  std::vector<std::vector<temp_buffer>> constants_;  // of each operand
  temp_buffer small_;
  char* accumulators_ = nullptr;
  char* scratch_ = nullptr;
  std::vector<std::function<void(index_t, index_t)>> listeners_;
  const index_t total_ = product(loop_.extent, loop_.rank);
  index_t done_ = 0, reported_ = 0;
};

bool run_pass(const tiered_loop& l, const pass& current) {
  std::optional<rechunking> change;
  {
    pass_runner direct(l, current);
    change = direct.better_chunks();
    if (!change) return direct.run();
  }
  const bool reads = change->mode != access::discard;
  const bool writes = change->mode != access::read;
  const int count = 1 + (reads ? 1 : 0) + (writes ? 1 : 0);
  const auto copy = [&](int k, bool goes_back) {
    pass own = current.sub_pass(k, count);
    own.rechunkings = {0, 1};
    own.is_copy = true;
    run_pass(change->copy_loop(l, goes_back), own);
  };

  tiered_loop changed = l;
  changed.uses[change->operand].of = &change->stand_in;
  changed.uses[change->operand].mode = change->mode;
  pass middle = current.sub_pass(reads ? 1 : 0, count);
  middle.rechunkings.resize(l.uses.size());
  ++middle.rechunkings[change->operand];

  if (reads) copy(0, false);
  run_pass(changed, middle);
  if (writes) copy(count - 1, true);
  return true;  // only ordered loops stop early, and they are not rechunked
}

}  // namespace

bool run_passes(const tiered_loop& l) {
  const index_t total = product(l.extent, l.rank);
  return run_pass(l, pass{total, 0, total}.sub_pass(l.number, l.loops));
}

tile_plan plan_first_pass(const tiered_loop& l) {
  std::vector<mapped_operand> operands = operands_of(l, {});
  const work_reserves reserves(l.call, operands);
  const tiling tiles(l, operands);
  return {tiles.tile_extent(), std::ranges::all_of(tiles.demands, [](const tier_demand& a) {
            return a.need() <= a.available;
          })};
}

}  // namespace strata::inline STRATA_ABI::detail
