// Makes the host wait for queued work: for one stream, or with st::sync for everything.
#pragma once

#include "host_callback.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// Waits until a stream is idle. Null stands for `gpu`, whose work follows that of all open
/// streams. The exceptions of queued work stay for a later `wait_for`.
STRATA_RARE void wait_until_idle([[maybe_unused]] const char* call, stream_state* s) {
#ifdef STRATA_CUDA
  if (gpu_in_use()) check_cuda(call, cudaStreamSynchronize(native_of(s)));
#endif
  if (unfinished_tasks.get() > 0) {
    stream_state& own = cpu_stream_of(s);
    order_with_default_stream(own);
    cpu_event::at_end_of(own).wait();
  }
  finished_callbacks::destroy();
}

/// Waits for a stream on the user's behalf: refuses to wait where that is not allowed, and then
/// throws what the stream's work threw.
STRATA_RARE void wait_for(const char* call, stream_state* s) {
  refuse_if_restricted(call, "wait");
  wait_until_idle(call, s);
  deferred_errors::rethrow(s != nullptr ? s->number : 0);
}

/// Waits for the stream of the call in progress.
inline void wait_for_gpu(const char* call) { wait_for(call, this_thread.current); }

/// CUDA cannot wait for a whole device while any thread records a graph. So a thread that waits
/// holds this lock shared, and a thread that records holds it exclusively.
class capture_lock : non_copyable {
 public:
  explicit capture_lock(bool records) {
    records ? pthread_rwlock_wrlock(&lock_) : pthread_rwlock_rdlock(&lock_);
  }
  ~capture_lock() {
    if (!taken_in_.is_inherited()) pthread_rwlock_unlock(&lock_);
  }

  /// Frees the lock in the child of a fork, which may lack the thread that holds it. A fork cannot
  /// wait for this lock instead, because a recording runs the user's code.
  static void reset() { pthread_rwlock_init(&lock_, nullptr); }

 private:
  static inline pthread_rwlock_t lock_ = PTHREAD_RWLOCK_INITIALIZER;
  process_stamp taken_in_;
};

}  // namespace detail

/// Waits for all work on the current device and on every stream. Throws device_error if any of it
/// failed, or what a host callback threw.
inline void sync() {
  detail::refuse_if_restricted("sync", "wait");
#ifdef STRATA_CUDA
  if (has_gpu()) {
    detail::refuse_inherited_gpu();
    const detail::capture_lock lock(false);
    detail::check_cuda("sync", cudaDeviceSynchronize());
  }
#endif
  for (const auto& s : detail::open_streams::all()) detail::wait_until_idle("sync", s.get());
  detail::wait_for("sync", nullptr);
}

}  // namespace strata::inline STRATA_ABI
