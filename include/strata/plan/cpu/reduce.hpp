// Cuts a reduction into tasks for the CPU.
//
// A task is a box of the loop, run as an ordinary loop that updates accumulators in the cache:
// one for each result in the box, times some *lanes* that take turns along the first reduced axis.
// So any operation vectorises, and no accumulator takes more than a short chain of terms. The plan
// does not depend on the number of threads, and so neither does the result.
#pragma once

#include "../reduction_passes.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Measured on Zen 5 against the sums of strata-bench and their sweep.
struct cpu_reduce_tuning {
  index_t accumulator_bytes =
      128 << 10;            // in L2, and enough for rows that the prefetcher can follow
  index_t chain = 256;      // terms for one accumulator
  index_t turns = 1024;     // accumulators in a row, where the kept axes bring too few
  index_t short_row = 64;   // elements; such rows are walked along another axis
  index_t direct_row = 32;  // elements; below it, a result's one row is folded on its own
  index_t least_task = 1 << 14;
};

struct cpu_reduce_plan {
  index_t box[max_rank];
  int turn_axis;  // -1 if there are no lanes
  index_t turns;  // a power of two
  index_t accumulators, tasks, splits;
  bool direct = false;  // whether each row gives a result, with no tasks or accumulators
};

/// Plans a simplified loop, whose axes it may reorder.
STRATA_RARE cpu_reduce_plan plan_cpu_reduce(loop& l, int accumulator_size,
                                            const cpu_reduce_tuning& tuning) {
  bool direct = l.rank > 1 && is_reduced(l, 0) && l.extent[0] < tuning.direct_row;
  for (int d = 1; d < l.rank; ++d) direct = direct && !is_reduced(l, d);
  if (direct) return {{}, -1, 1, 0, 0, 1, true};
  if (l.rank > 1 && is_reduced(l, 0) && l.extent[0] < tuning.short_row &&
      l.extent[1] > l.extent[0]) {
    swap_axes(l, 0, 1);
  }
  cpu_reduce_plan plan{{}, -1, 1, 1, 1, 1};
  // Smaller loops get smaller tasks, so that there are enough for many threads.
  const index_t wanted_tasks = 64;
  const index_t task = greater(l.size() / wanted_tasks, tuning.least_task);
  index_t terms = 1;
  for (int d = 0; d < l.rank; ++d) terms *= is_reduced(l, d) ? l.extent[d] : 1;
  index_t room = clamped<index_t>(task / lesser(terms, tuning.chain / 4), 1,
                                  tuning.accumulator_bytes / accumulator_size);
  index_t chain = clamped<index_t>(task / lesser(room, tuning.turns), 2, tuning.chain);

  for (int d = 0; d < l.rank; ++d) {
    const index_t extent = l.extent[d];
    index_t width = 1;
    if (!is_reduced(l, d)) {
      plan.box[d] = width = lesser(extent, room);
    } else {
      if (plan.turn_axis < 0 && plan.accumulators < tuning.short_row && l.rank < max_rank) {
        // Lanes cost a sum of their own, which a short axis would not repay.
        const index_t worthwhile = greater(extent / 16, lesser<index_t>(extent, 32));
        width = lesser(lesser(tuning.turns / plan.accumulators, room), worthwhile);
        plan.turns = width = index_t{1} << log2_down(width);
        plan.turn_axis = d;
      }
      plan.box[d] = lesser(extent, width * chain);
      chain /= divide_up(plan.box[d], width);
      plan.splits *= divide_up(extent, plan.box[d]);
    }
    room /= width;
    plan.accumulators *= width;
    plan.tasks *= divide_up(extent, plan.box[d]);
  }
  return plan;
}

}  // namespace strata::inline STRATA_ABI::detail
