// recording: what is behind a graph.
#pragma once

#include "allocator.hpp"

namespace strata::inline STRATA_ABI::detail {

struct graph_state : ref_counted {
  ~graph_state() override {
#ifdef STRATA_CUDA
    if (native != nullptr && !gpu_is_inherited) ignore_cuda(cudaGraphExecDestroy(native));
#endif
    for (const temporary& t : temporaries) drop_block(t.block);
  }

  /// Device memory for one call. The calls run in order, so later ones share it.
  /// Virtual, like `keep`, so that only files with graphs compile it.
  virtual char* lend(const char* call, index_t size) {
    for (temporary& t : temporaries) {
      if (t.is_lent || t.block.kind != memory_kind::device || t.block.bytes < size) continue;
      t.is_lent = true;
      return t.block.data;
    }
    return keep(call, memory_kind::device, size);
  }

  void take_back(const char* data) {
    for (temporary& t : temporaries) t.is_lent = t.is_lent && t.block.data != data;
  }

  virtual char* keep(const char* call, memory_kind kind, index_t size) {
    return temporaries.add({take_block(call, kind, size, false), true}).block.data;
  }

  struct temporary {
    raw_allocation block;
    bool is_lent;
  };

  int device = 0;
  native_graph native = nullptr;
  small_vector<ref_ptr<task>> tasks;  // without a GPU
  small_vector<temporary> temporaries;
  ref_ptr<event_state> allocated;        // the temporaries
  small_vector<raw_allocation> managed;  // to prefetch
  index_t bytes = 0;                     // of its operands
  bool host_could_see = false;
  operand_watch operands;
  object_lock launching;  // CUDA's graphs are for one thread at a time
  ticket last_launch;     // without a GPU
};

/// Runs a task in the order of the current queue, where there is no GPU.
STRATA_RARE void queue_on_host(ref_ptr<task> work) {
  stream_state& q = host_queue_of(this_thread.current);
  if (q.graph != nullptr) {
    q.graph->tasks.add(work);
    return;
  }
  follow_implicitly(q);
  append(q, static_cast<ref_ptr<task>&&>(work), false);
}

}  // namespace strata::inline STRATA_ABI::detail
