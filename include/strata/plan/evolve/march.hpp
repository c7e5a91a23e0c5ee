// Plans the march kernel, which takes several steps of an `evolve` in the GPU's registers.
//
// A thread block holds one *plane* of a block at a time, which in two dimensions is a row, and
// *marches* along the first axis. Each stage of each step in the pass is a *level*. A level keeps
// the last few planes that the level before it has produced, and makes the next plane from those.
// Each thread holds a pack in some rows of each plane. evolve/march_kernel.hpp has the kernel.
#pragma once

#include <initializer_list>

#include "../gpu/grid.hpp"
#include "blocks.hpp"

namespace strata::inline STRATA_ABI::detail {

/// What decides the shape of a march kernel.
struct march_demand {
  int rank, stage_count;
  stage_reach step;
  int most_planes;    // that one stage reads
  int shared_planes;  // that the stages of one step read, counting those that have a reach
  int cell_words;     // registers for one cell of every field
  int cell_bytes;     // of one cell of every field
  int largest_size;   // of an element
};

/// The choices that a march kernel is compiled for.
struct march_shape {
  STRATA_HD constexpr int width() const { return lanes * pack; }
  STRATA_HD constexpr int height() const { return threads / lanes * rows; }

  /// The columns of a plane that remain after that many steps. Margins are whole packs.
  constexpr index_t kept_width(stage_reach step, index_t steps) const {
    return width() - round_up(steps * step.before, pack) - round_up(steps * step.after, pack);
  }

  int depth = 0;  // 0 if there is no such kernel
  int pack = 1, rows = 1;
  int lanes = 1;  // the threads along a row
  int threads = 1;
  int least_blocks = 1;  // on a multiprocessor, which limits the registers
  int unrolled = 1;      // planes in the body of its loop, which saves moves between registers
};

/// In three dimensions, threads pass rows to each other through shared memory.
constexpr index_t march_shared_bytes(const march_demand& demand, const march_shape& shape) {
  if (demand.rank < 3) return 0;
  return index_t{shape.depth} * demand.shared_planes * shape.width() * shape.height() *
         demand.cell_bytes;
}

/// What a march kernel may use.
struct march_budget {
  int least_depth, most_depth;
  int words;  // of registers, for the planes that one thread keeps
  index_t shared_bytes;
  bool is_tight;  // whether to compile it for the most speed, at the risk that it does not fit
};

/// The time of a step, against a pass through memory. It is 0 if the shape is beyond the budget, or
/// if it would not pay.
constexpr double march_cost(const march_demand& demand, const march_shape& shape,
                            const march_budget& budget) {
  constexpr double call_cost = 0.08;
  constexpr double loop_cost = 1.6;  // of a stage that runs as a loop of its own
  const int margins = shape.depth * demand.step.both();
  // Besides the planes that the levels keep, one is on its way from memory.
  const int words = (margins + 1) * demand.cell_words * shape.pack * shape.rows;
  double kept = static_cast<double>(shape.kept_width(demand.step, shape.depth)) / shape.width();
  if (demand.rank == 3) kept *= greater(1 - static_cast<double>(margins) / shape.height(), 0.0);
  if (words > budget.words || kept < 0.5 || march_shared_bytes(demand, shape) > budget.shared_bytes)
    return 0;
  const double cost = (1.0 / shape.depth + call_cost * (1 + 1.0 / shape.pack)) / kept;
  return cost < loop_cost * demand.stage_count ? cost : 0;
}

/// The cheapest shape within a budget. It has a depth of 0 if there is none.
constexpr march_shape choose_march(const march_demand& demand, const march_budget& budget) {
  constexpr int most_unrolled_levels = 24;  // more would not stay in the instruction cache
  const bool is_3d = demand.rank == 3;
  march_shape best;
  double least_cost = 0;
  for (int depth = budget.most_depth; demand.rank > 1 && depth >= budget.least_depth; --depth) {
    const bool unrolls = budget.is_tight && demand.most_planes > 2 &&
                         depth * demand.stage_count * demand.most_planes <= most_unrolled_levels;
    // Unrolling takes more registers. Otherwise, more threads hide the waits of a costly function.
    const int blocks = !budget.is_tight ? 12 : demand.most_planes > 2 ? 16 : 20;
    for (const int pack : {4, 2, 1}) {
      for (const int lanes : {32, is_3d ? 16 : 32}) {
        const march_shape shape{.depth = depth,
                                .pack = pack,
                                .rows = is_3d ? 2 : 1,
                                .lanes = lanes,
                                .threads = is_3d ? 384 : 32,
                                .least_blocks = is_3d ? 1 : blocks,
                                .unrolled = unrolls ? demand.most_planes : 1};
        const double cost = march_cost(demand, shape, budget);
        if ((pack > 1 && pack * demand.largest_size > pack_bytes) || cost == 0) continue;
        if (best.depth == 0 || cost < least_cost) {
          best = shape;
          least_cost = cost;
        }
      }
    }
  }
  return best;
}

/// The kernel to try first. `asked` is the depth that the user has asked for, or 0.
constexpr march_shape deep_march(const march_demand& demand, int asked) {
  constexpr int most_levels = 16;  // more would take long to compile
  constexpr index_t shared_bytes = 160 << 10;
  if (asked > 0) {
    const int depth = lesser(asked, 2 * most_levels);
    return choose_march(demand, {depth, depth, demand.rank == 3 ? 80 : 112, shared_bytes, false});
  }
  const int deepest = clamped(most_levels / demand.stage_count, 1, demand.rank == 3 ? 4 : 8);
  return choose_march(demand, {1, deepest, demand.rank == 3 ? 80 : 72, shared_bytes, true});
}

/// The kernel for a function that needs more registers, a GPU with less shared memory, or few
/// steps.
constexpr march_shape shallow_march(const march_demand& demand, int asked) {
  const int deepest = deep_march(demand, asked).depth;
  if (asked > 0 && deepest > 0) return {};
  const int depth = asked > 0 ? lesser(asked, 4) : greater(deepest / 2, 1);
  return choose_march(demand, {1, depth, demand.rank == 3 ? 64 : 96, 96 << 10, false});
}

/// The cells for which a stage is called.
inline small_box called_cells(const evolve_domain& domain, int stage) {
  constexpr index_t far = 1 << 29;
  small_box box{};
  for (int axis = 0; axis != 3; ++axis) {
    const span called = domain.called_on(axis, domain.stages[stage]);
    set_on(box, axis, greater(called.low, -far), lesser(called.high, far));
  }
  return box;
}

/// The blocks of one launch. Along the last axis they are laid out so that packs are aligned.
struct march_grid {
  small_box target;
  small_box readable;  // the cells that the pass needs, and so may load
  int first[3];        // where block 0 starts
  int extent[3];       // of a block, without its margins
  int margin[3];       // the cells of a plane before those
  divider count[3];
  unsigned blocks;
};

/// Whether the march kernel can index the cells that a box needs, and would fill its planes.
inline bool can_march(const evolve_domain& domain, const cell_box& box, const march_shape& shape) {
  const cell_box needed = domain.before_steps(box, shape.depth);
  bool can = 2 * box.shape[2] >= shape.width() && cells_in(box.shape) < index_t{1} << 36 &&
             (domain.first_axis > 0 || 2 * box.shape[1] >= shape.height());
  for (int axis = 0; axis != 3; ++axis) {
    // The kernel wraps an index around at most once.
    const index_t n = domain.extent[axis];
    can = can && n < 1 << 27 && needed.offset[axis] >= -n && end_on(needed, axis) <= 2 * n;
  }
  return can;
}

/// The part of a box whose cells meet no edge that folds back, in that many steps. The march kernel
/// has no code for such edges.
inline cell_box clear_of_folds(const evolve_domain& domain, cell_box box, index_t steps) {
  for (int axis = domain.first_axis; axis != 3; ++axis) {
    if (!domain.folds_back(axis)) continue;
    set_on(box, axis, greater(box.offset[axis], steps * domain.step.before),
           lesser(end_on(box, axis), domain.extent[axis] - steps * domain.step.after));
  }
  return box;
}

/// The planes of one march, on an axis of `planes`. A long march spends less of its time on
/// `margins`. But the marches should fill the GPU a whole number of times, or part of it would
/// idle.
inline index_t march_length(index_t planes, index_t margins, index_t side_by_side,
                            index_t resident) {
  constexpr index_t most_waves = 16;
  constexpr double uneven = 0.15;  // of a wave, which is lost at the end all the same
  index_t best = planes;
  double least_cost = 0;
  for (index_t wanted = 1; wanted <= most_waves; ++wanted) {
    const index_t length = divide_up(planes, greater<index_t>(wanted * resident / side_by_side, 1));
    const index_t waves = divide_up(divide_up(planes, length) * side_by_side, resident);
    const double cost =
        (static_cast<double>(waves) + uneven) * static_cast<double>(length + margins + 8);
    if (wanted > 1 && cost >= least_cost) continue;
    best = length;
    least_cost = cost;
  }
  return best;
}

/// Plans one launch. Packs start at the indices that `phase` brings to a multiple of a pack.
/// `resident` is the number of thread blocks that the GPU runs at once.
STRATA_RARE march_grid plan_march(const evolve_domain& domain, const cell_box& box, index_t steps,
                                  const march_shape& shape, int phase, index_t resident) {
  const cell_box readable = domain.before_steps(box, steps);
  coords<3> first = box.offset;
  coords<3> margin;
  strata::shape<3> extent{1, 1, shape.kept_width(domain.step, steps)};
  first[2] -= (first[2] + phase) & (shape.pack - 1);
  margin[2] = round_up(steps * domain.step.before, shape.pack);
  if (domain.first_axis == 0) {
    margin[1] = steps * domain.step.before;
    extent[1] = shape.height() - steps * domain.step.both();
  }
  const auto count_on = [&](int axis) {
    return divide_up(end_on(box, axis) - first[axis], extent[axis]);
  };

  const int along = domain.first_axis;
  extent[along] = march_length(box.shape[along], steps * domain.step.both(),
                               count_on(2) * (along == 0 ? count_on(1) : 1), resident);

  march_grid grid{};
  grid.blocks = 1;
  for (int axis = 0; axis != 3; ++axis) {
    set_on(grid.target, axis, box.offset[axis], end_on(box, axis));
    set_on(grid.readable, axis, readable.offset[axis], end_on(readable, axis));
    grid.first[axis] = static_cast<int>(first[axis]);
    grid.extent[axis] = static_cast<int>(extent[axis]);
    grid.margin[axis] = static_cast<int>(margin[axis]);
    grid.count[axis] = make_divider(count_on(axis));
    grid.blocks *= grid.count[axis].divisor;
  }
  return grid;
}

}  // namespace strata::inline STRATA_ABI::detail
