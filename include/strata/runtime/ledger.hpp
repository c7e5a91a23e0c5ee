// The times and bytes of calls, added up by name.
#pragma once

#include <string>

#include "marker.hpp"

namespace strata::inline STRATA_ABI::detail {

/// One call.
struct sample {
  std::string label;
  const char* call = nullptr;
  index_t bytes = 0;
  shared<marker> begin, end;
};

class ledger : public counted {
 public:
  static bool any_open() { return open_count_.get() > 0; }

  STRATA_RARE static void open(const shared<ledger>& l) {
    const monitor::hold hold(lock_);
    open_ledgers().push_back(l);
    open_count_.add(1);
  }

  static void close(const ledger& l) {
    const monitor::hold hold(lock_);
    std::erase_if(open_ledgers(), [&](const shared<ledger>& other) { return other.get() == &l; });
    open_count_.add(-1);
  }

  /// Adds a call to every open ledger, without waiting for it.
  STRATA_RARE static void note(const sample& s) {
    const monitor::hold hold(lock_);
    for (const shared<ledger>& l : open_ledgers()) {
      l->running_.push_back(s);
      if (l->running_.size() >= l->next_sweep_ && !this_thread.in_callback) l->sweep();
    }
  }

  /// Waits for its calls. The rows are in the order in which they first finished.
  STRATA_RARE std::string report() {
    fence ends;
    {
      const monitor::hold hold(lock_);
      for (const sample& s : running_) ends.markers.push_back(s.end);
    }
    ends.wait("report");
    const monitor::hold hold(lock_);
    sweep();
    std::size_t width = sizeof "label";
    for (const row& r : rows_) width = greater(width, r.label.size() + 1);
    const auto padded = [&](const std::string& label) {
      return label + std::string(width - label.size(), ' ');
    };
    std::string text =
        padded("label") + " operation          calls      seconds            bytes       GB/s\n";
    for (const row& r : rows_) {
      char figures[128];
      std::snprintf(figures, sizeof figures, " %-13s %10ld %12.6f %16ld %10.1f\n", r.call, r.calls,
                    r.seconds, r.bytes,
                    r.seconds > 0 ? static_cast<double>(r.bytes) / r.seconds * 1e-9 : 0.0);
      text += padded(r.label.empty() ? "-" : r.label) + figures;
    }
    return text;
  }

 private:
  struct row {
    std::string label;
    const char* call;
    index_t calls, bytes;
    double seconds;
  };

  static std::vector<shared<ledger>>& open_ledgers() {
    return immortal<std::vector<shared<ledger>>>();
  }

  /// Adds the finished calls to the rows.
  STRATA_RARE void sweep() {
    std::vector<sample> still;
    for (const sample& s : running_) {
      if (!s.end->done("report")) {
        still.push_back(s);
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
      if (r.label == s.label && std::strcmp(r.call, s.call) == 0) return r;
    }
    rows_.push_back({s.label, s.call, 0, 0, 0});
    return rows_.back();
  }

  static inline monitor lock_;
  static inline atomic_count open_count_;
  std::vector<row> rows_;
  std::vector<sample> running_;
  std::size_t next_sweep_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail
