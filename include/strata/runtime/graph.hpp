// graph: calls that are recorded once and replayed for the cost of one launch.
#pragma once

#include "call_scope.hpp"
#include "memory/managed_prefetch.hpp"
#include "stream.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// While it lives, the calls of this thread on `q` go to `into`.
class recorder : non_copyable {
 public:
  recorder(stream_state& q, graph_state& into) : queue_(q) {
    into.device = q.device;
#ifdef STRATA_CUDA
    if (gpu_in_use()) {
      check_cuda("graph", cudaStreamCreateWithFlags(&q.native, cudaStreamNonBlocking));
      q.owns_native = true;
      check_cuda("graph", cudaStreamBeginCapture(q.native, cudaStreamCaptureModeRelaxed));
    }
#endif
    this_thread.graph = q.graph = &into;
  }

  ~recorder() {
#ifdef STRATA_CUDA
    if (this_thread.graph != nullptr && gpu_in_use())
      ignore_cuda(cudaStreamEndCapture(queue_.native, &captured_));
    if (captured_ != nullptr) ignore_cuda(cudaGraphDestroy(captured_));
#endif
    this_thread.graph = nullptr;
  }

  void complete() {
    this_thread.graph = nullptr;
#ifdef STRATA_CUDA
    if (!gpu_in_use()) return;
    graph_state& r = *queue_.graph;
    check_cuda("graph", cudaStreamEndCapture(queue_.native, &captured_));
    check_cuda("graph", cudaGraphInstantiateWithFlags(&r.native, captured_, 0));
    if (!r.temporaries.empty())
      r.allocated = event_state::at_end_of("graph", device_pool::of("graph", r.device).supply());
#endif
  }

 private:
  [[maybe_unused]] stream_state& queue_;
#ifdef STRATA_CUDA
  device_gate gate_{true};
  cudaGraph_t captured_ = nullptr;
#endif
};

/// Queues the calls on the current stream, after any earlier launch.
inline void replay(const ref_ptr<graph_state>& r) {
  const monitor::hold hold(r->launching.usable("graph"));
#ifdef STRATA_CUDA
  if (gpu_in_use()) {
    if (stream_state* wrapped = device_pool::wrapped_in_use(); wrapped != nullptr && r->allocated) {
      r->allocated->hold_back("graph", wrapped);
    }
    for (const raw_allocation& range : r->managed) prefetch_range(range, true, gpu_stream());
    return check_cuda("graph", cudaGraphLaunch(r->native, gpu_stream()));
  }
#endif
  stream_state& q = host_queue_of(this_thread.current);
  append_wait(q, r->last_launch);
  queue_on_host(make_task([r] {
    for (const ref_ptr<task>& call : r->tasks) call->run();
  }));
  r->last_launch = ticket::for_all_of(q);
}

}  // namespace detail

/// Addresses and scalars are frozen, so a launch throws error once an operand has been freed. It
/// owns its temporaries.
class graph {
 public:
  /// Calls `body(s)` once, and records its calls on the stream `s` without executing them. Throws
  /// error if one is not on `s`, must wait or creates an array, and passes on what the body throws.
  template <class Body>
    requires std::is_invocable_v<Body&, stream&>
  explicit graph(Body&& body) : recording_(new detail::graph_state) {
    detail::refuse_if_restricted("graph", "create a graph");
    const detail::ref_ptr<detail::stream_state> q = detail::new_queue();
    stream s(q);
    detail::recorder recorder(*q, *recording_);
    body(s);
    recorder.complete();
  }

  graph(graph&&) = default;
  graph& operator=(graph&&) = default;
  graph(const graph&) = delete;
  graph& operator=(const graph&) = delete;
  ~graph() = default;

  /// Replays the calls on a stream, or on `gpu`, where it waits if any of them would have.
  void launch(const detail::gpu_executor& on = gpu) const {
    detail::refuse_if_restricted("graph", "launch a graph");
    if (!recording_) detail::fail<error>("launch: the graph was moved from");
    if (const char* call = recording_->operands.broken_call()) {
      detail::fail<error>("launch: an array that the graph's ", call,
                          " uses has been destroyed or replaced; record the graph again");
    }
    const detail::device_scope there("graph", recording_->device);
    detail::call_scope scope("graph", on);
    if (detail::profile_table::any_open()) scope.count_bytes(recording_->bytes);
    detail::replay(recording_);
    scope.finish(recording_->host_could_see, detail::checks_enabled);
  }

  /// The `cudaGraphExec_t`; null without a GPU.
  detail::native_graph native_handle() const { return recording_ ? recording_->native : nullptr; }

 private:
  detail::ref_ptr<detail::graph_state> recording_;
};

}  // namespace strata::inline STRATA_ABI
