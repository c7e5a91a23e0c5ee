// Plans a reduction by groups for the CPU. See loop.hpp for the terms.
//
// A *task* takes a *block* of neighbouring results along axis 0, and has a row of accumulators for
// each group. It adds terms to them in one of four ways:
// - In panels. The rows with one label go to that label's accumulators, by a vectorised loop. If a
//   reduced axis is the fastest in memory, the panel is transposed first. If a single panel that is
//   read in place has all positions, the groups are finished one after the other, and share a row.
// - In strips (strips.hpp), if a reduced axis is the fastest and its labels come in long runs.
// - In columns (columns.hpp), if the runs are shorter but make patches on a map. A block is then a
//   single result.
// - One call at a time, if none of those suits.
//
// With too few blocks for all threads, the positions are divided among several *splits*, whose
// accumulators are then combined. Only the width of the blocks depends on the number of threads,
// and that does not change the order of any result's terms.
#pragma once

#include <vector>

#include "../cpu/elementwise.hpp"
#include "columns.hpp"
#include "panels.hpp"
#include "strips.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Measured on Zen 5 against mean_by_month and mean_by_region of strata-bench.
struct cpu_group_tuning {
  index_t short_row = 8;                          // results; with fewer, panels are not vectorised
  index_t least_width = 1024, most_width = 8192;  // of a block whose panels are read in place
  index_t transposed_width = 128;                 // and of one whose panels are transposed
  index_t accumulator_bytes = 1 << 20;  // of a task, unless that would leave its block very narrow
  index_t panel_elements = 1 << 14;
  index_t wanted_tasks = 64;
  index_t least_terms = 16;  // in a split for each accumulator, so that combining them costs little
  /// The positions in a run, on average, for strips to beat single calls, and to beat columns and
  /// transposed panels.
  index_t least_run = 3, long_run = 48;
  index_t long_row = 32;  // results; with fewer, transposed panels are as slow as single calls
  index_t single_call_cost = 4;  // in the unit of column_planner::cost
};

inline constexpr cpu_group_tuning default_cpu_group_tuning;

struct cpu_group_plan {
  index_t blocks_in_row(const loop& l) const { return divide_up(l.extent[0], width); }
  index_t results_in(const loop& l, index_t block) const {
    return width == 1 ? 1 : lesser(width, l.extent[0] - block % blocks_in_row(l) * width);
  }
  /// A track's position at the first result of a block.
  index_t start_of(const loop& l, const track& t, index_t block) const {
    if (kept_rank == 0) return t.start;
    index_t at = t.start + block % blocks_in_row(l) * width * t.stride[0];
    for (index_t d = 1, rest = block / blocks_in_row(l); d < kept_rank; rest /= l.extent[d++])
      at += rest % l.extent[d] * t.stride[d];
    return at;
  }

  std::vector<int> row_of;  // for each group its row of accumulators, or -1 if it is empty
  index_t group_rows = 0;
  int kept_rank = 0;
  index_t width = 1;  // of a block
  index_t blocks = 1;
  index_t splits = 1;  // a power of two
  cpu_plan panels{};
  sorted_panels sorted{};  // empty unless the panels are dense
  bool shares_one_row = false;
  strip_plan strips{};
  column_plan columns{};
};

/// Chooses among the ways to run a simplified loop, and puts the loop's kept axes first. `needs`
/// has an entry for each track of the operands.
class cpu_group_planner {
 public:
  STRATA_PLAIN cpu_group_planner(loop& l, const label_table& labels, const track_needs* needs,
                                 int accumulator_size, const cpu_group_tuning& tuning)
      : kept_(put_kept_axes_first(l, tuning.short_row)),
        loop_(l),
        labels_(labels),
        rows_(l, kept_.rank, labels),
        needs_(needs),
        accumulator_size_(accumulator_size),
        tuning_(tuning),
        results_in_row_(kept_.rank > 0 ? l.extent[0] : 1),
        plan_{std::vector<int>(labels.groups, -1), 0, kept_.rank} {
    for_each_label_run(rows_, [&](int label, index_t, index_t count) {
      if (plan_.row_of[label] < 0) plan_.row_of[label] = static_cast<int>(plan_.group_rows++);
      ++runs_;
      members_ += count;
    });
  }

  STRATA_RARE cpu_group_plan plan(int threads) && {
    const bool has_few_results = results_in_row_ < tuning_.long_row;
    const index_t other_cost =
        has_few_results ? members_ * tuning_.single_call_cost : positions() + members_;
    if (vectorises_along_rows() && (try_strips(tuning_.long_run) || try_columns(other_cost) ||
                                    (has_few_results && try_strips(tuning_.least_run))))
      return std::move(plan_);

    bool vectorises = results_in_row_ >= tuning_.short_row;
    bool gathers = false;
    for (int k = 0; k < loop_.track_count - 2; ++k) {
      vectorises = vectorises && can_vectorise(loop_.tracks[k], needs_[k], 1);
      gathers = gathers || needs_gather(loop_.tracks[k], needs_[k]);
    }
    if (!vectorises) {
      plan_single_calls();
    } else {
      if (gathers || !kept_.are_fastest) {
        plan_gathered_panels(gathers);
      } else {
        plan_panels_in_place(threads);
      }
      plan_.sorted = sort_panels(rows_, plan_.row_of, plan_.group_rows, plan_.panels.rows);
    }
    return std::move(plan_);
  }

