// Cuts the cells of an `evolve` into *blocks* that fit a buffer together with their margins, and
// chooses the *depth*: the number of steps that each block takes while it is there.
//
// Costs are estimates of time. Their unit is the time in which one worker, a CPU thread or a GPU
// multiprocessor, reads and writes one cell in memory.
#pragma once

#include "domain.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The limits that evolve's planners work to. Tests lower them.
struct evolve_tuning {
  index_t cpu_block_bytes = 768 << 10;       // for one thread, to stay in its L2 cache
  index_t gpu_block_bytes = 100 << 10;       // of shared memory, so that two thread blocks fit
  index_t stagewise_bytes = 64 << 20;        // of scratch memory between the stages of a step
  index_t least_marching_cells = 1'500'000;  // with fewer, the march kernel leaves the GPU idle
  bool is_stagewise = false;                 // whether to take one stage at a time in any case
};

inline constexpr evolve_tuning default_evolve_tuning;

/// What blocks cost on one kind of processor.
struct block_costs {
  index_t capacity;      // the cells that fit the buffer
  index_t row_multiple;  // the rows in the buffer are padded to a multiple of this
  index_t row_cost;      // to start on a row, in cells
  index_t workers;
  double call;       // of one stage, for one cell in the buffer
  double per_stage;  // in each block
  double per_pass;
};

/// A grid of equal blocks over a box. Those at the box's ends may be smaller.
struct block_grid {
  index_t count_on(int axis) const { return divide_up(box.shape[axis], extent[axis]); }
  index_t count() const { return count_on(0) * count_on(1) * count_on(2); }

  /// The block that is `place[axis]` blocks from the first on each axis.
  STRATA_HD cell_box block_at(const coords<3>& place) const {
    cell_box result;
    STRATA_UNROLL
    for (int axis = 0; axis != 3; ++axis) {
      const index_t low = box.offset[axis] + place[axis] * extent[axis];
      set_on(result, axis, low, lesser(low + extent[axis], end_on(box, axis)));
    }
    return result;
  }
  cell_box block(index_t number) const {
    const index_t row = number / count_on(2);
    return block_at({row / count_on(1), row % count_on(1), number % count_on(2)});
  }

  cell_box box;
  shape<3> extent;  // of a block
  shape<3> padded;  // of the buffer, which has room for a block's margins and ghost cells
};

struct block_plan {
  bool fits() const { return depth > 0; }

  block_grid grid{};
  index_t depth = 0;
  double cost = 0;  // of one step
};

/// The cells beyond the ends of an axis that a buffer holds, so that reads need no edge rule.
STRATA_HD inline stage_reach ghosts_on(const evolve_domain& domain, int axis) {
  const bool has_ghosts = domain.folds_back(axis) || domain.rule[axis] == edge_rule::constant;
  return has_ghosts ? domain.widest : stage_reach{0, 0};
}

/// The cells of a block of that extent, with the margins for that many steps.
inline index_t with_margins(const evolve_domain& domain, int axis, index_t extent, index_t steps) {
  return lesser(extent + domain.margins(axis, steps).both(), domain.cells_on(axis).length());
}

/// Sets the size of the buffer and the cost, for a plan that has its depth and its blocks' extent.
/// Returns the share of the capacity that a block needs.
STRATA_RARE double estimate(const evolve_domain& domain, const block_costs& costs,
                            block_plan& plan) {
  block_grid& grid = plan.grid;
  double stored = 1;
  double loaded = 1;
  double called = 1;  // in the mean over the steps
  double held = 1;
  for (int axis = 0; axis != 3; ++axis) {
    const index_t length = with_margins(domain, axis, grid.extent[axis], plan.depth);
    const index_t halfway = with_margins(domain, axis, grid.extent[axis], plan.depth - 1);
    const index_t start = axis == 2 ? costs.row_cost : 0;
    grid.padded[axis] =
        round_up(length + ghosts_on(domain, axis).both(), axis == 2 ? costs.row_multiple : 1);
    stored *= static_cast<double>(grid.extent[axis] + start);
    loaded *= static_cast<double>(length + start);
    called *= static_cast<double>(grid.extent[axis] + halfway + start) / 2;
    held *= static_cast<double>(grid.padded[axis]);
  }
  const auto depth = static_cast<double>(plan.depth);
  const double of_block =
      (loaded + stored) / 2 / depth + domain.stage_count * (costs.call * called + costs.per_stage);
  plan.cost = static_cast<double>(divide_up(grid.count(), costs.workers)) * of_block +
              costs.per_pass / depth;
  return held / static_cast<double>(costs.capacity);
}

/// The cheapest blocks over a box for that depth, or a plan that does not fit.
STRATA_RARE block_plan plan_blocks(const evolve_domain& domain, const cell_box& box, index_t depth,
                                   const block_costs& costs) {
  block_plan best;
  if (costs.capacity == 0) return best;
  block_plan plan{{box, box.shape, {}}, depth};
  for (;;) {
    const double share = estimate(domain, costs, plan);
    if (share <= 1 && (!best.fits() || plan.cost < best.cost)) best = plan;
    // Smaller blocks than the first that fit can only help by evening out the workers' shares.
    const index_t blocks = plan.grid.count();
    const bool is_even = 8 * blocks >= 7 * round_up(blocks, costs.workers);
    if (best.fits() && (is_even || blocks >= 4 * costs.workers)) return best;
    // Cut the axis on which the margins are the smallest share of a block.
    const auto weight = [&](int axis) {
      const index_t lost = domain.margins(axis, depth).both() + (axis == 2 ? costs.row_cost : 0);
      return static_cast<double>(plan.grid.extent[axis] - 1) / static_cast<double>(lost + 1);
    };
    int cut = 0;
    for (int axis = 1; axis != 3; ++axis) cut = weight(axis) > weight(cut) ? axis : cut;
    if (plan.grid.extent[cut] == 1) return best;
    const index_t count = plan.grid.count_on(cut);
    const bool is_far = share > 4 || 4 * blocks <= costs.workers;
    const index_t more = is_far ? 2 * count : count + 1 + count / 8;
    plan.grid.extent[cut] = lesser(divide_up(box.shape[cut], more), plan.grid.extent[cut] - 1);
  }
}

/// The cheapest blocks over a box for any depth up to `most`. With `is_depth_given`, it is instead
/// the greatest depth that fits.
STRATA_RARE block_plan plan_depth(const evolve_domain& domain, const cell_box& box, index_t most,
                                  bool is_depth_given, const block_costs& costs) {
  constexpr index_t deepest_default = 32;
  block_plan best;
  index_t depth =
      lesser(lesser(most, domain.most_steps_at_once()), is_depth_given ? most : deepest_default);
  for (; depth > 0 && !(is_depth_given && best.fits()); depth = depth * 3 / 4) {
    const block_plan plan = plan_blocks(domain, box, depth, costs);
    if (!plan.fits()) continue;
    if (best.fits() && plan.cost > 1.1 * best.cost) break;  // it only grows from here on
    if (!best.fits() || plan.cost < best.cost) best = plan;
  }
  return best;
}

/// The cost of a step that goes through memory once for each stage.
inline double stagewise_cost(const evolve_domain& domain, const cell_box& box,
                             const block_costs& costs) {
  const double cells =
      static_cast<double>(cells_in(box.shape)) / static_cast<double>(costs.workers);
  return domain.stage_count * (cells * (1 + costs.call / 2) + costs.per_pass);
}

}  // namespace strata::inline STRATA_ABI::detail
