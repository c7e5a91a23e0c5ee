// Queues and runs the host functions that users pass to `stream::then`.
#pragma once

#include "event_state.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Callbacks that have run, and that the next wait destroys. A callback may own arrays and streams,
/// whose destructors call CUDA, and the thread that runs callbacks may not do that.
class finished_callbacks {
 public:
  /// Takes over `work`, which must be the only reference to its task.
  static void add(ref_ptr<task>& work) {
    const posix_mutex::guard guard(lock_);
    never_destroyed<finished_callbacks>().list_.add(work);
    work = {};
    count_.add(1);
  }

  static void destroy() {
    if (count_.get() > 0 && !this_thread.in_callback) take_all();
  }

 private:
  friend class fork_handlers;

  STRATA_RARE static small_vector<ref_ptr<task>> take_all() {
    small_vector<ref_ptr<task>> taken;
    const posix_mutex::guard guard(lock_);
    taken.swap(never_destroyed<finished_callbacks>().list_);
    count_.add(-count_.get());
    return taken;
  }

  static inline posix_mutex lock_;
  static inline atomic_count count_;
  small_vector<ref_ptr<task>> list_;
};

/// Calls `function`, which may wait and must not throw. A host callback would then wait for itself,
/// so inside a callback the call is left to the next wait of another thread.
template <class Function>
void call_outside_callbacks(const Function& function) {
  if (!this_thread.in_callback) return function();
  struct call_when_destroyed : task {
    explicit call_when_destroyed(const Function& f) : function(f) {}
    ~call_when_destroyed() override { function(); }
    void run() override {}
    Function function;
  };
  ref_ptr<task> later(new call_when_destroyed(function));
  finished_callbacks::add(later);
}

/// Runs a user's function. Meanwhile the thread is marked, so that Strata refuses any call that
/// might use CUDA.
struct callback : task {
  void run() override {
    this_thread.in_callback = true;
    deferred_errors::run_and_keep(*work, stream_number);
    this_thread.in_callback = false;
    finished_callbacks::add(work);
  }

  ref_ptr<task> work;
  index_t stream_number = 0;
};

inline void queue_callback(stream_state& s, ref_ptr<task> work) {
  finished_callbacks::destroy();
  const ref_ptr<callback> own(new callback);
  own->work = static_cast<ref_ptr<task>&&>(work);
  own->stream_number = s.number;
#ifdef STRATA_CUDA
  if (gpu_in_use()) {
    const auto run = [](void* given) {
      auto* const c = static_cast<callback*>(given);
      c->run();
      release_ref(c);
    };
    cudaStream_t native = native_of(&s);
    own->ref_count.add(1);
    const cudaError_t status = cudaLaunchHostFunc(native, run, own.get());
    if (status != cudaSuccess) own->ref_count.add(-1);
    return check_cuda("then", status);
  }
#endif
  order_with_default_stream(s);
  append_task(s, ref_ptr<task>(own.get()), true);
}

}  // namespace strata::inline STRATA_ABI::detail
