// marker: a point in a queue, which is what is behind an event.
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
/// CUDA's events, kept for reuse. Giving one back calls nothing in CUDA, so a callback may do it.
class event_pool {
 public:
  static event_pool& of(int device, bool timed) {
    struct all {
      event_pool pools[most_devices][2];
    };
    return immortal<all>().pools[device][timed ? 1 : 0];
  }

  /// Null if there is none.
  STRATA_RARE cudaEvent_t take() {
    const monitor::hold hold(lock_);
    if (idle_.empty()) return nullptr;
    cudaEvent_t last = idle_.end()[-1];
    idle_.remove(idle_.end() - 1);
    return last;
  }

  STRATA_RARE void give(cudaEvent_t event) {
    const monitor::hold hold(lock_);
    idle_.add(event);
  }

 private:
  monitor lock_;
  small_vector<cudaEvent_t> idle_;
};
#endif

class event_state : public ref_counted {
 public:
  /// This moment on the host.
  static ref_ptr<event_state> now() {
    ref_ptr<event_state> m(new event_state);
    m->time_ = seconds_now();
    return m;
  }

  static ref_ptr<event_state> of(const ticket& t) {
    ref_ptr<event_state> m(new event_state);
    m->ticket_ = t;
    return m;
  }

  /// The end of what `q` holds now; null stands for `gpu`.
  STRATA_RARE static ref_ptr<event_state> at_end_of(const char* call, stream_state* q,
                                                    bool timed = false) {
    ref_ptr<event_state> m = now();
    m->origin_ = q != nullptr ? q->number : 0;
    if (gpu_in_use()) {
      m->record(call, q, timed);
      return m;
    }
    stream_state& own = host_queue_of(q);
    follow_implicitly(own);
    if (timed) append(own, make_task([m] { m->time_ = seconds_now(); }), false);
    m->ticket_ = ticket::for_all_of(own);
    return m;
  }

  ~event_state() override {
#ifdef STRATA_CUDA
    if (native_ != nullptr && !gpu_is_inherited) pool_->give(native_);
#endif
  }

  native_event native() const { return native_; }
  /// The number of its queue.
  index_t origin() const { return origin_; }

  STRATA_RARE bool done([[maybe_unused]] const char* call) const {
#ifdef STRATA_CUDA
    if (native_ != nullptr) return is_ready(call, cudaEventQuery(usable()));
#endif
    return ticket_.done();
  }

  STRATA_RARE void wait([[maybe_unused]] const char* call) const {
#ifdef STRATA_CUDA
    if (native_ != nullptr) check_cuda(call, cudaEventSynchronize(usable()));
#endif
    ticket_.wait();
  }

  /// Makes what comes next on `q` follow this point.
  STRATA_RARE void hold_back([[maybe_unused]] const char* call, stream_state* q) const {
#ifdef STRATA_CUDA
    if (native_ != nullptr) return check_cuda(call, cudaStreamWaitEvent(native_of(q), native_));
#endif
    append_wait(host_queue_of(q), ticket_);
  }

  /// Waits for both, which must be timed and on one device.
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

  void record(const char* call, stream_state* q, bool timed) {
    const int device = q != nullptr ? q->device : current_device();
    const device_scope there(call, device);
    pool_ = &event_pool::of(device, timed);
    native_ = pool_->take();
    if (native_ == nullptr) {
      check_cuda(call, cudaEventCreateWithFlags(&native_, timed ? 0 : cudaEventDisableTiming));
    }
    check_cuda(call, cudaEventRecord(native_, native_of(q)));
  }

  event_pool* pool_ = nullptr;
#else
  void record(const char*, stream_state*, bool) {}
#endif

  native_event native_ = nullptr;
  ticket ticket_;
  index_t origin_ = 0;
  double time_ = 0;
};

/// Points in several queues.
struct event_list {
  STRATA_RARE bool done(const char* call) {
    while (!events.empty() && events.end()[-1]->done(call)) events.remove(events.end() - 1);
    return events.empty();
  }
  STRATA_RARE void wait(const char* call) const {
    for (const ref_ptr<event_state>& m : events) m->wait(call);
  }

  small_vector<ref_ptr<event_state>> events;
};

}  // namespace strata::inline STRATA_ABI::detail
