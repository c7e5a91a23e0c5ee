// st::graph, which records calls once and replays them for the cost of one launch.
#pragma once

#include "call_scope.hpp"
#include "memory/managed_prefetch.hpp"
#include "stream.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// While it lives, this thread's calls on the stream are recorded in `into` and not executed.
class graph_recorder : non_copyable {
 public:
  graph_recorder(stream_state& state, graph_state& into) : stream_(state) {
    into.device = state.device;
#ifdef STRATA_CUDA
    if (gpu_in_use()) {
      check_cuda("graph", cudaStreamCreateWithFlags(&state.native, cudaStreamNonBlocking));
      state.owns_native = true;
      check_cuda("graph", cudaStreamBeginCapture(state.native, cudaStreamCaptureModeRelaxed));
    }
#endif
    this_thread.graph = state.graph = &into;
  }

  ~graph_recorder() {
#ifdef STRATA_CUDA
    if (this_thread.graph != nullptr && gpu_in_use())
      ignore_cuda(cudaStreamEndCapture(stream_.native, &captured_));
    if (captured_ != nullptr) ignore_cuda(cudaGraphDestroy(captured_));
#endif
    this_thread.graph = nullptr;
  }

  /// Stops recording, and makes the graph ready to launch.
  void complete() {
    this_thread.graph = nullptr;
#ifdef STRATA_CUDA
    if (!gpu_in_use()) return;
    graph_state& g = *stream_.graph;
    g.report_column = stream_.graph_report;
    check_cuda("graph", cudaStreamEndCapture(stream_.native, &captured_));
    check_cuda("graph", cudaGraphInstantiateWithFlags(&g.native, captured_, 0));
    if (!g.temporaries.empty())
      g.temporaries_ready =
          event_state::at_end_of("graph", device_pool::of("graph", g.device).allocation_stream());
#endif
  }

 private:
  [[maybe_unused]] stream_state& stream_;
#ifdef STRATA_CUDA
  capture_lock capture_lock_{true};
  cudaGraph_t captured_ = nullptr;
#endif
};

/// Queues a graph's calls on the current stream, after any earlier launch of that graph.
inline void replay(const ref_ptr<graph_state>& g) {
  const posix_mutex::guard guard(g->launching.usable("graph"));
#ifdef STRATA_CUDA
  if (gpu_in_use()) {
    if (stream_state* wrapped = device_pool::current_wrapped_stream();
        wrapped != nullptr && g->temporaries_ready) {
      g->temporaries_ready->make_stream_wait("graph", wrapped);
    }
    if (g->report_column != 0 && (g->had_label || innermost_label != nullptr)) {
      window_errors::label_graph(g->report_column);
      g->had_label = innermost_label != nullptr;
    }
    for (const raw_allocation& range : g->managed) prefetch_range(range, true, gpu_stream());
    return check_cuda("graph", cudaGraphLaunch(g->native, gpu_stream()));
  }
#endif
  stream_state& state = cpu_stream_of(this_thread.current);
  append_wait(state, g->last_launch);
  queue_on_host(make_task([g] {
    for (const ref_ptr<task>& call : g->tasks) call->run();
  }));
  g->last_launch = cpu_event::at_end_of(state);
}

}  // namespace detail

/// A recorded sequence of calls. Addresses and scalars are frozen, so a launch throws error once an
/// operand has been freed. A graph owns the temporaries of its calls.
class graph {
 public:
  /// Calls `body(s)` once, and records its calls on the stream `s` without executing them. Throws
  /// error if a call is not on `s`, must wait or creates an array. Passes on what the body throws.
  template <class Body>
    requires std::is_invocable_v<Body&, stream&>
  explicit graph(Body&& body) : state_(new detail::graph_state) {
    detail::refuse_if_restricted("graph", "create a graph");
    const detail::ref_ptr<detail::stream_state> state = detail::new_stream_state();
    stream s(state);
    detail::graph_recorder recorder(*state, *state_);
    body(s);
    recorder.complete();
  }

  graph(graph&&) = default;
  graph& operator=(graph&&) = default;
  graph(const graph&) = delete;
  graph& operator=(const graph&) = delete;
  ~graph() = default;

  /// Replays the calls on a stream or on `gpu`. On `gpu` it waits if any of the calls would have
  /// waited.
  void launch(const detail::gpu_executor& on = gpu) const {
    detail::refuse_if_restricted("graph", "launch a graph");
    if (!state_) detail::fail<error>("launch: the graph was moved from");
    if (const char* call = state_->operands.broken_call()) {
      detail::fail<error>("launch: an array that the graph's ", call,
                          " uses has been destroyed or replaced; record the graph again");
    }
    const detail::device_scope there("graph", state_->device);
    detail::call_scope scope("graph", on);
    if (detail::profile_table::any_open()) scope.count_bytes(state_->bytes);
    detail::replay(state_);
    scope.finish(state_->host_could_see, detail::checks_enabled);
  }

  /// The `cudaGraphExec_t`; null without a GPU.
  detail::native_graph native_handle() const { return state_ ? state_->native : nullptr; }

 private:
  detail::ref_ptr<detail::graph_state> state_;
};

}  // namespace strata::inline STRATA_ABI
