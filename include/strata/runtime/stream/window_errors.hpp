// Carries a window's stray offset from a kernel to the next wait, which throws index_error.
#pragma once

#include <unistd.h>

#include "../../core/stray_offset.hpp"
#include "../../support/exit_status.hpp"
#include "stream_state.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A table of reports in pinned memory. Kernels write it only when an offset strays, and the host
/// reads it without a call to CUDA, so a correct program pays nothing for it.
class window_errors {
 public:
  /// The report for kernels on a queue; null stands for `gpu`. Any stream may launch a graph, so
  /// graphs use the report of `gpu`, which every wait reads. So do wrapped streams, whose wait may
  /// come through another wrapper.
  static stray_report* of([[maybe_unused]] const char* call,
                          [[maybe_unused]] const stream_state* s) {
#ifdef STRATA_CUDA
    static stray_report* const table = allocate(call);
    return table +
           (s == nullptr || s->graph != nullptr || !s->owns_native ? 0 : place_of(s->number));
#else
    return nullptr;
#endif
  }

  /// Throws what was reported on the queue with that number, or on `gpu`, whose work it follows.
  /// Number 0 follows all queues, so it takes any report.
  static void rethrow([[maybe_unused]] index_t stream_number) {
#ifdef STRATA_CUDA
    stray_report* const table = __atomic_load_n(&table_, __ATOMIC_ACQUIRE);
    if (table == nullptr) return;
    rethrow(table[0]);
    if (stream_number != 0) return rethrow(table[place_of(stream_number)]);
    for (int k = 1; k != count; ++k) rethrow(table[k]);
#endif
  }

#ifdef STRATA_CUDA
 private:
  static constexpr int count = 64;  // further streams share these

  static index_t place_of(index_t stream_number) {
    return stream_number == 0 ? 0 : 1 + stream_number % (count - 1);
  }

  STRATA_RARE static stray_report* allocate(const char* call) {
    void* memory = nullptr;
    check_cuda(call, cudaHostAlloc(&memory, count * sizeof(stray_report),
                                   cudaHostAllocPortable | cudaHostAllocMapped));
    std::memset(memory, 0, count * sizeof(stray_report));
    __atomic_store_n(&table_, static_cast<stray_report*>(memory), __ATOMIC_RELEASE);
    owner_ = getpid();
    std::atexit(print_unclaimed);
    return table_;
  }

  static void rethrow(stray_report& report) {
    if (__atomic_load_n(&report.strays.near, __ATOMIC_ACQUIRE) == 0 &&
        __atomic_load_n(&report.strays.far, __ATOMIC_ACQUIRE) == 0) {
      return;
    }
    stray_set none{};
    stray_set strays{};
    __atomic_exchange(&report.strays, &none, &strays, __ATOMIC_ACQ_REL);
    if (strays.near != 0 || strays.far != 0) fail_for_report({strays, report.before, report.after});
  }

  STRATA_RARE static void print_unclaimed() {
    // The table is gone in a forked child, and after cudaDeviceReset.
    unsigned flags = 0;
    if (getpid() != owner_ || cudaHostGetFlags(&flags, table_) != cudaSuccess) return;
    ignore_cuda(cudaDeviceSynchronize());
    try {
      rethrow(0);
    } catch (const index_error& e) {
      std::fprintf(stderr, "strata: no wait received this exception: %s\n", e.what());
      fail_at_exit();
    }
  }

  static inline stray_report* table_ = nullptr;
  static inline pid_t owner_ = 0;
#endif
};

}  // namespace strata::inline STRATA_ABI::detail
