// st::stream, an executor whose calls run in order, at the same time as those of other streams.
#pragma once

#include "memory/device_pool.hpp"
#include "stream/event.hpp"
#include "stream/executor.hpp"

namespace strata::inline STRATA_ABI {

struct stream_options {
  int priority = 0;  // lower runs first; cut to the device's range, and ignored by the CPU
};

/// A stream's work follows earlier `gpu` calls, and later `gpu` calls follow the stream's work.
/// Only `wait` orders two streams. A stream belongs to the device that is current at its creation.
/// Members throw device_error.
class stream : public detail::gpu_executor {
 public:
  stream() : stream(stream_options{}) {}

  explicit stream([[maybe_unused]] const stream_options& options) : stream(new_state()) {
#ifdef STRATA_CUDA
    if (has_gpu()) {
      detail::check_cuda("stream", cudaStreamCreateWithPriority(&own_->native, cudaStreamDefault,
                                                                options.priority));
      own_->owns_native = true;
      detail::open_streams::add(own_);
      detail::stream_state* const allocation_stream =
          detail::device_pool::of("stream", own_->device).allocation_stream();
      detail::event_state::at_end_of("stream", allocation_stream)
          ->make_stream_wait("stream", own_.get());
      return;
    }
#endif
    detail::open_streams::add(own_);
  }

  /// Uses a `cudaStream_t` of the current device, which stays the caller's.
  static stream wrap(detail::native_stream native) {
    if (!has_gpu()) return {};
    stream wrapped(new_state());
    wrapped.own_->native = native;
    return wrapped;
  }

  /// Leaves `other` fit only to be assigned to or destroyed.
  stream(stream&& other) noexcept : gpu_executor(nullptr, true) { swap(other); }
  stream& operator=(stream other) noexcept {
    swap(other);
    return *this;
  }
  stream(const stream&) = delete;

  /// Waits for the stream's work, unless the stream is wrapped. The next `st::sync` throws what
  /// that work threw.
  ~stream() {
    if (!own_) return;
    own_->is_closed = true;
    if (!own_->is_listed) return;
    detail::call_outside_callbacks([state = own_] {
      try {
        detail::wait_until_idle("stream", state.get());
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next wait reports it
      }
      detail::open_streams::remove(*state);
    });
  }

  /// Returns an event for the point after the work queued so far.
  event record() const {
    event e;
    e.state_ = detail::event_state::at_end_of("record", &usable("record", "record events"), true);
    return e;
  }

  /// Makes later work follow the event; the host does not wait.
  void wait(const event& e) const {
    detail::stream_state& state = usable("wait", "wait");
    if (e.state_) e.state_->make_stream_wait("wait", &state);
  }
  /// Makes later work follow the events that are in the set now.
  void wait(const event_set& events) const {
    usable("wait", "wait");
    for (const event& e : events.pending()) wait(e);
  }
  /// Makes later work follow what is queued now on another stream, or on `st::gpu`.
  void wait(const detail::gpu_executor& other) const {
    detail::stream_state& state = usable("wait", "wait");
    detail::event_state::at_end_of("wait", state_of(other))->make_stream_wait("wait", &state);
  }

  /// Waits for the work queued so far. Also throws what a callback threw.
  void sync() const { detail::wait_for("sync", &usable("sync", "wait")); }

  /// Queues a call of `function()` on another host thread, and makes later work follow it. The
  /// function may use the CPU executors and host arrays, but neither CUDA nor streams.
  template <class Function>
  void then(Function function) const {
    if constexpr (std::is_invocable_v<Function&>) {
      detail::queue_callback(usable("then", "queue callbacks"),
                             detail::make_task(static_cast<Function&&>(function)));
    } else {
      static_assert(detail::never<Function>, "A host callback must take no arguments.");
    }
  }

  /// The `cudaStream_t`; null without a GPU.
  detail::native_stream native_handle() const { return own_ ? own_->native : nullptr; }

 private:
  friend class graph;

  explicit stream(const detail::ref_ptr<detail::stream_state>& state)
      : gpu_executor(state.get()), own_(state) {}

  static detail::ref_ptr<detail::stream_state> new_state() {
    detail::refuse_if_restricted("stream", "create a stream");
    return detail::new_stream_state();
  }

  detail::stream_state& usable(const char* call, const char* what) const {
    detail::refuse_if_restricted(call, what);
    return *state_of(*this);
  }

  void swap(stream& other) noexcept {
    detail::swap_values<gpu_executor>(*this, other);
    const detail::ref_ptr<detail::stream_state> old = own_;
    own_ = other.own_;
    other.own_ = old;
  }

  detail::ref_ptr<detail::stream_state> own_;
};

}  // namespace strata::inline STRATA_ABI
