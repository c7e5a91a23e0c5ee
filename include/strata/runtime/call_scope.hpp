// Every call of Strata opens a call_scope. The scope makes the call's stream the thread's current
// one, refuses what a graph's body or a host callback may not do, and measures the call for
// profiles. With none of that to do, it costs a few comparisons.
#pragma once

#include "../plan/overlap.hpp"
#include "fork_handlers.hpp"
#include "memory/graph_state.hpp"
#include "profile.hpp"
#include "stream/executor.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The `gpu` executor, or the stream of the call in progress.
inline gpu_executor current_executor() { return gpu_executor(this_thread.current); }

/// Scopes nest. A profile reports only the outermost one, with the bytes of the outermost scope
/// that has a loop.
class call_scope : non_copyable {
 public:
  template <class Executor>
  call_scope(const char* call, const Executor& on, const loop* l = nullptr) : call_(call) {
    stream_state* s = this_thread.current;
    if constexpr (std::is_base_of_v<gpu_executor, Executor>) s = state_of(on);
    if (s != this_thread.current || this_thread.graph != nullptr || this_thread.in_callback ||
        profile_table::any_open()) {
      enter(s, Executor::on_gpu, l);
    }
  }

  ~call_scope() {
    if (entered_) leave();
  }

  /// Ends a call on the GPU. A call on `st::gpu` waits for its work if the host could see the
  /// operands. With `checks` every call waits, so that a failed kernel is blamed on the right call.
  void finish(bool host_could_see, bool checks) {
    if (host_could_see || checks) wait_if_due(host_could_see, checks);
  }

  /// Adds to the bytes that profiles report for the call. Scopes inside this one then add none.
  STRATA_RARE void count_bytes(index_t bytes) {
    if (this_thread.graph != nullptr) this_thread.graph->bytes += bytes;
    if (outermost_sample_ != nullptr) outermost_sample_->bytes += bytes;
    counts_ = bytes_are_counted_ = true;
  }

  /// Adds bytes that the call's loop does not show, if this is the scope that counts them.
  void count_more_bytes(index_t bytes) {
    if (counts_) count_bytes(bytes);
  }

 private:
  STRATA_RARE void enter(stream_state* s, bool on_gpu, const loop* l) {
    if (on_gpu) refuse_in_callback(call_, "queue work");
    if ((s != nullptr ? s->graph : nullptr) != this_thread.graph) {
      fail<error>(call_, ": in a graph's body, every call must be on the body's stream and thread");
    }
    if (this_thread.graph != nullptr && l != nullptr) {
      for (const track& t : *l) {
        if (t.is_memory()) this_thread.graph->operands.add(call_, memory_of(*l, t).address);
      }
    }
    outer_ = this_thread.current;
    if (s != nullptr && s != outer_) device_.switch_to(call_, s->device);
    if (profile_table::any_open() && outermost_sample_ == nullptr && this_thread.graph == nullptr) {
      const ref_ptr<event_state> begin =
          on_gpu ? event_state::at_end_of(call_, s, true) : event_state::now();
      if (on_gpu) exit_report::print_before_cuda_ends();
      outermost_sample_ = own_sample_ =
          new call_sample{message(label_path::current().c_str()), call_, 0, begin, {}};
      nvtx_hook_ = __atomic_load_n(&nvtx_hook, __ATOMIC_RELAXED);
      if (nvtx_hook_ != nullptr) nvtx_hook_(call_);
    }
    this_thread.current = s;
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
    if (own_sample_ == nullptr) return;
    if (nvtx_hook_ != nullptr) nvtx_hook_(nullptr);
    try {
      own_sample_->end =
          on_gpu_ ? event_state::at_end_of(call_, this_thread.current, true) : event_state::now();
      profile_table::add_sample(*own_sample_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next wait reports it
    }
    delete own_sample_;
    outermost_sample_ = own_sample_ = nullptr;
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
    if (checks && gpu_in_use()) wait_until_idle(call_, this_thread.current);
    if (host_could_see && this_thread.current == nullptr) wait_for_gpu(call_);
  }

  static inline thread_local constinit call_sample* outermost_sample_ = nullptr;
  static inline thread_local constinit bool bytes_are_counted_ = false;
  const char* call_;
  stream_state* outer_ = nullptr;
  call_sample* own_sample_ = nullptr;
  void (*nvtx_hook_)(const char*) = nullptr;
  device_scope device_;
  bool entered_ = false, on_gpu_ = false, counts_ = false;
};

}  // namespace strata::inline STRATA_ABI::detail
