// The object behind an st::stream, the list of open streams, and each thread's current stream and
// restrictions.
#pragma once

#include "../../support/fork.hpp"
#include "../../support/ref_ptr.hpp"
#include "../../support/small_vector.hpp"
#include "../device/cuda_status.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Work that is queued for a host thread: a callback, or without a GPU any call on a stream.
struct task : ref_counted {
  virtual void run() = 0;
  ref_ptr<task> next;
  label_path labels = label_path::current();  // of the thread that queued the task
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

/// A CUDA stream, or without a GPU a list of tasks: see cpu_stream.hpp.
struct stream_state : ref_counted {
  ~stream_state() override {
#ifdef STRATA_CUDA
    if (owns_native && !gpu_is_inherited) ignore_cuda(cudaStreamDestroy(native));
#endif
  }

  index_t number = 0;  // 0 for the default stream, which is that of `gpu`
  int device = 0;
  native_stream native = nullptr;
  bool owns_native = false;
  bool is_listed = false;        // whether it is among the `open_streams`
  bool is_closed = false;        // whether its `stream` has been destroyed
  graph_state* graph = nullptr;  // the graph that records this stream's calls
  int graph_report = 0;          // that graph's column in `window_errors`, or 0 if it has none

  // The waiting tasks where there is no GPU. `cpu_streams_lock` guards these members.
  ref_ptr<task> first;
  task* last = nullptr;
  index_t submitted = 0, finished = 0;
};

inline ref_ptr<stream_state> new_stream_state() {
  static atomic_count made;
  ref_ptr<stream_state> s(new stream_state);
  s->number = made.add(1);
  s->device = current_device();
  return s;
}

/// The streams that Strata has created for the user and not yet destroyed. Their work follows `gpu`
/// calls, and may use any array. Wrapped streams are not among them.
class open_streams {
 public:
  static bool any() { return count_.get() > 0; }

  STRATA_RARE static small_vector<ref_ptr<stream_state>> all() {
    const posix_mutex::guard guard(lock_);
    return never_destroyed<open_streams>().list_;
  }

  static void add(const ref_ptr<stream_state>& s) {
    s->is_listed = true;
    const posix_mutex::guard guard(lock_);
    never_destroyed<open_streams>().list_.add(s);
    count_.add(1);
  }

  static void remove(const stream_state& s) {
    const posix_mutex::guard guard(lock_);
    small_vector<ref_ptr<stream_state>>& all = never_destroyed<open_streams>().list_;
    ref_ptr<stream_state>* at = all.begin();
    while (at->get() != &s) ++at;
    all.remove(at);
    count_.add(-1);
  }

 private:
  friend class fork_handlers;

  static inline posix_mutex lock_;
  static inline atomic_count count_;
  small_vector<ref_ptr<stream_state>> list_;
};

struct thread_state {
  stream_state* current;  // the stream of the call in progress; null for `gpu`
  graph_state* graph;     // the graph whose body this thread is running
  bool in_callback;
};

inline thread_local constinit thread_state this_thread{};

inline void refuse_in_callback(const char* call, const char* what) {
  if (this_thread.in_callback) fail<error>(call, ": a host callback cannot ", what);
}

/// Throws error in a graph's body or a host callback, which may neither wait nor allocate device
/// memory. `what` says what the call would do.
STRATA_RARE void refuse_if_restricted(const char* call, const char* what) {
  if (this_thread.graph != nullptr) fail<error>(call, ": a graph's body cannot ", what);
  refuse_in_callback(call, what);
}

/// The lock of an object that one of the parent's other threads may have held at a fork.
class object_lock {
 public:
  /// Returns the lock. Throws error if it was held at a fork, since the child would wait for ever.
  posix_mutex& usable(const char* call) {
    if (stamp_.is_inherited() && lock_.is_held())
      fail<error>(call, ": another thread was using it at a fork, so the child needs its own");
    return lock_;
  }

 private:
  posix_mutex lock_;
  process_stamp stamp_;
};

#ifdef STRATA_CUDA
/// CUDA's stream for `s`. That of `gpu` is the legacy default stream, whichever default stream a
/// file was compiled with.
inline cudaStream_t native_of(const stream_state* s) {
  refuse_inherited_gpu();
  return s != nullptr ? s->native : cudaStreamLegacy;
}
inline cudaStream_t gpu_stream() { return native_of(this_thread.current); }
#endif

}  // namespace strata::inline STRATA_ABI::detail
