// operation: the scope of one call. It sets the stream that the call works on, refuses calls where
// they cannot be made, and measures them. With none of that to do, it costs a few comparisons.
#pragma once

#include "../plan/overlap.hpp"
#include "fork_handlers.hpp"
#include "memory/graph_state.hpp"
#include "profile.hpp"
#include "stream/executor.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The `gpu` executor, or the stream of the call in progress.
inline gpu_executor current_executor() { return gpu_executor(this_thread.current); }

/// Scopes nest. The outermost is the one reported, and the outermost with a loop gives the bytes.
class call_scope : non_copyable {
 public:
  template <class Executor>
  call_scope(const char* call, const Executor& on, const loop* l = nullptr) : call_(call) {
    stream_state* q = this_thread.current;
    if constexpr (std::is_base_of_v<gpu_executor, Executor>) q = state_of(on);
    if (q != this_thread.current || this_thread.graph != nullptr || this_thread.in_callback ||
        profile_table::any_open()) {
      enter(q, Executor::on_gpu, l);
    }
  }

  ~call_scope() {
    if (entered_) leave();
  }

  /// Ends a call on the GPU by the rules for waiting. With `checks` it always waits, so that a
  /// failed kernel is blamed on the right call.
  void finish(bool host_could_see, bool checks) {
    if (host_could_see || checks) wait_if_due(host_could_see, checks);
  }

  STRATA_RARE void count_bytes(index_t bytes) {
    if (this_thread.graph != nullptr) this_thread.graph->bytes += bytes;
    if (measured_ != nullptr) measured_->bytes += bytes;
    counts_ = bytes_are_counted_ = true;
  }

  /// Adds bytes that the call's loop does not show.
  void count_more_bytes(index_t bytes) {
    if (counts_) count_bytes(bytes);
  }

 private:
  STRATA_RARE void enter(stream_state* q, bool on_gpu, const loop* l) {
    if (on_gpu) refuse_in_callback(call_, "queue work");
    if ((q != nullptr ? q->graph : nullptr) != this_thread.graph) {
      fail<error>(call_, ": in a graph's body, every call must be on the body's stream and thread");
    }
    if (this_thread.graph != nullptr && l != nullptr) {
      for (const track& t : *l) {
        if (t.is_memory()) this_thread.graph->operands.add(call_, memory_of(*l, t).address);
      }
    }
    outer_ = this_thread.current;
    if (q != nullptr && q != outer_) device_.switch_to(call_, q->device);
    if (profile_table::any_open() && measured_ == nullptr && this_thread.graph == nullptr) {
      const ref_ptr<event_state> begin =
          on_gpu ? event_state::at_end_of(call_, q, true) : event_state::now();
      if (on_gpu) exit_report::precede_cuda();
      measured_ = own_ = new sample{label_path(), call_, 0, begin, {}};
      mark_ = __atomic_load_n(&mark_call, __ATOMIC_RELAXED);
      if (mark_ != nullptr) mark_(call_);
    }
    this_thread.current = q;
    on_gpu_ = on_gpu;
    entered_ = true;
    if (l == nullptr || bytes_are_counted_) return;
    index_t bytes = 0;
    for (const track& t : *l) {
      bool is_new = t.is_memory();
      for (const track* other = l->tracks; other != &t; ++other)
        is_new = is_new && !(other->is_memory() && same_elements(*l, *other, t));
      if (is_new) bytes += distinct_bytes(memory_of(*l, t));
    }
    count_bytes(bytes);
  }

  STRATA_RARE void stop_measuring() noexcept {
    if (own_ == nullptr) return;
    if (mark_ != nullptr) mark_(nullptr);
    try {
      own_->end =
          on_gpu_ ? event_state::at_end_of(call_, this_thread.current, true) : event_state::now();
      profile_table::note(*own_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next wait reports it
    }
    delete own_;
    measured_ = own_ = nullptr;
  }

  STRATA_RARE void leave() noexcept {
    stop_measuring();
    if (counts_) bytes_are_counted_ = false;
    this_thread.current = outer_;
  }

  STRATA_RARE void wait_if_due(bool host_could_see, bool checks) {
    stop_measuring();
    if (this_thread.graph != nullptr) {
      this_thread.graph->host_could_see |= host_could_see;
      return;
    }
    if (checks && gpu_in_use()) {
      const char* const in = innermost_label != nullptr ? " in " : "";
      drain(message(call_, in, label_path().c_str()).c_str(), this_thread.current);
    }
    if (host_could_see && this_thread.current == nullptr) wait_for_gpu(call_);
  }

  static inline thread_local constinit sample* measured_ = nullptr;
  static inline thread_local constinit bool bytes_are_counted_ = false;
  const char* call_;
  stream_state* outer_ = nullptr;
  sample* own_ = nullptr;
  void (*mark_)(const char*) = nullptr;
  device_scope device_;
  bool entered_ = false, on_gpu_ = false, counts_ = false;
};

}  // namespace strata::inline STRATA_ABI::detail
