// Streams without a GPU, in the order that CUDA gives them.
//
// A call that finds its queue idle runs at once. Otherwise it joins the list, which a thread works
// off and then ends. So a program has such threads only while host callbacks hold its streams up.
#pragma once

#include "deferred_errors.hpp"

namespace strata::inline STRATA_ABI::detail {

inline monitor host_progress;
inline atomic_count unfinished_tasks;

inline stream_state& host_queue_of(stream_state* q) {
  struct default_queue {
    ref_ptr<stream_state> one{new stream_state};
  };
  return q != nullptr ? *q : *immortal<default_queue>().one;
}

/// The first `count` tasks of a queue.
struct ticket {
  ref_ptr<stream_state> of;
  index_t count = 0;

  STRATA_RARE static ticket for_all_of(stream_state& q) {
    const monitor::hold hold(host_progress);
    return {ref_ptr<stream_state>(&q), q.submitted};
  }

  STRATA_RARE bool done() const {
    const monitor::hold hold(host_progress);
    return !of || of->finished >= count;
  }

  STRATA_RARE void wait() const {
    const monitor::hold hold(host_progress);
    while (of && of->finished < count) hold.await_news();
  }
};

/// Counts the running task as finished, and returns the next.
STRATA_RARE ref_ptr<task> advance(stream_state& q) {
  const monitor::hold hold(host_progress);
  ++q.finished;
  unfinished_tasks.add(-1);
  hold.announce();
  ref_ptr<task> next = static_cast<ref_ptr<task>&&>(q.first);
  if (next) q.first = static_cast<ref_ptr<task>&&>(next->next);
  return next;
}

/// Runs `work`, which is the queue's running task, and all after it on another thread.
STRATA_RARE void work_off(stream_state& q, ref_ptr<task> work) {
  struct shift {
    ref_ptr<stream_state> q;
    ref_ptr<task> work;
  };
  const auto run = [](void* given) -> void* {
    auto* const own = static_cast<shift*>(given);
    while (own->work) {
      deferred_errors::run_and_keep(*own->work, own->q->number);
      own->work = {};
      own->work = advance(*own->q);
    }
    delete own;
    return nullptr;
  };
  auto* const given = new shift{ref_ptr<stream_state>(&q), static_cast<ref_ptr<task>&&>(work)};
  pthread_t worker{};
  if (pthread_create(&worker, nullptr, run, given) == 0) {
    pthread_detach(worker);
  } else {
    run(given);
  }
}

/// A task that may block is never run by the caller.
STRATA_RARE void append(stream_state& q, ref_ptr<task> work, bool may_block) {
  {
    const monitor::hold hold(host_progress);
    unfinished_tasks.add(1);
    if (q.submitted++ > q.finished) {
      task* const added = work.get();
      (q.first ? q.last->next : q.first) = static_cast<ref_ptr<task>&&>(work);
      q.last = added;
      return;
    }
  }
  if (may_block) return work_off(q, static_cast<ref_ptr<task>&&>(work));
  const struct finally : non_copyable {
    explicit finally(stream_state& of) : q(of) {}
    ~finally() {
      if (ref_ptr<task> next = advance(q)) work_off(q, static_cast<ref_ptr<task>&&>(next));
    }
    stream_state& q;
  } go_on(q);
  work->run();
}

STRATA_RARE void append_wait(stream_state& q, const ticket& t) {
  if (!t.done()) append(q, make_task([t] { t.wait(); }), true);
}

/// What comes next on a stream follows earlier `gpu` calls, and conversely.
STRATA_RARE void follow_implicitly(stream_state& q) {
  if (q.number != 0) return append_wait(q, ticket::for_all_of(host_queue_of(nullptr)));
  for (const ref_ptr<stream_state>& other : open_streams::all())
    append_wait(q, ticket::for_all_of(*other));
}

/// Whether work for the current queue needs no task, since nothing could be before it.
inline bool runs_at_once() { return this_thread.current == nullptr && unfinished_tasks.get() == 0; }

}  // namespace strata::inline STRATA_ABI::detail
