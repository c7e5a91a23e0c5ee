// Plans a reduction by groups for the CPU, where a reduced axis is the fastest in memory and its
// labels come in runs. See loop.hpp and tasks.hpp for the terms.
//
// A *strip* is as many positions as fill a vector, of which those outside its run are masked. Each
// result has a *turn* of accumulators for each element of the vector, and those are combined at the
// end.
#pragma once

#include <vector>

#include "loop.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr int strip_length = 16;
inline constexpr int most_strip_results = 4;  // the width of a block that has strips
inline constexpr int most_repeated_size = 8;  // bytes of an element that strips can broadcast

struct strip {
  unsigned row, start;            // its row of positions, and its first position in that
  int group_row;                  // its group's row of accumulators
  unsigned short skipped, count;  // the positions that are masked before its run, and those in it
};

struct strip_plan {
  std::vector<strip> list;        // empty if strips are not used
  std::vector<index_t> row_ends;  // in the list, for each row of positions
};

inline strip_plan plan_strips(const label_rows& rows, const std::vector<int>& row_of) {
  strip_plan plan;
  for_each_label_run(rows, [&](int label, index_t first, index_t count) {
    const auto row = static_cast<unsigned>(first) / static_cast<unsigned>(rows.length);
    for (index_t at = first - row * rows.length, end = at + count; at < end; at += strip_length) {
      const index_t start = lesser(at, rows.length - strip_length);  // a strip never leaves its row
      plan.list.push_back({row, static_cast<unsigned>(start), row_of[label],
                           static_cast<unsigned short>(at - start),
                           static_cast<unsigned short>(lesser<index_t>(end - at, strip_length))});
    }
    plan.row_ends.resize(row + 1);
    plan.row_ends[row] = static_cast<index_t>(plan.list.size());
  });
  return plan;
}

}  // namespace strata::inline STRATA_ABI::detail
