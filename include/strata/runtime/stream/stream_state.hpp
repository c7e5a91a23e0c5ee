// queue: what is behind a stream, and which one the calling thread works on.
#pragma once

#include "../../support/fork.hpp"
#include "../../support/ref_ptr.hpp"
#include "../../support/small_vector.hpp"
#include "../device/cuda_status.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Work for the host.
struct task : ref_counted {
  virtual void run() = 0;
  ref_ptr<task> next;
};

template <class Function>
ref_ptr<task> make_task(Function function) {
  struct call : task {
    explicit call(Function& f) : function(static_cast<Function&&>(f)) {}
    void run() override { function(); }
    Function function;
  };
  return ref_ptr<task>(new call(function));
}

struct graph_state;

/// A CUDA stream, or without a GPU a list of tasks: see host_queue.hpp.
struct stream_state : ref_counted {
  ~stream_state() override {
#ifdef STRATA_CUDA
    if (owns_native && !gpu_is_inherited) ignore_cuda(cudaStreamDestroy(native));
#endif
  }

  index_t number = 0;  // 0 for that of the `gpu` executor
  int device = 0;
  native_stream native = nullptr;
  bool owns_native = false;
  bool is_listed = false;        // among the `open_streams`
  bool is_closed = false;        // whether its `stream` has been destroyed
  graph_state* graph = nullptr;  // that takes its calls

  // Without a GPU, under the lock of `host_progress`.
  ref_ptr<task> first;
  task* last = nullptr;
  index_t submitted = 0, finished = 0;
};

inline ref_ptr<stream_state> new_queue() {
  static atomic_count made;
  ref_ptr<stream_state> q(new stream_state);
  q->number = made.add(1);
  q->device = current_device();
  return q;
}

/// The streams that follow `gpu` calls and whose work may use any array.
class open_streams {
 public:
  static bool any() { return count_.get() > 0; }

  STRATA_RARE static small_vector<ref_ptr<stream_state>> all() {
    const monitor::hold hold(lock_);
    return immortal<open_streams>().list_;
  }

  static void add(const ref_ptr<stream_state>& q) {
    q->is_listed = true;
    const monitor::hold hold(lock_);
    immortal<open_streams>().list_.add(q);
    count_.add(1);
  }

  static void remove(const stream_state& q) {
    const monitor::hold hold(lock_);
    small_vector<ref_ptr<stream_state>>& all = immortal<open_streams>().list_;
    ref_ptr<stream_state>* at = all.begin();
    while (at->get() != &q) ++at;
    all.remove(at);
    count_.add(-1);
  }

 private:
  friend class fork_handlers;

  static inline monitor lock_;
  static inline atomic_count count_;
  small_vector<ref_ptr<stream_state>> list_;
};

struct thread_state {
  stream_state* current;  // of the call in progress; null for `gpu`
  graph_state* graph;     // whose body is running
  bool in_callback;
};

inline thread_local constinit thread_state this_thread{};

inline void refuse_in_callback(const char* call, const char* what) {
  if (this_thread.in_callback) fail<error>(call, ": a host callback cannot ", what);
}

/// Throws error where this thread may neither wait nor take memory; `what` is what the call does.
STRATA_RARE void refuse_if_restricted(const char* call, const char* what) {
  if (this_thread.graph != nullptr) fail<error>(call, ": a graph's body cannot ", what);
  refuse_in_callback(call, what);
}

/// The lock of an object that one of the parent's other threads may have held at a fork.
class object_lock {
 public:
  /// Throws error instead of letting the child wait for that thread.
  monitor& usable(const char* call) {
    if (stamp_.is_inherited() && lock_.is_held())
      fail<error>(call, ": another thread was using it at a fork, so the child needs its own");
    return lock_;
  }

 private:
  monitor lock_;
  process_stamp stamp_;
};

#ifdef STRATA_CUDA
/// The stream of `gpu` is the legacy one, whatever default stream a file was compiled with.
inline cudaStream_t native_of(const stream_state* q) {
  refuse_inherited_gpu();
  return q != nullptr ? q->native : cudaStreamLegacy;
}
inline cudaStream_t gpu_stream() { return native_of(this_thread.current); }
#endif

}  // namespace strata::inline STRATA_ABI::detail
