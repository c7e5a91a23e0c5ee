// Plans a reduction by groups for the CPU. See loop.hpp for the terms.
//
// A *task* takes a *block* of neighbouring results along axis 0, and has a row of accumulators for
// each group. It adds terms to them in one of three ways:
// - In panels. Each run of rows with one label goes to that label's accumulators, by the vectorised
//   loop of any reduction. If a reduced axis is the fastest in memory, the panel is transposed
//   first.
// - In *strips*, if a reduced axis is the fastest and its labels come in runs. A strip is as many
//   positions as fill a vector, of which those outside its run are masked. Each result then has a
//   *turn* of accumulators for each element of the vector, and those are combined at the end.
// - One call at a time, if neither suits.
//
// With too few blocks for all threads, the positions are divided among several *splits*, whose
// accumulators are then combined. Only the width of the blocks depends on the number of threads,
// and that does not change the order of any result's terms.
#pragma once

#include <vector>

#include "../cpu/elementwise.hpp"
#include "loop.hpp"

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
  /// The positions in a run, on average, for strips to beat single calls, and to beat transposed
  /// panels that have at least `long_row` results.
  index_t least_run = 3, long_run = 48;
  index_t long_row = 32;
};

inline constexpr cpu_group_tuning default_cpu_group_tuning;

inline constexpr int strip_length = 16;
inline constexpr int most_strip_results = 4;  // the width of a block that has strips
inline constexpr int most_repeated_size = 8;  // bytes of an element that strips can broadcast

struct strip {
  unsigned row, start;            // its row of positions, and its first position in that
  int accumulators;               // its group's row of them
  unsigned short skipped, count;  // the positions that are masked before its run, and those in it
};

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
  index_t rows = 0;
  int kept_rank = 0;
  index_t width = 1;  // of a block
  index_t blocks = 1;
  index_t splits = 1;  // a power of two
  cpu_plan panels{};
  std::vector<strip> strips{};      // empty unless they are used
  std::vector<index_t> row_ends{};  // in `strips`, for each row of positions
};

/// Whether strips can read every operand along an axis.
inline bool suits_strips(const loop& l, int axis, const track_needs* needs) {
  bool suits = axis < l.rank && l.extent[axis] >= strip_length;
  for (int k = 0; k < l.track_count - 2 && suits; ++k) {
    const track& t = l.tracks[k];
    suits = t.stride[axis] == needs[k].dense_step || needs[k].dense_step == any_step ||
            (t.stride[axis] == 0 && t.is_memory() && t.size <= most_repeated_size);
  }
  return suits;
}

inline void list_strips(const loop& l, const label_table& labels, cpu_group_plan& plan) {
  const index_t length = l.extent[plan.kept_rank];
  for_each_label_run(l, plan.kept_rank, labels, [&](int label, index_t first, index_t count) {
    const auto row = static_cast<unsigned>(first) / static_cast<unsigned>(length);
    for (index_t at = first - row * length, end = at + count; at < end; at += strip_length) {
      const index_t start = lesser(at, length - strip_length);  // a strip never leaves its row
      plan.strips.push_back({row, static_cast<unsigned>(start), plan.row_of[label],
                             static_cast<unsigned short>(at - start),
                             static_cast<unsigned short>(lesser<index_t>(end - at, strip_length))});
    }
    plan.row_ends.resize(row + 1);
    plan.row_ends[row] = static_cast<index_t>(plan.strips.size());
  });
}

/// Plans a simplified loop, and puts its kept axes first. `needs` has an entry for each track of
/// the operands.
inline cpu_group_plan plan_cpu_groups(loop& l, const label_table& labels, const track_needs* needs,
                                      int accumulator_size, int threads,
                                      const cpu_group_tuning& tuning) {
  const kept_axes kept = put_kept_axes_first(l, tuning.short_row);
  cpu_group_plan plan{std::vector<int>(labels.groups, -1), 0, kept.rank};
  index_t runs = 0;
  index_t members = 0;
  for_each_label_run(l, kept.rank, labels, [&](int label, index_t, index_t count) {
    if (plan.row_of[label] < 0) plan.row_of[label] = static_cast<int>(plan.rows++);
    ++runs;
    members += count;
  });
  const index_t row_bytes = greater<index_t>(plan.rows, 1) * accumulator_size;
  const index_t row_length = kept.rank > 0 ? l.extent[0] : 1;
  const auto set_width = [&](index_t width) {
    plan.width = lesser(row_length, width);
    plan.blocks = kept.size / row_length * divide_up(row_length, plan.width);
  };
  const auto set_splits = [&](index_t pieces, index_t accumulators) {
    const index_t worthwhile = members / greater<index_t>(accumulators, 1) / tuning.least_terms;
    plan.splits = index_t{1} << log2_down(
                      lesser(lesser(tuning.wanted_tasks / plan.blocks, worthwhile), pieces));
  };

  const index_t least_run = row_length < tuning.long_row ? tuning.least_run : tuning.long_run;
  if (!kept.are_fastest && runs > 0 && members >= runs * least_run &&
      members >= 2 * plan.rows * strip_length && suits_strips(l, kept.rank, needs)) {
    list_strips(l, labels, plan);
    set_width(clamped<index_t>(tuning.accumulator_bytes / row_bytes / strip_length, 1,
                               most_strip_results));
    set_splits(runs, plan.rows * strip_length);
    return plan;
  }

  bool vectorises = row_length >= tuning.short_row;
  bool gathers = false;
  for (int k = 0; k < l.track_count - 2; ++k) {
    vectorises = vectorises && can_vectorise(l.tracks[k], needs[k], 1);
    gathers = gathers || needs_gather(l.tracks[k], needs[k]);
  }
  const index_t length = kept.rank < l.rank ? l.extent[kept.rank] : 1;
  index_t in_panel = lesser(length, tuning.panel_elements);  // positions
  const auto set_panels = [&](index_t wanted) {
    const index_t in_row =
        divide_up(row_length, clamped<index_t>(tuning.accumulator_bytes / row_bytes, 1, wanted));
    set_width(round_up(divide_up(row_length, in_row), 2 * tuning.short_row));
    plan.panels = {cpu_path::dense, plan.width, in_panel, gathers, !kept.are_fastest};
  };
  if (vectorises) {
    const index_t width = kept.are_fastest ? tuning.least_width : tuning.transposed_width;
    const index_t elements = gathers ? tuning.panel_elements : 16 * tuning.panel_elements;
    in_panel = lesser(length, greater<index_t>(elements / lesser(width, row_length), 4));
    set_panels(width);
  } else {
    set_width(1);
    plan.panels = {cpu_path::strided, in_panel, 1, false, false};
  }
  set_splits(l.size() / kept.size / length * divide_up(length, in_panel), plan.rows);
  // Longer rows are read faster, if there are still enough tasks for even shares.
  if (vectorises && kept.are_fastest && !gathers && plan.splits == 1)
    set_panels(clamped(kept.size / (4 * index_t{threads}), tuning.least_width, tuning.most_width));
  return plan;
}

}  // namespace strata::inline STRATA_ABI::detail
