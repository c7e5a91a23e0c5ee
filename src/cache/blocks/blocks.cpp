// Blocks, with their disk policies, leases and textures. A block is a chunked array of one chunk.
#include "../chunk_mover.hpp"
#include "../closing.hpp"
#include "lease_turn.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

class block_state : public chunked_array {
 public:
  using chunked_array::chunked_array;

  disk policy = disk::temporary;
  lease_turn::holders holders;
  by_tier<int> leases{};
  std::mutex texture_lock;
  handle texture;  // a scratch block that holds the texture; dropped when this block is written
};

block_state& block_of(const char* call, const handle& block) {
  if (!block) fail<error>(call, ": the block is in no cache");
  refuse_if_restricted(call, "use a block");
  auto& state = static_cast<block_state&>(*block);
  state.cache.check_usable(call);
  return state;
}

ref_ptr<lease_turn> take_turn(const char* call, const handle& block, bool writes) {
  return ref_ptr<lease_turn>(new lease_turn(call, block, block_of(call, block).holders, writes));
}

/// Claims a block's bytes in a tier and retains it there, for the current stream or the CPU.
class retained_block : public process_bound {
 public:
  retained_block(const char* call, handle block, tier t, bool on_gpu)
      : call_(call),
        handle_(std::move(block)),
        block_(block_of(call, handle_)),
        tier_(t),
        on_gpu_(on_gpu) {}

  /// Brings the block to the tier, and orders the coming work after the earlier work on the block.
  const pooled_memory& fetch(bool writes) {
    event_list before;
    with_claim([&](chunk_mover& m) {
      chunk_ = &m.fetch(block_, 0, tier_);
      if (writes) m.begin_writing(*chunk_, tier_);
      writes_ = writes;
      if (writes) ticket_ = block_.calls.enter_at_once();
      before = writes ? chunk_->copies[tier_].users : event_list{};
      for (const ref_ptr<event_state>& point : chunk_->queued_writes.events)
        before.events.add(point);
    });
    for (const ref_ptr<event_state>& point : before.events)
      on_gpu_&& tier_ != tier::host ? point->make_stream_wait(call_, stream_.get())
                                    : point->wait(call_);
    return chunk_->copies[tier_];
  }

  /// Retains the block if it is already in the tier. Otherwise returns null.
  const pooled_memory* find() {
    with_claim([&](chunk_mover& m) { chunk_ = m.retain_if_resident(block_, 0, tier_); });
    return chunk_ != nullptr ? &chunk_->copies[tier_] : nullptr;
  }

  /// Makes room in the budget, and installs the foreign memory that `describe` fills in.
  template <class Describe>
  pooled_memory& place(const Describe& describe) {
    with_claim([&](chunk_mover& m) {
      pooled_memory room = m.allocate(tier_, block_.bytes, purpose::room);
      unlocked(m.lock, [&] { describe(room); });
      m.install(block_, 0, std::move(room), {});
      chunk_ = block_.find(0);
      ++chunk_->retain_counts[tier_];
      update_evictable(*chunk_);
    });
    return chunk_->copies[tier_];
  }

  ~retained_block() override {
    held_lock lock = block_.cache.workers.hold();
    chunk_mover m{block_.cache, lock, call_};
    if (chunk_ != nullptr) {
      note_users();
      if (writes_) {
        --chunk_->writers;
        block_.calls.leave(block_.cache.workers, ticket_);
        if (std::uncaught_exceptions() > exceptions_at_start_) block_.failures.is_torn = true;
        block_.failures.was_thrown = false;
      }
      ++block_.cache.calls;
      m.release(*chunk_, tier_, block_.cache.priority_after_use());
    }
    if (claims_ && --block_.leases[tier_] == 0) {
      block_.cache.pools[tier_].claimed -= block_.bytes;
      block_.cache.pools[tier_].leased -= block_.bytes;
    }
    block_.cache.workers.notify_waiters();
    m.free_foreign();
  }

