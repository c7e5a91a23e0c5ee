// event and event_set: points in streams, to wait for.
#pragma once

#include "sync.hpp"

namespace strata::inline STRATA_ABI {

class stream;

/// A point in a stream, from `stream::record`. Copies are the same point, and may outlive the
/// stream. A default one is done.
class event {
 public:
  event() = default;

  /// Whether the stream has passed it. Throws device_error if a kernel has failed.
  bool done() const {
    detail::refuse_in_callback("done", "ask about events");
    return !marker_ || marker_->done("done");
  }

  /// Waits until then. Throws device_error, or what a callback on that stream threw.
  void sync() const {
    detail::refuse_if_restricted("sync", "wait");
    if (!marker_) return;
    marker_->wait("sync");
    detail::spent_callbacks::destroy();
    detail::deferred_errors::rethrow(marker_->origin());
  }

  /// The `cudaEvent_t`, which is valid while a copy of this event lives; null without a GPU.
  detail::native_event native_handle() const { return marker_ ? marker_->native() : nullptr; }

 private:
  friend class stream;
  friend class event_set;
  friend double elapsed(const event&, const event&);

  detail::ref_ptr<detail::event_state> marker_;
};

/// Waits for both events, and returns the seconds from one to the other. Throws error if either was
/// never recorded.
inline double elapsed(const event& start, const event& stop) {
  if (!start.marker_ || !stop.marker_) detail::fail<error>("elapsed: an event was never recorded");
  start.sync();
  stop.sync();
  return stop.marker_->seconds_since("elapsed", *start.marker_);
}

/// Events to wait for together, such as those of an array's readers. Any threads may use one at
/// once. It drops the events that are done.
class event_set : detail::non_copyable {
 public:
  void add(const event& e) {
    const detail::monitor::hold hold(lock_.usable("event_set"));
    if (events_.size() >= next_sweep_ && !detail::this_thread.in_callback) sweep();
    events_.add(e);
  }

  bool done() const { return size() == 0; }

  /// The number of events that are not done.
  index_t size() const { return pending().size(); }

  /// Waits for the events added so far. Throws as `event::sync` does.
  void sync() const {
    detail::refuse_if_restricted("sync", "wait");
    detail::small_vector<event> every;
    detail::small_vector<index_t> suspects;
    {
      const detail::monitor::hold hold(lock_.usable("event_set"));
      every = events_;
      suspects = suspects_;
    }
    for (const event& e : every) e.sync();
    for (const index_t origin : suspects) detail::deferred_errors::rethrow(origin);
    pending();
  }

 private:
  friend class stream;

  detail::small_vector<event> pending() const {
    const detail::monitor::hold hold(lock_.usable("event_set"));
    sweep();
    return events_;
  }

  void sweep() const {
    detail::small_vector<event> kept;
    for (const event& e : events_) {
      if (!e.done()) {
        kept.add(e);
      } else if (e.marker_ && detail::deferred_errors::any()) {
        suspect(e.marker_->origin());
      }
    }
    events_.swap(kept);
    next_sweep_ = 2 * events_.size();
  }

  void suspect(index_t origin) const {
    for (const index_t known : suspects_) {
      if (known == origin) return;
    }
    suspects_.add(origin);
  }

  mutable detail::object_lock lock_;
  mutable detail::small_vector<index_t>
      suspects_;  // the streams of dropped events, which may have exceptions
  mutable detail::small_vector<event> events_;
  mutable index_t next_sweep_ = 0;  // so that adding to a long list does not ask about each
};

}  // namespace strata::inline STRATA_ABI
