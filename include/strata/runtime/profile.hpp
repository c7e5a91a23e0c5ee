// profile and label, NVTX ranges, and the report that STRATA_PROFILE asks for.
#pragma once

#include <string_view>

#include "ledger.hpp"

#ifdef STRATA_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

namespace strata::inline STRATA_ABI {
namespace detail {

#ifdef STRATA_CUDA
STRATA_RARE void begin_range(const char* name) { nvtxRangePushA(name); }
STRATA_RARE void end_range() { nvtxRangePop(); }
#else
inline void begin_range(const char*) {}
inline void end_range() {}
#endif

struct label_link {
  std::string name;
  const label_link* outer;
};

inline thread_local constinit const label_link* innermost_label = nullptr;

/// This thread's labels, joined by slashes.
STRATA_RARE std::string label_path() {
  std::string path;
  for (const label_link* l = innermost_label; l != nullptr; l = l->outer) {
    path.insert(0, l == innermost_label ? l->name : l->name + '/');
  }
  return path;
}

class exit_report {
 public:
  /// Returns whether one is wanted.
  STRATA_RARE static bool start() {
    const char* wish = std::getenv("STRATA_PROFILE");  // NOLINT(concurrency-mt-unsafe)
    if (wish == nullptr || *wish == '\0' || std::strcmp(wish, "0") == 0) return false;
    whole_run_ = new ledger;
    ledger::open(shared<ledger>(whole_run_));
    return std::atexit(print) == 0;
  }

  /// Exit handlers run last first, and this one needs CUDA, which has just set its own.
  static void precede_cuda() {
    [[maybe_unused]] static const bool set = whole_run_ != nullptr && std::atexit(print) == 0;
  }

 private:
  STRATA_RARE static void print() {
    if (printed_.add(1) > 1) return;
    try {
      std::fprintf(stderr, "strata: profile\n%s", whole_run_->report().c_str());
    } catch (const std::exception& e) {
      std::fprintf(stderr, "strata: no profile: %s\n", e.what());
    }
  }

  static inline ledger* whole_run_ = nullptr;
  static inline atomic_count printed_;
};

inline const bool reports_at_exit = exit_report::start();

}  // namespace detail

/// Measures the calls of all threads for as long as it lives.
class profile : detail::immobile {
 public:
  profile() : ledger_(new detail::ledger) { detail::ledger::open(ledger_); }
  ~profile() { detail::ledger::close(*ledger_); }

  /// Waits for the calls so far, and returns a table with a row for each label and operation.
  std::string report() const {
    detail::refuse_if_restricted("report", "wait");
    return ledger_->report();
  }

 private:
  detail::shared<detail::ledger> ledger_;
};

/// Names this thread's calls for as long as it lives, in reports and as an NVTX range. Labels nest.
class label : detail::immobile {
 public:
  [[nodiscard]] explicit label(std::string_view name)
      : link_{std::string(name), detail::innermost_label} {
    detail::innermost_label = &link_;
    detail::begin_range(link_.name.c_str());
  }
  ~label() {
    detail::end_range();
    detail::innermost_label = link_.outer;
  }

 private:
  detail::label_link link_;
};

}  // namespace strata::inline STRATA_ABI
