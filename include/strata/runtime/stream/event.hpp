// st::event and st::event_set: points in streams that the host or other streams can wait for.
#pragma once

#include "sync.hpp"

namespace strata::inline STRATA_ABI {

class stream;

/// A point in a stream, from `stream::record`. Copies stand for the same point, and may outlive the
/// stream. A default-constructed event is done.
class event {
 public:
  event() = default;

  /// Whether the stream has passed this point. Throws device_error if a kernel has failed.
  bool done() const {
    detail::refuse_in_callback("done", "ask about events");
    return !state_ || state_->done("done");
  }

  /// Waits until the stream has passed this point. Throws device_error, or what a callback on that
  /// stream threw.
  void sync() const {
    detail::refuse_if_restricted("sync", "wait");
    if (!state_) return;
    state_->wait("sync");
    detail::finished_callbacks::destroy();
    detail::deferred_errors::rethrow(state_->stream_number());
  }

  /// The `cudaEvent_t`, which is valid while a copy of this event lives; null without a GPU.
  detail::native_event native_handle() const { return state_ ? state_->native() : nullptr; }

 private:
  friend class stream;
  friend class event_set;
  friend double elapsed(const event&, const event&);

  detail::ref_ptr<detail::event_state> state_;
};

/// Waits for both events, and returns the seconds from one to the other. Throws error if either was
/// never recorded.
inline double elapsed(const event& start, const event& stop) {
  if (!start.state_ || !stop.state_) detail::fail<error>("elapsed: an event was never recorded");
  start.sync();
  stop.sync();
  return stop.state_->seconds_since("elapsed", *start.state_);
}

/// Events to wait for together, such as those of an array's readers. Several threads may use one
/// set at once. The set drops the events that are done.
class event_set : detail::non_copyable {
 public:
  void add(const event& e) {
    const detail::posix_mutex::guard guard(lock_.usable("event_set"));
    if (events_.size() >= drop_at_size_ && !detail::this_thread.in_callback) drop_finished();
    events_.add(e);
  }

  bool done() const { return size() == 0; }

  /// The number of events that are not done.
  index_t size() const { return pending().size(); }

  /// Waits for the events added so far. Throws as `event::sync` does.
  void sync() const {
    detail::refuse_if_restricted("sync", "wait");
    detail::small_vector<event> events;
    detail::small_vector<index_t> suspect_streams;
    {
      const detail::posix_mutex::guard guard(lock_.usable("event_set"));
      events = events_;
      suspect_streams = suspect_streams_;
    }
    for (const event& e : events) e.sync();
    for (const index_t stream_number : suspect_streams)
      detail::deferred_errors::rethrow(stream_number);
    pending();
  }

 private:
  friend class stream;

  detail::small_vector<event> pending() const {
    const detail::posix_mutex::guard guard(lock_.usable("event_set"));
    drop_finished();
    return events_;
  }

  void drop_finished() const {
    detail::small_vector<event> kept;
    for (const event& e : events_) {
      if (!e.done()) {
        kept.add(e);
      } else if (e.state_ && detail::deferred_errors::any()) {
        add_suspect_stream(e.state_->stream_number());
      }
    }
    events_.swap(kept);
    drop_at_size_ = 2 * events_.size();
  }

  void add_suspect_stream(index_t stream_number) const {
    for (const index_t known : suspect_streams_) {
      if (known == stream_number) return;
    }
    suspect_streams_.add(stream_number);
  }

  mutable detail::object_lock lock_;
  // The streams of dropped events that may have exceptions, which `sync` must still throw.
  mutable detail::small_vector<index_t> suspect_streams_;
  mutable detail::small_vector<event> events_;
  // `add` drops events only when the list has doubled, since each query takes time.
  mutable index_t drop_at_size_ = 0;
};

}  // namespace strata::inline STRATA_ABI
