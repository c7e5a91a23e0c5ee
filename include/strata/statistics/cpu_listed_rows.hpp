// The vectorised loop of a reduction by groups on the CPU. It adds any rows of a panel to one row
// of accumulators.
#pragma once

#include "../cpu/reduce.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Like `stacked_rows`, for rows whose numbers are in a list. Call it through `add_listed_rows`.
template <class Body>
struct listed_rows {
  using stacked = stacked_rows<Body>;

  template <isa Set>
  STRATA_INLINE static void run(const void* b, const cursor* cursors, index_t length, index_t rows,
                                bool) {
    const Body local = *static_cast<const Body*>(b);
    const auto* const list = reinterpret_cast<const int*>(cursors[Body::tracks].data);
    const index_t quarter = rows / stacked::stack;
    cursor at[stacked::stack][Body::tracks];
    for (index_t k = 0; k < quarter; ++k) {
      for (int r = 0; r != stacked::stack; ++r) point_at(cursors, list[k + r * quarter], at[r]);
      stacked::add_stack(local, at, length);
    }
    for (index_t k = quarter * stacked::stack; k < rows; ++k) {
      point_at(cursors, list[k], at[0]);
      dense_rows<Body>::template run<Set>(b, at[0], length, 1, false);
    }
  }

 private:
  STRATA_INLINE static void point_at(const cursor* first, index_t row, cursor* at) {
    for (int k = 0; k != Body::tracks; ++k)
      at[k] = {first[k].data, first[k].at + row * first[k].row_step, first[k].step, 0};
  }
};

/// Adds the terms of some rows to `length` accumulators. `update` adds a call's term to the
/// accumulator in its last track, with `listed_rows`. There is a cursor for each operand, and room
/// for two more.
STRATA_INLINE void add_listed_rows(const cpu_kernel& update, cursor* cursors, int operands,
                                   char* accumulators, index_t length, const int* rows,
                                   index_t count) {
  cursors[operands] = {accumulators, 0, update.needs[operands].dense_step, 0};
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the list is only read
  cursors[operands + 1] = {reinterpret_cast<char*>(const_cast<int*>(rows)), 0, 0, 0};
  update.dense(update.body, cursors, length, count, false);
}

}  // namespace strata::inline STRATA_ABI::detail
