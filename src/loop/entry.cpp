// Where the headers hand a loop to the library. This is what must hold around the loop as a whole:
// who may use its caches meanwhile, and what a failure means for the files that it writes.
#include "../cache/closing.hpp"
#include "run.hpp"

namespace strata::inline STRATA_ABI::detail {

namespace {

/// The scope in which a loop writes arrays that are kept in files.
class writing_scope : immobile {
 public:
  explicit writing_scope(const tiered_loop& l) : writing_scope() {
    for (const tiered_use& use : l.uses) {
      chunked& array = array_of(*use.of);
      if (use.mode != access::read && array.on_disk->is_kept) turns_.emplace(&array, std::nullopt);
    }
    // All loops enter their arrays in the same order, so none waits for one that waits for it.
    for (auto& [array, turn] : turns_) {
      held_lock lock = array->cache.team.hold();
      turn = array->calls.enter_to_write(array->cache.team, lock);
    }
  }

  ~writing_scope() {
    for (const auto& [array, turn] : turns_) {
      const held_lock lock = array->cache.team.hold();
      if (turn) array->calls.leave(array->cache.team, *turn);
      if (!has_written) continue;
      array->is_torn = array->is_torn || !has_finished;
      array->was_failure_thrown = has_failed_on_disk;
    }
  }

  void round_as_stored(const char* call) const {
    for (const auto& [array, turn] : turns_) {
      if (array->on_disk->rounds_values) array->write_through(call);
    }
  }

  bool empty() const { return turns_.empty(); }

  bool has_written = false, has_finished = false, has_failed_on_disk = false;

 private:
  writing_scope() = default;  // so that the destructor runs if the other one throws

  std::map<chunked*, std::optional<call_order::ticket>> turns_;
};

}  // namespace

index_t bytes_of(const tiered_loop& l) {
  index_t bytes = 0;
  for (const tiered_use& use : l.uses) {
    if (use.of->array)
      bytes += product(use.of->extent, use.of->rank) * array_of(*use.of).shape.size;
  }
  return bytes;
}

bool run_tiles(const tiered_loop& l) {
  for (const tiered_use& use : l.uses) array_of(*use.of).cache.check_usable(l.call);
  writing_scope writing(l);
  const call_order::loop_scope in_loop;
  tiered_loop watched = l;
  watched.run = [&](const loop_tile& t) {
    const running_tile tile{l, current_tile};
    current_tile = &tile;
    const on_exit leave([&] { current_tile = tile.outer; });
    writing.has_written = true;
    return l.run(t);
  };
  try {
    const bool finished = run_stages(watched);
    writing.round_as_stored(l.call);
    writing.has_finished = true;
    if (l.on_gpu && !writing.empty()) close_before_cuda_ends();
    return finished;
  } catch (const io_error&) {
    writing.has_failed_on_disk = true;
    throw;
  }
}

}  // namespace strata::inline STRATA_ABI::detail
