// `run_tiles`, where the headers hand a loop to libstrata. It checks that the loop may use its
// caches, orders the loop against flushes, and records what a failure means for its files.
#include "../cache/closing.hpp"
#include "run.hpp"

namespace strata::inline STRATA_ABI::detail {

namespace {

/// Enters a loop as a writer of the arrays that are kept in files, and records its outcome.
class writing_scope : non_copyable {
 public:
  explicit writing_scope(const tiered_loop& l) : writing_scope() {
    for (const array_use& use : l.uses) {
      chunked_array& array = array_of(*use.of);
      if (use.mode != access::read && array.on_disk->is_persistent) arrays_[&array];
    }
    // All loops enter their arrays in the order of their addresses, which rules out a deadlock.
    for (auto& [array, state] : arrays_) {
      held_lock lock = array->cache.workers.hold();
      state.ticket = array->calls.enter_to_write(array->cache.workers, lock);
      state.earlier_failures = array->store_failures;
      if (*state.ticket == 0 && array->path_entry.use() == file_use::creating) watch_exit_status();
    }
  }

  ~writing_scope() {
    for (const auto& [array, state] : arrays_) {
      const held_lock lock = array->cache.workers.hold();
      if (!state.ticket) continue;
      array->calls.leave(array->cache.workers, *state.ticket);
      if (has_written && !has_finished) array->failures.is_torn = true;
      if (is_all_or_nothing && !has_finished) array->failures.is_spoilt = true;
      array->failures.last_call_failed = !has_finished;
      array->failures.was_thrown =
          has_failed_on_disk && array->store_failures > state.earlier_failures;
    }
  }

  void round_as_stored(const char* call) const {
    for (const auto& [array, state] : arrays_) {
      if (array->on_disk->rounds_values) array->write_through(call);
    }
  }

  bool empty() const { return arrays_.empty(); }

  bool has_written = false, has_finished = false, has_failed_on_disk = false;
  bool is_all_or_nothing = false;

 private:
  writing_scope() = default;  // so that the destructor runs if the other constructor throws

  struct array_entry {
    std::optional<call_order::ticket> ticket;
    index_t earlier_failures = 0;
  };

  std::map<chunked_array*, array_entry> arrays_;
};

/// A .npy file is updated in place, so the first write would make a second opening unreadable.
void refuse_second_opening(const tiered_loop& l) {
  for (const array_use& written : l.uses) {
    const chunked_array& out = array_of(*written.of);
    if (written.mode == access::read || !out.on_disk->updates_in_place) continue;
    for (const array_use& read : l.uses) {
      const chunked_array& in = array_of(*read.of);
      if (&in == &out || in.path_entry.path() != out.path_entry.path() ||
          out.path_entry.use() != file_use::updating)
        continue;
      fail<overlap_error>(l.call, ": operands ", written.operand, " and ", read.operand,
                          " are two openings of one .npy file; read and write through one array");
    }
  }
}

void check_operands(const tiered_loop& l) {
  for (const array_use& use : l.uses) {
    if (!use.of->array) fail<error>(l.call, ": a tiered array is in no cache");
    array_of(*use.of).cache.check_usable(l.call);
    if (use.mode != access::read) array_of(*use.of).on_disk->check_writable(l.call);
  }
  refuse_second_opening(l);
}

void with_writing_scope(const tiered_loop& l, const std::function<void(writing_scope&)>& write) {
  writing_scope writing(l);
  const call_order::loop_scope in_loop;
  try {
    write(writing);
    writing.has_finished = true;
  } catch (const io_error&) {
    writing.has_failed_on_disk = true;
    throw;
  }
}

}  // namespace

index_t bytes_of(const tiered_loop& l) {
  index_t bytes = 0;
  for (const array_use& use : l.uses) {
    if (use.of->array)
      bytes += product(use.of->extent, use.of->rank) * array_of(*use.of).shape.size;
  }
  return bytes;
}

tile_plan plan_tiles(const tiered_loop& l) {
  check_operands(l);
  return plan_first_pass(l);
}

bool run_tiles(const tiered_loop& l) {
  check_operands(l);
  bool finished = false;
  with_writing_scope(l, [&](writing_scope& writing) {
    tiered_loop watched = l;
    watched.run = [&](const loop_tile& t) {
      const running_tile tile{l, current_tile()};
      team_context = &tile;
      const scope_exit leave([&] { team_context = tile.outer; });
      writing.has_written = true;
      return l.run(t);
    };
    finished = run_passes(watched);
    writing.round_as_stored(l.call);
    if (l.on_gpu && !writing.empty()) close_before_cuda_ends();
  });
  return finished;
}

void write_as_one_call(const tiered_loop& l, const std::function<void()>& loops) {
  with_writing_scope(l, [&](writing_scope& writing) {
    writing.has_written = writing.is_all_or_nothing = true;
    loops();
  });
}

bool can_hold_interim_values(const selection& of) {
  const store& stored = *array_of(of).on_disk;
  return !stored.rounds_values && !(stored.is_persistent && stored.updates_in_place);
}

}  // namespace strata::inline STRATA_ABI::detail
