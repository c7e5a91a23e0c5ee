// The object behind an st::event: a point in a stream, with or without a GPU. The runtime also uses
// it to order streams, and to learn when memory is no longer in use.
#pragma once

#include <ctime>

#include "cpu_stream.hpp"

namespace strata::inline STRATA_ABI::detail {

inline double seconds_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

#ifdef STRATA_CUDA
/// CUDA's events, kept for reuse. `give` calls nothing in CUDA, so a host callback may drop events.
class event_pool {
 public:
  static event_pool& of(int device, bool timed) {
    struct all {
      event_pool pools[most_devices][2];
    };
    return never_destroyed<all>().pools[device][timed ? 1 : 0];
  }

  /// An idle event, or null if there is none.
  STRATA_RARE cudaEvent_t take() {
    const posix_mutex::guard guard(lock_);
    if (idle_.empty()) return nullptr;
    cudaEvent_t last = idle_.end()[-1];
    idle_.remove(idle_.end() - 1);
    return last;
  }

  STRATA_RARE void give(cudaEvent_t event) {
    const posix_mutex::guard guard(lock_);
    idle_.add(event);
  }

 private:
  posix_mutex lock_;
  small_vector<cudaEvent_t> idle_;
};
#endif

class event_state : public ref_counted {
 public:
  /// This moment on the host.
  static ref_ptr<event_state> now() {
    ref_ptr<event_state> e(new event_state);
    e->time_ = seconds_now();
    return e;
  }

  static ref_ptr<event_state> of(const cpu_event& t) {
    ref_ptr<event_state> e(new event_state);
    e->cpu_event_ = t;
    return e;
  }

  /// The point after the work that is queued on `s` now. Null stands for `gpu`.
  STRATA_RARE static ref_ptr<event_state> at_end_of(const char* call, stream_state* s,
                                                    bool timed = false) {
    ref_ptr<event_state> e = now();
    e->stream_number_ = s != nullptr ? s->number : 0;
    if (gpu_in_use()) {
      e->record(call, s, timed);
      return e;
    }
    stream_state& own = cpu_stream_of(s);
    order_with_default_stream(own);
    if (timed) append_task(own, make_task([e] { e->time_ = seconds_now(); }), false);
    e->cpu_event_ = cpu_event::at_end_of(own);
    return e;
  }

  ~event_state() override {
#ifdef STRATA_CUDA
    if (native_ != nullptr && !gpu_is_inherited) pool_->give(native_);
#endif
  }

  native_event native() const { return native_; }
  /// The number of the stream that the event was recorded on.
  index_t stream_number() const { return stream_number_; }

  STRATA_RARE bool done([[maybe_unused]] const char* call) const {
#ifdef STRATA_CUDA
    if (native_ != nullptr) return is_ready(call, cudaEventQuery(usable()));
#endif
    return cpu_event_.done();
  }

  STRATA_RARE void wait([[maybe_unused]] const char* call) const {
#ifdef STRATA_CUDA
    if (native_ != nullptr) check_cuda(call, cudaEventSynchronize(usable()));
#endif
    cpu_event_.wait();
  }

  /// Makes later work on `s` follow this point. The host does not wait.
  STRATA_RARE void make_stream_wait([[maybe_unused]] const char* call, stream_state* s) const {
#ifdef STRATA_CUDA
    if (native_ != nullptr) return check_cuda(call, cudaStreamWaitEvent(native_of(s), native_));
#endif
    append_wait(cpu_stream_of(s), cpu_event_);
  }

  /// Waits for both events, which must be timed and on one device.
  STRATA_RARE double seconds_since(const char* call, const event_state& start) const {
    start.wait(call);
    wait(call);
#ifdef STRATA_CUDA
    if (native_ != nullptr) {
      float milliseconds = 0;
      check_cuda(call, cudaEventElapsedTime(&milliseconds, start.native_, native_));
      return milliseconds * 1e-3;
    }
#endif
    return time_ - start.time_;
  }

 private:
#ifdef STRATA_CUDA
  cudaEvent_t usable() const {
    refuse_inherited_gpu();
    return native_;
  }

  void record(const char* call, stream_state* s, bool timed) {
    const int device = s != nullptr ? s->device : current_device();
    const device_scope there(call, device);
    pool_ = &event_pool::of(device, timed);
    native_ = pool_->take();
    if (native_ == nullptr) {
      check_cuda(call, cudaEventCreateWithFlags(&native_, timed ? 0 : cudaEventDisableTiming));
    }
    check_cuda(call, cudaEventRecord(native_, native_of(s)));
  }

  event_pool* pool_ = nullptr;
#else
  void record(const char*, stream_state*, bool) {}
#endif

  native_event native_ = nullptr;
  cpu_event cpu_event_;
  index_t stream_number_ = 0;
  double time_ = 0;
};

/// Points in several streams, such as the ends of all work that uses one allocation.
struct event_list {
  STRATA_RARE bool done(const char* call) {
    while (!events.empty() && events.end()[-1]->done(call)) events.remove(events.end() - 1);
    return events.empty();
  }
  STRATA_RARE void wait(const char* call) const {
    for (const ref_ptr<event_state>& e : events) e->wait(call);
  }

  small_vector<ref_ptr<event_state>> events;
};

}  // namespace strata::inline STRATA_ABI::detail
