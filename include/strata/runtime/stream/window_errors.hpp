// Carries a window's stray offset from a kernel to the next wait, which throws index_error.
#pragma once

#include <unistd.h>

#include "../../core/stray_offset.hpp"
#include "../../support/exit_status.hpp"
#include "stream_state.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A table of reports in pinned memory. Kernels write it only when an offset strays, and the host
/// reads it without a call to CUDA, so a correct program pays nothing for it.
///
/// A report has no room for more than the offset, so its position says where it came from. The row
/// gives the stream, and the column gives the label that the kernel was launched under. Column 0 is
/// for launches with no label. Graphs have a row of their own, with a column for each graph.
class window_errors {
 public:
  /// The report for a kernel that this thread launches now on `s`. Null stands for `gpu`. Wrapped
  /// streams use the row of `gpu`, since their wait may come through another wrapper.
  static stray_report* of([[maybe_unused]] const char* call, [[maybe_unused]] stream_state* s) {
#ifdef STRATA_CUDA
    static report_column* const table = allocate(call);
    if (s != nullptr && s->graph != nullptr) return &table[column_for_graph(*s)][graph_row];
    const index_t row = s == nullptr || !s->owns_native ? gpu_row : row_of(s->number);
    return &table[innermost_label != nullptr ? column_for_label(row) : 0][row];
#else
    return nullptr;
#endif
  }

  /// Throws what was reported on the stream with that number. Every wait also reads the row of
  /// `gpu`, whose work all streams follow, and that of the graphs, which any stream may launch. A
  /// wait for `gpu`, which has number 0, reads all rows.
  static void rethrow([[maybe_unused]] index_t stream_number) {
#ifdef STRATA_CUDA
    if (__atomic_load_n(&table_, __ATOMIC_ACQUIRE) == nullptr) return;
    for (index_t row = 0; row != (stream_number == 0 ? rows : first_stream_row); ++row)
      rethrow_from(row);
    if (stream_number != 0) rethrow_from(row_of(stream_number));
#endif
  }

#ifdef STRATA_CUDA
  /// Makes the errors of the graph with that column name this thread's labels.
  STRATA_RARE static void label_graph(int column) {
    const posix_mutex::guard guard(lock_);
    labels_of(graph_row)[column] = label_path::current();
  }

 private:
  static constexpr index_t gpu_row = 0, graph_row = 1, first_stream_row = 2;
  static constexpr index_t rows = 65;  // further streams share rows
  static constexpr int columns = 257;  // further labels and graphs take the oldest column
  using report_column = stray_report[rows];

  static index_t row_of(index_t stream_number) {
    return first_stream_row + stream_number % (rows - first_stream_row);
  }

  static int last_column_of(index_t row) {
    return static_cast<int>(lesser<index_t>(columns_taken_[row].get(), columns - 1));
  }

  static bool is_written(const stray_report& report) {
    return __atomic_load_n(&report.strays.near, __ATOMIC_ACQUIRE) != 0 ||
           __atomic_load_n(&report.strays.far, __ATOMIC_ACQUIRE) != 0;
  }

  /// The label of each column in a row. Needs the lock.
  static label_path* labels_of(index_t row) {
    static label_path* labels[rows] = {};
    if (labels[row] == nullptr) labels[row] = new label_path[columns];
    return labels[row];
  }

  /// Gives a row's next column to `label`. It skips the columns whose reports no wait has thrown
  /// yet, unless all are such. Needs the lock.
  STRATA_RARE static int take_column(index_t row, const label_path& label) {
    int column = 0;
    for (int tries = 1; tries != columns; ++tries) {
      column = 1 + static_cast<int>((columns_taken_[row].add(1) - 1) % (columns - 1));
      if (!is_written(table_[column][row])) break;
    }
    labels_of(row)[column] = label;
    return column;
  }

  STRATA_RARE static int column_for_label(index_t row) {
    const label_path label = label_path::current();
    const posix_mutex::guard guard(lock_);
    for (int column = last_column_of(row); column != 0; --column) {
      if (std::strcmp(labels_of(row)[column].c_str(), label.c_str()) == 0) return column;
    }
    return take_column(row, label);
  }

  STRATA_RARE static int column_for_graph(stream_state& recording) {
    const posix_mutex::guard guard(lock_);
    if (recording.graph_report == 0) recording.graph_report = take_column(graph_row, {});
    return recording.graph_report;
  }

  STRATA_RARE static report_column* allocate(const char* call) {
    void* memory = nullptr;
    check_cuda(call, cudaHostAlloc(&memory, columns * sizeof(report_column),
                                   cudaHostAllocPortable | cudaHostAllocMapped));
    std::memset(memory, 0, columns * sizeof(report_column));
    __atomic_store_n(&table_, static_cast<report_column*>(memory), __ATOMIC_RELEASE);
    owner_ = getpid();
    std::atexit(report_at_exit);
    return table_;
  }

  static void rethrow_from(index_t row) {
    for (int column = 0, last = last_column_of(row); column <= last; ++column) {
      if (is_written(table_[column][row])) take_and_throw(row, column);
    }
  }

  STRATA_RARE static void take_and_throw(index_t row, int column) {
    const posix_mutex::guard guard(lock_);
    stray_report& report = table_[column][row];
    stray_set none{};
    stray_set strays{};
    __atomic_exchange(&report.strays, &none, &strays, __ATOMIC_ACQ_REL);
    if (strays.near == 0 && strays.far == 0) return;  // another thread has taken it
    // One exception stands for all of the row's reports, or later waits would throw with no new
    // work.
    for (int other = column + 1; other <= last_column_of(row); ++other)
      __atomic_store(&table_[other][row].strays, &none, __ATOMIC_RELEASE);
    const inherited_labels as_launched(labels_of(row)[column]);
    fail_for_report({strays, report.before, report.after});
  }

  STRATA_RARE static void report_at_exit() {
    // The table is gone in a forked child, and after cudaDeviceReset.
    unsigned flags = 0;
    if (getpid() != owner_ || cudaHostGetFlags(&flags, table_) != cudaSuccess) return;
    ignore_cuda(cudaDeviceSynchronize());
    try {
      rethrow(0);
    } catch (const index_error&) {
      report_unreceived(std::current_exception());
    }
  }

  static inline posix_mutex lock_;
  static inline report_column* table_ = nullptr;
  static inline atomic_count columns_taken_[rows];
  static inline pid_t owner_ = 0;
#endif
};

}  // namespace strata::inline STRATA_ABI::detail