 private:
  template <class Work>
  void with_claim(const Work& work) {
    held_lock lock = block_.cache.workers.hold();
    if (tier_ == tier::device && on_gpu_) block_.cache.check_device(call_);
    const worker_pool::participant participant(block_.cache.workers);
    chunk_mover m{block_.cache, lock, call_};
    tier_pool& pool = block_.cache.pools[tier_];
    if (!claims_ && block_.leases[tier_] == 0) {
      m.claim(tier_, block_.bytes, "the block", !participant.is_nested());
      // Another thread may have made the claim meanwhile.
      block_.leases[tier_] == 0 ? pool.leased += block_.bytes : pool.claimed -= block_.bytes;
    }
    if (!std::exchange(claims_, true)) ++block_.leases[tier_];
    work(m);
  }

  void note_users() noexcept try {
    if (!on_gpu_ || tier_ == tier::host) return;
    const device_scope there(call_, block_.cache.device);
    const ref_ptr<event_state> end = event_state::at_end_of(call_, stream_.get());
    add_event(chunk_->copies[tier_].users, end);
    if (writes_) add_event(chunk_->queued_writes, end);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failed GPU reports itself
  }

  const char* call_;
  handle handle_;
  block_state& block_;
  tier tier_;
  bool on_gpu_;
  ref_ptr<stream_state> stream_{this_thread.current};
  chunk* chunk_ = nullptr;
  bool claims_ = false, writes_ = false;
  call_order::ticket ticket_ = 0;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

handle new_block(const handle& cache, dtype type, const chunk_grid& g) {
  auto* const made = new block_state(cache, spill_store(state_of(cache).spilled_blocks, type, g));
  made->is_scratch = true;
  return handle(made);
}

void check_policy(const char* call, dtype type, disk policy, const std::filesystem::path& path) {
  if (policy == disk::persistent && path.empty())
    fail<error>(call, ": a persistent block needs a path");
  if (policy == disk::temporary && !path.empty())
    fail<error>(call, ": a temporary block takes no path");
  if (!path.empty() && type.kind == 0)
    fail<error>(call, ": a .npy file cannot hold these elements");
}

/// Gives a retained block a new store: the file at `path`, written now, or else the spill file.
void change_store(const char* call, block_state& b, const std::filesystem::path& path) {
  const dtype type = b.on_disk->type;
  const bool is_same_file = !path.empty() && resolved({call, path}) == b.path_entry.path();
  open_path other_path_entry;
  store_ptr other;
  if (!is_same_file) {
    if (!path.empty()) other_path_entry = {{call, path}, file_use::creating};
    other = path.empty() ? spill_store(b.cache.spilled_blocks, type, b.shape)
                         : block_file_store({call, path}, type, b.shape);
  }
  const auto exchange_stores = [&] {
    if (is_same_file) return;
    std::swap(b.on_disk, other);
    std::swap(b.path_entry, other_path_entry);
  };
  if (!path.empty()) close_at_exit(b);
  held_lock lock = b.cache.workers.hold();
  const worker_pool::participant participant(b.cache.workers);
  chunk& c = *b.find(0);
  while (c.busy) b.cache.workers.wait(lock);
  const busy_scope busy(c);
  exchange_stores();
  try {
    path.empty() ? void(c.dirty = true) : chunk_mover{b.cache, lock, call}.write_back(c);
  } catch (...) {
    exchange_stores();
    throw;
  }
}

/// The tier that has the block, or else a tier with room for it.
tier tier_for(block_state& b) {
  const held_lock lock = b.cache.workers.hold();
  const chunk* const c = b.find(0);
  tier best = tier::host;
  for (const tier t : every_tier) {
    if (c != nullptr && c->copies[t]) return t;
    if (b.bytes <= b.cache.capacity(t) - b.cache.pools[t].leased) best = t;
  }
  return best;
}

}  // namespace

