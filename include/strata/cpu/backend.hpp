// The CPU back end: what a kind of work can ask of the CPU. gpu/backend.hpp has the same members.
#pragma once

#include "launch.hpp"
#include "reduce.hpp"

namespace strata::inline STRATA_ABI::detail {

/// With Ordered, it runs on the calling thread in C order. PlaysGpu tells STRATA_CHECKS that it is
/// standing in for a GPU, so that functions may touch device memory.
template <bool Ordered, bool PlaysGpu = false>
struct cpu_backend {
  static constexpr bool on_gpu = false;
  static constexpr bool ordered = Ordered;
  static constexpr bool plays_gpu = PlaysGpu;
  static constexpr memory_kind memory = memory_kind::host;

  /// Calls a body for each index of a simplified loop. Returns false if the function ended the
  /// loop.
  template <class Body>
  bool run(const char*, const Body& b, loop& l) const {
    if constexpr (Ordered) {
      return run_in_order(b, l);
    } else {
      run_on_cpu(b, l, threads);
      return true;
    }
  }

  static void copy_memory(const char*, char* to, const char* from, index_t bytes) {
    copy_on_host(to, from, bytes);
  }

  /// The CPU's offsets have 64 bits, so no loop is too large for it.
  static int axis_to_halve(const loop&) { return -1; }

  /// Plans one pass of a reduction. It may reorder the loop's axes.
  template <bool KeepsAxes, class Reducer, class Body>
  cpu_reduce_plan plan_reduction(const Reducer& r, const Body&, loop& l) const {
    return plan_cpu_reduce(l, sizeof r.identity, {});
  }

  template <bool KeepsAxes, class Reducer, class Body>
  void reduce(const char*, const Reducer& r, const Body& b, const loop& l,
              const cpu_reduce_plan& plan, const reduce_target& target) const {
    reduce_on_cpu(r, b, l, plan, target, threads);
  }

  int threads = 0;  // 0 means as many as the loop's size is worth
};

}  // namespace strata::inline STRATA_ABI::detail
