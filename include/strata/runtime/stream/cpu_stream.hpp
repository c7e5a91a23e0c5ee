// Runs streams where there is no GPU, in the order that CUDA would give them.
//
// A call on an idle stream runs at once on the calling thread. On a busy stream it joins a list of
// tasks, which a new thread runs until the list is empty. So a program has such threads only while
// host callbacks keep its streams busy.
#pragma once

#include "deferred_errors.hpp"

namespace strata::inline STRATA_ABI::detail {

inline posix_mutex cpu_streams_lock;
inline atomic_count unfinished_tasks;  // of all streams

/// The stream `s`, or for null the default stream, which is that of `gpu`.
inline stream_state& cpu_stream_of(stream_state* s) {
  struct default_stream {
    ref_ptr<stream_state> one{new stream_state};
  };
  return s != nullptr ? *s : *never_destroyed<default_stream>().one;
}

/// The point in a stream after its first `count` tasks. A default one is done.
struct cpu_event {
  ref_ptr<stream_state> of;
  index_t count = 0;

  STRATA_RARE static cpu_event at_end_of(stream_state& s) {
    const posix_mutex::guard guard(cpu_streams_lock);
    return {ref_ptr<stream_state>(&s), s.submitted};
  }

  STRATA_RARE bool done() const {
    const posix_mutex::guard guard(cpu_streams_lock);
    return !of || of->finished >= count;
  }

  STRATA_RARE void wait() const {
    const posix_mutex::guard guard(cpu_streams_lock);
    while (of && of->finished < count) guard.wait();
  }
};

/// Counts the running task as finished, and returns the next.
STRATA_RARE ref_ptr<task> finish_task(stream_state& s) {
  const posix_mutex::guard guard(cpu_streams_lock);
  ++s.finished;
  unfinished_tasks.add(-1);
  guard.notify_all();
  ref_ptr<task> next = static_cast<ref_ptr<task>&&>(s.first);
  if (next) s.first = static_cast<ref_ptr<task>&&>(next->next);
  return next;
}

/// Starts a thread that runs `work`, which is the stream's next task, and then all later tasks.
STRATA_RARE void run_on_new_thread(stream_state& s, ref_ptr<task> work) {
  struct thread_arguments {
    ref_ptr<stream_state> s;
    ref_ptr<task> work;
  };
  const auto run = [](void* given) -> void* {
    auto* const own = static_cast<thread_arguments*>(given);
    while (own->work) {
      deferred_errors::run_and_keep(*own->work, own->s->number);
      own->work = {};
      own->work = finish_task(*own->s);
    }
    delete own;
    return nullptr;
  };
  auto* const given =
      new thread_arguments{ref_ptr<stream_state>(&s), static_cast<ref_ptr<task>&&>(work)};
  pthread_t worker{};
  if (pthread_create(&worker, nullptr, run, given) == 0) {
    pthread_detach(worker);
  } else {
    run(given);
  }
}

/// Adds a task to a stream. If the stream is idle, the caller runs the task at once, unless the
/// task may wait for something.
STRATA_RARE void append_task(stream_state& s, ref_ptr<task> work, bool may_wait) {
  {
    const posix_mutex::guard guard(cpu_streams_lock);
    unfinished_tasks.add(1);
    if (s.submitted++ > s.finished) {
      task* const added = work.get();
      (s.first ? s.last->next : s.first) = static_cast<ref_ptr<task>&&>(work);
      s.last = added;
      return;
    }
  }
  if (may_wait) return run_on_new_thread(s, static_cast<ref_ptr<task>&&>(work));
  const struct finally : non_copyable {
    explicit finally(stream_state& of) : s(of) {}
    ~finally() {
      if (ref_ptr<task> next = finish_task(s))
        run_on_new_thread(s, static_cast<ref_ptr<task>&&>(next));
    }
    stream_state& s;
  } run_the_rest(s);
  work->run();
}

/// Makes later tasks of the stream follow a point in another stream.
STRATA_RARE void append_wait(stream_state& s, const cpu_event& point) {
  if (!point.done()) append_task(s, make_task([point] { point.wait(); }), true);
}

/// Orders the next task as CUDA orders work around its default stream: a stream's task follows
/// earlier `gpu` calls, and a `gpu` call follows the earlier tasks of all streams.
STRATA_RARE void order_with_default_stream(stream_state& s) {
  if (s.number != 0) return append_wait(s, cpu_event::at_end_of(cpu_stream_of(nullptr)));
  for (const ref_ptr<stream_state>& other : open_streams::all())
    append_wait(s, cpu_event::at_end_of(*other));
}

/// Whether a call can run without making a task: it is on `gpu`, and no stream has work left.
inline bool runs_at_once() { return this_thread.current == nullptr && unfinished_tasks.get() == 0; }

}  // namespace strata::inline STRATA_ABI::detail
