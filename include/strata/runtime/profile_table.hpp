// Adds up the times and bytes of calls by label and name, and prints them as a profile's report.
#pragma once

#include "stream/event_state.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The measurements of one call, which may still be running.
struct call_sample {
  message label{""};
  const char* call = nullptr;
  index_t bytes = 0;
  ref_ptr<event_state> begin, end;
};

class profile_table : public ref_counted {
 public:
  static bool any_open() { return open_count_.get() > 0; }

  STRATA_RARE static void open(const ref_ptr<profile_table>& table) {
    const posix_mutex::guard guard(lock_);
    open_tables().add(table);
    open_count_.add(1);
  }

  static void close(const profile_table& table) {
    const posix_mutex::guard guard(lock_);
    ref_ptr<profile_table>* at = open_tables().begin();
    while (at->get() != &table) ++at;
    open_tables().remove(at);
    open_count_.add(-1);
  }

  /// Adds a call to every open table, without waiting for the call to finish.
  STRATA_RARE static void add_sample(const call_sample& s) {
    const posix_mutex::guard guard(lock_);
    for (const ref_ptr<profile_table>& table : open_tables()) {
      table->running_.add(s);
      if (table->running_.size() >= table->next_collection_ && !this_thread.in_callback)
        table->collect_finished();
    }
  }

  /// Waits for the table's calls, and prints a row for each label and name, in the order in which
  /// their first calls finished.
  STRATA_RARE void report(std::FILE* out) {
    event_list ends;
    {
      const posix_mutex::guard guard(lock_);
      for (const call_sample& s : running_) ends.events.add(s.end);
    }
    ends.wait("report");
    const posix_mutex::guard guard(lock_);
    collect_finished();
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

  static small_vector<ref_ptr<profile_table>>& open_tables() {
    return never_destroyed<small_vector<ref_ptr<profile_table>>>();
  }

  /// Adds the finished calls to the rows.
  STRATA_RARE void collect_finished() {
    small_vector<call_sample> unfinished;
    for (const call_sample& s : running_) {
      if (!s.end->done("report")) {
        unfinished.add(s);
        continue;
      }
      row& r = row_for(s);
      r.seconds += s.end->seconds_since("report", *s.begin);
      r.bytes += s.bytes;
      ++r.calls;
    }
    running_.swap(unfinished);
    next_collection_ = 2 * running_.size() + 64;
  }

  row& row_for(const call_sample& s) {
    for (row& r : rows_) {
      if (std::strcmp(r.label.c_str(), s.label.c_str()) == 0 && std::strcmp(r.call, s.call) == 0)
        return r;
    }
    return rows_.add({s.label, s.call, 0, 0, 0});
  }

  static inline posix_mutex lock_;
  static inline atomic_count open_count_;
  small_vector<row> rows_;
  small_vector<call_sample> running_;
  index_t next_collection_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail
