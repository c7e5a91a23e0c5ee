// The times and bytes of calls, added up by name.
#pragma once

#include "stream/event_state.hpp"

namespace strata::inline STRATA_ABI::detail {

/// One call.
struct sample {
  message label{""};
  const char* call = nullptr;
  index_t bytes = 0;
  ref_ptr<event_state> begin, end;
};

class profile_table : public ref_counted {
 public:
  static bool any_open() { return open_count_.get() > 0; }

  STRATA_RARE static void open(const ref_ptr<profile_table>& l) {
    const monitor::hold hold(lock_);
    open_ledgers().add(l);
    open_count_.add(1);
  }

  static void close(const profile_table& l) {
    const monitor::hold hold(lock_);
    ref_ptr<profile_table>* at = open_ledgers().begin();
    while (at->get() != &l) ++at;
    open_ledgers().remove(at);
    open_count_.add(-1);
  }

  /// Adds a call to every open ledger, without waiting for it.
  STRATA_RARE static void note(const sample& s) {
    const monitor::hold hold(lock_);
    for (const ref_ptr<profile_table>& l : open_ledgers()) {
      l->running_.add(s);
      if (l->running_.size() >= l->next_sweep_ && !this_thread.in_callback) l->sweep();
    }
  }

  /// Waits for its calls, and prints a row for each name in the order in which they first finished.
  STRATA_RARE void report(std::FILE* out) {
    event_list ends;
    {
      const monitor::hold hold(lock_);
      for (const sample& s : running_) ends.events.add(s.end);
    }
    ends.wait("report");
    const monitor::hold hold(lock_);
    sweep();
    int width = sizeof "label";
    for (const row& r : rows_)
      width = greater(width, static_cast<int>(std::strlen(r.label.c_str())) + 1);
    std::fprintf(out, "%-*s %-13s %10s %12s %16s %10s\n", width, "label", "operation", "calls",
                 "seconds", "bytes", "GB/s");
    for (const row& r : rows_) {
      std::fprintf(out, "%-*s %-13s %10ld %12.6f %16ld %10.1f\n", width,
                   *r.label.c_str() == '\0' ? "-" : r.label.c_str(), r.call, r.calls, r.seconds,
                   r.bytes, r.seconds > 0 ? static_cast<double>(r.bytes) / r.seconds * 1e-9 : 0.0);
    }
  }

 private:
  friend class fork_handlers;

  struct row {
    message label;
    const char* call;
    index_t calls, bytes;
    double seconds;
  };

  static small_vector<ref_ptr<profile_table>>& open_ledgers() {
    return immortal<small_vector<ref_ptr<profile_table>>>();
  }

  /// Adds the finished calls to the rows.
  STRATA_RARE void sweep() {
    small_vector<sample> still;
    for (const sample& s : running_) {
      if (!s.end->done("report")) {
        still.add(s);
        continue;
      }
      row& r = row_for(s);
      r.seconds += s.end->seconds_since("report", *s.begin);
      r.bytes += s.bytes;
      ++r.calls;
    }
    running_.swap(still);
    next_sweep_ = 2 * running_.size() + 64;
  }

  row& row_for(const sample& s) {
    for (row& r : rows_) {
      if (std::strcmp(r.label.c_str(), s.label.c_str()) == 0 && std::strcmp(r.call, s.call) == 0)
        return r;
    }
    return rows_.add({s.label, s.call, 0, 0, 0});
  }

  static inline monitor lock_;
  static inline atomic_count open_count_;
  small_vector<row> rows_;
  small_vector<sample> running_;
  index_t next_sweep_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail
