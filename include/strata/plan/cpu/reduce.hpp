// Plans a reduction for the CPU by cutting it into tasks. See ../reducer.hpp for the terms.
//
// A *task* is a box of the loop. It runs as an ordinary loop that updates accumulators in the
// cache, so any operation vectorises. Each result in the box has one accumulator, or several
// *turns*: with n turns, term i along the first reduced axis goes to accumulator i % n. No
// accumulator takes more than a short *chain* of terms, which limits rounding errors. The plan does
// not depend on the number of threads, and so neither does the result.
#pragma once

#include "../reduction_passes.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Measured on Zen 5 against the sums of strata-bench and their sweep.
struct cpu_reduce_tuning {
  /// For one task: it fits in L2, and is enough for rows that the prefetcher can follow.
  index_t accumulator_bytes = 128 << 10;
  index_t chain = 256;           // the most terms for one accumulator
  index_t turns = 1024;          // accumulators wanted in a row, if the kept axes give too few
  index_t short_row = 64;        // elements; with shorter rows, another axis is innermost
  index_t direct_row = 32;       // elements; a shorter row that makes a whole result needs no task
  index_t least_task = 1 << 14;  // elements
};

struct cpu_reduce_plan {
  index_t box[max_rank];  // the extents of a task
  int turn_axis;          // the reduced axis along which accumulators take turns, or -1
  index_t turns;          // a power of two
  index_t accumulators, tasks, splits;  // `accumulators` is for one task
  bool direct = false;  // each row is reduced to its result, with no tasks or accumulators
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
  const index_t task_size = greater(l.size() / wanted_tasks, tuning.least_task);
  index_t terms = 1;
  for (int d = 0; d < l.rank; ++d) terms *= is_reduced(l, d) ? l.extent[d] : 1;
  // From the innermost axis outwards, each axis uses up some of the `room` for accumulators or some
  // of the `chain` of terms. Its `width` is the factor by which it multiplies the accumulators.
  index_t room = clamped<index_t>(task_size / lesser(terms, tuning.chain / 4), 1,
                                  tuning.accumulator_bytes / accumulator_size);
  index_t chain = clamped<index_t>(task_size / lesser(room, tuning.turns), 2, tuning.chain);

  for (int d = 0; d < l.rank; ++d) {
    const index_t extent = l.extent[d];
    index_t width = 1;
    if (!is_reduced(l, d)) {
      plan.box[d] = width = lesser(extent, room);
    } else {
      if (plan.turn_axis < 0 && plan.accumulators < tuning.short_row && l.rank < max_rank) {
        // The turns must be combined afterwards, which a short axis would not repay.
        const index_t for_64_rounds = index_t{1} << log2_up(divide_up(extent, 64));
        // Where further axes bring enough terms, each element of a row gets a turn, so that rows
        // stay whole.
        const index_t whole_row =
            terms > extent ? lesser(terms / 16, index_t{1} << log2_up(extent)) : 0;
        const index_t worthwhile =
            greater(greater(for_64_rounds, whole_row), lesser<index_t>(extent, 32));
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
