// Streams without a GPU, in the order that CUDA gives them.
//
// A call that finds its queue idle runs at once. Otherwise it joins the list, which a thread works
// off and then ends. So a program has such threads only while host callbacks hold its streams up.
#pragma once

#include "deferred_errors.hpp"

namespace strata::inline STRATA_ABI::detail {

inline monitor host_progress;
inline atomic_count unfinished_tasks;

inline queue& host_queue_of(queue* q) {
  struct default_queue {
    shared<queue> one{new queue};
  };
  return q != nullptr ? *q : *immortal<default_queue>().one;
}

/// The first `count` tasks of a queue.
struct ticket {
  shared<queue> of;
  index_t count = 0;

  STRATA_RARE static ticket for_all_of(queue& q) {
    const monitor::hold hold(host_progress);
    return {shared<queue>(&q), q.submitted};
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
STRATA_RARE shared<task> advance(queue& q) {
  const monitor::hold hold(host_progress);
  ++q.finished;
  unfinished_tasks.add(-1);
  hold.announce();
  shared<task> next = static_cast<shared<task>&&>(q.first);
  if (next) q.first = static_cast<shared<task>&&>(next->next);
  return next;
}

/// Runs `work`, which is the queue's running task, and all after it on another thread.
STRATA_RARE void work_off(queue& q, shared<task> work) {
  struct shift {
    shared<queue> q;
    shared<task> work;
  };
  const auto run = [](void* given) -> void* {
    auto* const own = static_cast<shift*>(given);
    while (own->work) {
      failures::run_and_keep(*own->work, own->q->number);
      own->work = {};
      own->work = advance(*own->q);
    }
    delete own;
    return nullptr;
  };
  auto* const given = new shift{shared<queue>(&q), static_cast<shared<task>&&>(work)};
  pthread_t worker{};
  if (pthread_create(&worker, nullptr, run, given) == 0) {
    pthread_detach(worker);
  } else {
    run(given);
  }
}

/// A task that may block is never run by the caller.
STRATA_RARE void append(queue& q, shared<task> work, bool may_block) {
  {
    const monitor::hold hold(host_progress);
    unfinished_tasks.add(1);
    if (q.submitted++ > q.finished) {
      task* const added = work.get();
      (q.first ? q.last->next : q.first) = static_cast<shared<task>&&>(work);
      q.last = added;
      return;
    }
  }
  if (may_block) return work_off(q, static_cast<shared<task>&&>(work));
  const struct finally : immobile {
    explicit finally(queue& of) : q(of) {}
    ~finally() {
      if (shared<task> next = advance(q)) work_off(q, static_cast<shared<task>&&>(next));
    }
    queue& q;
  } go_on(q);
  work->run();
}

STRATA_RARE void append_wait(queue& q, const ticket& t) {
  if (!t.done()) append(q, make_task([t] { t.wait(); }), true);
}

/// What comes next on a stream follows earlier `gpu` calls, and conversely.
STRATA_RARE void follow_implicitly(queue& q) {
  if (q.number != 0) return append_wait(q, ticket::for_all_of(host_queue_of(nullptr)));
  for (const shared<queue>& other : open_streams::all()) append_wait(q, ticket::for_all_of(*other));
}

/// Whether work for the current queue needs no task, since nothing could be before it.
inline bool runs_at_once() { return this_thread.current == nullptr && unfinished_tasks.get() == 0; }

}  // namespace strata::inline STRATA_ABI::detail
