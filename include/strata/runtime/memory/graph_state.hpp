// The object behind an st::graph: its recorded calls, and the temporary memory that they use.
#pragma once

#include "allocator.hpp"

namespace strata::inline STRATA_ABI::detail {

struct graph_state : ref_counted {
  ~graph_state() override {
#ifdef STRATA_CUDA
    if (native != nullptr && !gpu_is_inherited) ignore_cuda(cudaGraphExecDestroy(native));
#endif
    for (const temporary& t : temporaries) pool_release(t.allocation);
  }

  /// Device memory for one recorded call. The calls run in order, so later ones reuse it. This and
  /// `add_temporary` are virtual so that only files with graphs compile them.
  virtual char* acquire_temporary(const char* call, index_t size) {
    for (temporary& t : temporaries) {
      if (t.in_use || t.allocation.kind != memory_kind::device || t.allocation.bytes < size)
        continue;
      t.in_use = true;
      return t.allocation.data;
    }
    return add_temporary(call, memory_kind::device, size);
  }

  void release_temporary(const char* data) {
    for (temporary& t : temporaries) t.in_use = t.in_use && t.allocation.data != data;
  }

  /// Allocates memory that lives as long as the graph.
  virtual char* add_temporary(const char* call, memory_kind kind, index_t size) {
    return temporaries.add({pool_allocate(call, kind, size, false), true}).allocation.data;
  }

  struct temporary {
    raw_allocation allocation;
    bool in_use;
  };

  int device = 0;
  native_graph native = nullptr;
  small_vector<ref_ptr<task>> tasks;  // without a GPU
  small_vector<temporary> temporaries;
  ref_ptr<event_state> temporaries_ready;  // the point at which they have been allocated
  small_vector<raw_allocation> managed;    // the ranges to prefetch at each launch
  index_t bytes = 0;                       // of all operands, for profiles
  bool host_could_see = false;             // whether a launch on `gpu` must wait
  int report_column = 0;                   // in `window_errors`, or 0 if no kernel has windows
  bool had_label = false;                  // at the last launch
  operand_watch operands;
  object_lock launching;  // only one thread at a time may use a CUDA graph
  cpu_event last_launch;  // without a GPU
};

/// Where there is no GPU, runs a task in the order of the current stream, or records it in that
/// stream's graph.
STRATA_RARE void queue_on_host(ref_ptr<task> work) {
  stream_state& s = cpu_stream_of(this_thread.current);
  if (s.graph != nullptr) {
    s.graph->tasks.add(work);
    return;
  }
  order_with_default_stream(s);
  append_task(s, static_cast<ref_ptr<task>&&>(work), false);
}

}  // namespace strata::inline STRATA_ABI::detail
