// Plans a reduction by groups for the CPU, where a reduced axis is the fastest in memory. See
// loop.hpp and tasks.hpp for the terms.
//
// Runs of equal labels are often shorter than a few vectors, but on a map a position mostly has the
// label of the one above it. So the positions are cut into *lines*, which are the rows of the map,
// and each *column* has an accumulator, to which the vectorised loop adds one line after the other.
// Before a column's label changes, its accumulator is *flushed*: added to that of its group, and
// cleared.
#pragma once

#include <vector>

#include "loop.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr int most_band_lines = 32;

/// Lines that follow each other with no flush between them.
struct line_band {
  int row, start;     // its row of positions, and the first position in that to be added
  int column, width;  // the columns that it adds to; the others have only skipped positions here
  int lines;
  int flushes_end;  // its flushes follow those of the band before it, and are made after it
};

/// Neighbouring columns that are flushed to one group.
struct column_flush {
  int column, width;
  int group_row;  // the group's row of accumulators, or -1 if the positions were skipped
};

struct column_plan {
  index_t line_length = 0;  // 0 if columns are not used
  std::vector<line_band> bands;
  std::vector<column_flush> flushes;
  std::vector<int> split_ends;  // in `bands`; a split ends with all columns flushed
};

/// Follows the label of each column from line to line, and estimates what the plan costs to run.
class column_planner {
 public:
  column_planner(index_t line_length, const std::vector<int>& row_of)
      : row_of_(row_of), held_(line_length, cleared) {
    plan_.line_length = line_length;
  }

  /// Takes a line whose labels lie `step` apart.
  void add_line(int row, int start, const int* labels, index_t step) {
    const auto length = static_cast<int>(plan_.line_length);
    int first = 0;
    int last = length;
    while (first < last && labels[first * step] < 0) ++first;
    while (first < last && labels[(last - 1) * step] < 0) --last;
    if (first == last) return;
    first -= first % vector_columns;
    last = lesser(length, static_cast<int>(round_up(last, vector_columns)));

    for (int column = first; column < last; ++column) {
      if (held_[column] != labels[column * step]) hold(column, labels[column * step]);
    }
    const line_band next{row, start + first, first, last - first, 1, flush_count()};
    cost_ += next.width;
    if (continues_last_band(next)) {
      ++plan_.bands.back().lines;
    } else {
      close_band();
      plan_.bands.push_back(next);
      cost_ += band_cost;
    }
  }

  void end_split() {
    for (int column = 0; column < plan_.line_length; ++column) hold(column, cleared);
    close_band();
    plan_.split_ends.push_back(static_cast<int>(plan_.bands.size()));
  }

  /// The unit is the time in which the vectorised loop adds one term.
  index_t cost() const { return cost_; }
  column_plan finish() && { return std::move(plan_); }

 private:
  static constexpr int cleared = -2;         // in place of a column's label
  static constexpr int vector_columns = 16;  // a band's columns are widened to whole vectors
  // Measured on Zen 5.
  static constexpr int band_cost = 40, flush_cost = 6, flushed_column_cost = 2;

  int flush_count() const { return static_cast<int>(plan_.flushes.size()); }

  /// Flushes what a column holds, and gives it a new label.
  void hold(int column, int label) {
    const int old = std::exchange(held_[column], label);
    if (old == cleared) return;
    const int group_row = old < 0 ? -1 : row_of_[old];
    cost_ += flushed_column_cost;
    if (flush_count() > plan_.bands.back().flushes_end) {
      column_flush& last = plan_.flushes.back();
      if (last.group_row == group_row && last.column + last.width == column) {
        ++last.width;
        return;
      }
    }
    plan_.flushes.push_back({column, 1, group_row});
    cost_ += flush_cost;
  }

  bool has_open_band() const {
    return std::ssize(plan_.bands) > (plan_.split_ends.empty() ? 0 : plan_.split_ends.back());
  }

  bool continues_last_band(const line_band& next) const {
    if (!has_open_band()) return false;
    const line_band& last = plan_.bands.back();
    return last.lines < most_band_lines && last.flushes_end == next.flushes_end &&
           last.row == next.row && last.width == next.width &&
           last.start + last.lines * plan_.line_length == next.start;
  }

  void close_band() {
    if (has_open_band()) plan_.bands.back().flushes_end = flush_count();
  }

  const std::vector<int>& row_of_;  // for each group
  std::vector<int> held_;           // for each column, the label of the terms in its accumulator
  column_plan plan_;
  index_t cost_ = 0;
};

/// Gives up, and returns an empty plan, as soon as the cost for one result passes `most_cost`.
/// `line_length` divides the length of the rows.
STRATA_PLAIN column_plan plan_columns(const label_rows& rows, const std::vector<int>& row_of,
                                      index_t line_length, index_t splits, index_t most_cost) {
  const index_t in_row = rows.length / line_length;
  const index_t lines = in_row * rows.count;
  column_planner planner(line_length, row_of);
  for (index_t split = 0, line = 0; split < splits; ++split) {
    for (; line < lines * (split + 1) / splits && planner.cost() <= most_cost; ++line) {
      const index_t start = line % in_row * line_length;
      planner.add_line(static_cast<int>(line / in_row), static_cast<int>(start),
                       rows.start_of(line / in_row) + start * rows.step, rows.step);
    }
    planner.end_split();
    if (planner.cost() > most_cost) return {};
  }
  return std::move(planner).finish();
}

}  // namespace strata::inline STRATA_ABI::detail