 private:
  index_t positions() const { return rows_.count * rows_.length; }

  void set_width(index_t width) {
    plan_.width = lesser(results_in_row_, width);
    plan_.blocks = kept_.size / results_in_row_ * divide_up(results_in_row_, plan_.width);
  }

  /// Gives the blocks about equal widths, in whole vectors.
  void set_even_width(index_t wanted) {
    const index_t in_row = divide_up(results_in_row_, wanted);
    set_width(round_up(divide_up(results_in_row_, in_row), 2 * tuning_.short_row));
  }

  /// `accumulators` are those that a task needs for one result.
  void set_splits(index_t most, index_t accumulators) {
    const index_t worthwhile = members_ / greater<index_t>(accumulators, 1) / tuning_.least_terms;
    plan_.splits = index_t{1} << log2_down(
                       lesser(lesser(tuning_.wanted_tasks / plan_.blocks, worthwhile), most));
  }

  /// The widest block, up to `wanted`, whose accumulators for all groups stay in the cache.
  index_t cached_width(index_t wanted, index_t turns = 1) const {
    const index_t row_bytes = greater<index_t>(plan_.group_rows, 1) * turns * accumulator_size_;
    return clamped<index_t>(tuning_.accumulator_bytes / row_bytes, 1, wanted);
  }

  /// Whether strips and columns can read every operand. They repeat an element that stays the same.
  bool vectorises_along_rows() const {
    bool suits = !kept_.are_fastest && members_ > 0 && rows_.length >= strip_length;
    for (int k = 0; k < loop_.track_count - 2 && suits; ++k) {
      const track& t = loop_.tracks[k];
      const index_t step = t.stride[kept_.rank];
      suits = step == needs_[k].dense_step || needs_[k].dense_step == any_step ||
              (step == 0 && needs_[k].can_gather && t.size <= most_repeated_size);
    }
    return suits;
  }

  bool try_strips(index_t least_run) {
    if (members_ < runs_ * least_run || members_ < 2 * plan_.group_rows * strip_length)
      return false;
    plan_.strips = plan_strips(rows_, plan_.row_of);
    set_width(cached_width(most_strip_results, strip_length));
    set_splits(runs_, plan_.group_rows * strip_length);
    return true;
  }

  bool try_columns(index_t most_cost) {
    const bool is_merged = magnitude(rows_.step) == 1 && labels_.row_length >= strip_length &&
                           rows_.length % labels_.row_length == 0;
    const index_t line = is_merged ? labels_.row_length : rows_.length;
    if (line == positions() || line * accumulator_size_ > tuning_.accumulator_bytes) return false;
    set_width(1);
    set_splits(positions() / line, plan_.group_rows + line);
    plan_.columns = plan_columns(rows_, plan_.row_of, line, plan_.splits, most_cost);
    return plan_.columns.line_length > 0;
  }

  void plan_single_calls() {
    const index_t in_panel = lesser(rows_.length, tuning_.panel_elements);
    set_width(1);
    set_splits(rows_.count * divide_up(rows_.length, in_panel), plan_.group_rows);
    plan_.panels = {cpu_path::strided, in_panel, 1, false, false};
  }

  /// These panels go through a buffer, so they must fit in the cache.
  void plan_gathered_panels(bool gathers) {
    const index_t width = kept_.are_fastest ? tuning_.least_width : tuning_.transposed_width;
    const index_t in_panel = lesser(
        rows_.length, greater<index_t>(tuning_.panel_elements / lesser(width, results_in_row_), 4));
    set_even_width(cached_width(width));
    set_splits(rows_.count * divide_up(rows_.length, in_panel), plan_.group_rows);
    plan_.panels = {cpu_path::dense, plan_.width, in_panel, gathers, !kept_.are_fastest};
  }

  /// These panels are as tall as the splits allow, so that each has many rows for a group.
  void plan_panels_in_place(int threads) {
    const auto width_up_to = [&](index_t wanted) {
      return rows_.count == 1 ? wanted : cached_width(wanted);
    };
    set_even_width(width_up_to(tuning_.least_width));
    // The accumulators of all splits exist at once, so together they get the bytes of that many
    // tasks.
    const index_t in_split = greater<index_t>(kept_.size * plan_.group_rows * accumulator_size_, 1);
    set_splits(lesser(positions(), tuning_.wanted_tasks * tuning_.accumulator_bytes / in_split),
               plan_.group_rows);
    if (plan_.splits == 1) {
      // Longer rows are read faster, if there are still enough tasks for even shares.
      set_even_width(width_up_to(clamped(kept_.size / (4 * index_t{threads}),
                                         tuning_.transposed_width, tuning_.most_width)));
      plan_.shares_one_row = rows_.count == 1;
    }
    const index_t in_panel = divide_up(rows_.length, divide_up(plan_.splits, rows_.count));
    plan_.panels = {cpu_path::dense, plan_.width, in_panel, false, false};
  }

  kept_axes kept_;
  const loop& loop_;
  label_table labels_;
  label_rows rows_;
  const track_needs* needs_;
  int accumulator_size_;
  const cpu_group_tuning& tuning_;
  index_t results_in_row_;
  index_t runs_ = 0, members_ = 0;  // of positions that are not skipped
  cpu_group_plan plan_;
};

}  // namespace strata::inline STRATA_ABI::detail