handle add_block(const handle& cache, const block_request& wanted, const block_options& options) {
  const char* const call = wanted.adopt ? "cache.add" : "cache.add_scratch";
  const element_request& elements = wanted.elements;
  check_policy(call, elements.type, options.policy, options.path);
  const index_t count = checked_count(call, wanted.extents);
  if (count > max_index / 2 / elements.size)
    fail<memory_error>(call, ": shape ", wanted.extents, " has more bytes than 64 bits can count");
  chunk_grid g{wanted.extents.count, elements.size};
  std::copy_n(wanted.extents.values, g.rank, g.extent.begin());
  count > 0 ? void(g.chunk = g.extent) : g.chunk.fill(1);
  handle made = new_block(cache, elements.type, g);
  block_state& b = block_of(call, made);
  if (!wanted.adopt) return made;

  b.skips_host = options.skip_host;
  b.policy = options.policy;
  retained_block held(call, made, count > 0 ? elements.where : tier_for(b), false);
  pooled_memory* const placed =
      count == 0 ? (held.fetch(false), nullptr) : &held.place([&](pooled_memory& m) {
        m.data = wanted.data;
        if (elements.where != tier::host) m.users = all_queued_work(call);
      });
  if (!options.path.empty()) change_store(call, b, options.path);
  if (placed != nullptr) placed->owner = wanted.adopt();
  b.is_scratch = false;
  return made;
}

void set_policy(const handle& block, disk policy, const std::filesystem::path& path) {
  const char* const call = "set_policy";
  block_state& b = block_of(call, block);
  const auto alone = take_turn(call, block, true);
  check_policy(call, b.on_disk->type, policy, path);
  if (!path.empty() || b.on_disk->is_persistent) {
    b.flush(call);
    retained_block held(call, block, tier_for(b), false);
    held.fetch(false);
    change_store(call, b, path);
  }
  const held_lock lock = b.cache.workers.hold();
  b.policy = policy;
  b.is_scratch = false;
}

void flush_block(const handle& block) {
  const auto reading = take_turn("flush", block, false);
  block_of("flush", block).flush("flush");
}

lease_record lease_block(const char* call, const handle& block, tier where, bool writes,
                         bool on_gpu) {
  const auto own = take_turn(call, block, writes);
  block_state& b = block_of(call, block);
  if (writes && b.policy == disk::immutable) fail<error>(call, ": the block is immutable");
  if (writes) b.texture = {};
  auto* const held = new retained_block(call, block, where, on_gpu);
  own->retained = handle(held);
  char* const data = held->fetch(writes).data;
  if (on_gpu && writes) close_before_cuda_ends();
  return {ref_ptr<lease_state>(own.get()), data};
}

lease_record lease_texture(const handle& block, bool linear, bool on_gpu) {
  const char* const call = "read_texture";
  block_state& b = block_of(call, block);
  const auto own = take_turn(call, block, false);
  const texture_format format{b.shape.extent[0], b.shape.extent[1], b.shape.size,
                              b.on_disk->type.kind};
  if (linear && format.kind != 'f') fail<error>(call, ": linear sampling needs float elements");
  if (format.rows == 0 || format.columns == 0)
    fail<shape_error>(call, ": shape ", shape{format.rows, format.columns},
                      " has nothing to sample");
  if (!on_gpu || !gpu_in_use())
    return lease_block(call, block, on_gpu ? tier::device : tier::host, false, on_gpu);
  lease_record record{ref_ptr<lease_state>(own.get())};
#ifdef STRATA_CUDA
  const std::scoped_lock alone(b.texture_lock);
  // A scratch block may have been dropped since.
  if (!b.texture || b.is_scratch) b.texture = new_block(b.cache_handle, b.on_disk->type, b.shape);
  auto* const held = new retained_block(call, b.texture, tier::device, true);
  own->retained = handle(held);
  const pooled_memory* there = held->find();
  if (there == nullptr) {
    retained_block source(call, block, tier::device, true);
    const char* const elements = source.fetch(false).data;
    there = &held->place([&](pooled_memory& m) {
      const ref_ptr<cuda_texture> made(new cuda_texture);
      made->create(call, format, elements);
      wait_until_idle(call, this_thread.current);
      m.owner = handle(made.get());
    });
  }
  const auto& texture = static_cast<const cuda_texture&>(*there->owner);
  record.texture = linear ? texture.linear : texture.nearest;
#endif
  return record;
}

}  // namespace strata::inline STRATA_ABI::detail
