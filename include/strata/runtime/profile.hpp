// st::profile, st::label, their NVTX ranges, and the report at exit that STRATA_PROFILE asks for.
#pragma once

#include <string>
#include <string_view>

#include "profile_table.hpp"

#ifdef STRATA_CUDA
// NVTX's header defines a hundred functions in every file, which are not worth optimising.
#ifndef __clang__
#pragma GCC push_options
#ifdef __CUDACC__
#pragma nv_diag_suppress 1675  // nvcc passes on a pragma that it does not know
#endif
#pragma GCC optimize("O0")
#endif
#include <nvtx3/nvToolsExt.h>
#ifndef __clang__
#pragma GCC pop_options
#endif
#endif

namespace strata::inline STRATA_ABI {
namespace detail {

/// Opens an NVTX range with that name, or closes the innermost range if `name` is null.
inline void push_or_pop_nvtx([[maybe_unused]] const char* name) {
#ifdef STRATA_CUDA
  name != nullptr ? nvtxRangePushA(name) : nvtxRangePop();
#endif
}

/// Points to `push_or_pop_nvtx` once a `profile` has been made. Calls go through this pointer, so
/// that only the files that make a profile compile NVTX.
inline void (*nvtx_hook)(const char* name) = nullptr;

/// Profiles the whole run if STRATA_PROFILE is set, and prints the report at exit.
class exit_report {
 public:
  /// Returns whether a report will be printed.
  STRATA_RARE static bool start() {
    const char* setting = std::getenv("STRATA_PROFILE");  // NOLINT(concurrency-mt-unsafe)
    if (setting == nullptr || *setting == '\0' || std::strcmp(setting, "0") == 0) return false;
    whole_run_ = new profile_table;
    profile_table::open(ref_ptr<profile_table>(whole_run_));
    return std::atexit(print) == 0;
  }

  /// Registers the report again, after CUDA has registered its own exit handler. Handlers run in
  /// reverse order, and the report needs CUDA.
  static void print_before_cuda_ends() {
    [[maybe_unused]] static const bool set = whole_run_ != nullptr && std::atexit(print) == 0;
  }

 private:
  STRATA_RARE static void print() {
    if (printed_.add(1) > 1) return;
    try {
      std::fputs("strata: profile\n", stderr);
      whole_run_->report(stderr);
    } catch (const std::exception& e) {
      std::fprintf(stderr, "strata: no profile: %s\n", e.what());
    }
  }

  static inline profile_table* whole_run_ = nullptr;
  static inline atomic_count printed_;
};

inline const bool reports_at_exit = exit_report::start();

}  // namespace detail

/// Measures the calls of all threads for as long as it lives.
class profile : detail::non_copyable {
 public:
  profile() : table_(new detail::profile_table) {
    __atomic_store_n(&detail::nvtx_hook, &detail::push_or_pop_nvtx, __ATOMIC_RELAXED);
    detail::profile_table::open(table_);
  }
  ~profile() { detail::profile_table::close(*table_); }

  /// Waits for the calls so far, and returns a table with a row for each label and operation.
  std::string report() const {
    detail::refuse_if_restricted("report", "wait");
    struct text : non_copyable {
      ~text() {
        std::fclose(file);
        std::free(data);
      }
      char* data = nullptr;
      std::size_t size = 0;
      std::FILE* file = open_memstream(&data, &size);
    } out;
    table_->report(out.file);
    std::fflush(out.file);
    return {out.data, out.size};
  }

 private:
  detail::ref_ptr<detail::profile_table> table_;
};

/// Names this thread's calls for as long as it lives: in profiles, in error messages, and as an
/// NVTX range. Labels nest, and must be destroyed on the thread that made them.
class label : detail::non_copyable {
 public:
  [[nodiscard]] explicit label(std::string_view name)
      : name_(name), link_{name_.c_str(), detail::innermost_label} {
    detail::innermost_label = &link_;
    detail::push_or_pop_nvtx(link_.name);
  }
  ~label() {
    detail::push_or_pop_nvtx(nullptr);
    detail::label_link** at = &detail::innermost_label;
    while (*at != nullptr && *at != &link_) at = &(*at)->outer;
    if (*at != nullptr) *at = link_.outer;
  }

 private:
  std::string name_;
  detail::label_link link_;
};

}  // namespace strata::inline STRATA_ABI
