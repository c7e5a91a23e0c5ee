// Waiting for queued work, and host callbacks, whose exceptions a wait passes on.
#pragma once

#include "host_callback.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// Waits for a queue, or with null for `gpu` and so for the streams before it.
STRATA_RARE void drain([[maybe_unused]] const char* call, stream_state* q) {
#ifdef STRATA_CUDA
  if (gpu_in_use()) check_cuda(call, cudaStreamSynchronize(native_of(q)));
#endif
  if (unfinished_tasks.get() > 0) {
    stream_state& own = host_queue_of(q);
    follow_implicitly(own);
    ticket::for_all_of(own).wait();
  }
  spent_callbacks::destroy();
}

/// The same as a user's call does it.
STRATA_RARE void wait_for(const char* call, stream_state* q) {
  refuse_if_restricted(call, "wait");
  drain(call, q);
  deferred_errors::rethrow(q != nullptr ? q->number : 0);
}

/// Waits for the queue of the call in progress.
inline void wait_for_gpu(const char* call) { wait_for(call, this_thread.current); }

/// CUDA cannot wait for a whole device while any thread records a graph. So those threads take
/// turns: a waiter holds this gate to read, and a recorder to write.
class device_gate : non_copyable {
 public:
  explicit device_gate(bool records) {
    records ? pthread_rwlock_wrlock(&lock_) : pthread_rwlock_rdlock(&lock_);
  }
  ~device_gate() { pthread_rwlock_unlock(&lock_); }

 private:
  static inline pthread_rwlock_t lock_ = PTHREAD_RWLOCK_INITIALIZER;
};

}  // namespace detail

/// Waits for all work on the current device and on every stream. Throws device_error if any of it
/// failed, or what a host callback threw.
inline void sync() {
  detail::refuse_if_restricted("sync", "wait");
#ifdef STRATA_CUDA
  if (has_gpu()) {
    detail::refuse_inherited_gpu();
    const detail::device_gate gate(false);
    detail::check_cuda("sync", cudaDeviceSynchronize());
  }
#endif
  for (const auto& q : detail::open_streams::all()) detail::drain("sync", q.get());
  detail::wait_for("sync", nullptr);
}

}  // namespace strata::inline STRATA_ABI
