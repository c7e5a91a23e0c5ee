// The cells of an `evolve`, its edge rules and the reach of its stages, with no types. From those,
// `before_steps` works out the padded block that any box of cells needs. Every level that takes
// several steps at once starts from that: registers, caches, tiles and ranks.
//
// Everything here has three axes, in C order. An array of lower rank has only the last ones, and
// the others have one cell and no reach. Along an axis that wraps, a box may go beyond the ends.
// Its indices then stand for the cells that they wrap around to.
#pragma once

#include "../../core/edge_rule.hpp"
#include "../../core/index_box.hpp"
#include "../loop.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr int most_stages = 32;
inline constexpr int longest_stage_reach = edge_map::longest_offset / most_stages;

using cell_box = index_box<3>;
/// The same with 32-bit indices, as kernels use.
using small_box = basic_box<int[3], int[3]>;

STRATA_HD inline span span_on(const cell_box& box, int axis) {
  return {box.offset.values[axis], end_on(box, axis)};
}

/// How far a function reads before and after its cell, on every axis.
struct stage_reach {
  STRATA_HD constexpr int both() const { return before + after; }

  int before, after;
};

struct evolve_domain {
  /// The indices of the cells that exist. Along an axis that wraps, all indices do.
  STRATA_HD span cells_on(int axis) const {
    constexpr index_t far = max_index / 4;
    return rule[axis] == edge_rule::wrap ? span{-far, far} : span{0, extent[axis]};
  }

  /// The indices for which a stage is called. With no rule, it skips the cells near the ends.
  STRATA_HD span called_on(int axis, stage_reach reach) const {
    if (axis < first_axis || rule[axis] != edge_rule::none) return cells_on(axis);
    return {reach.before, extent[axis] - reach.after};
  }

  /// Whether reads beyond the ends find other cells near those ends.
  STRATA_HD bool folds_back(int axis) const {
    return rule[axis] == edge_rule::nearest || mirrors(axis);
  }
  STRATA_HD bool mirrors(int axis) const {
    return rule[axis] == edge_rule::reflect || rule[axis] == edge_rule::symmetric;
  }

  /// The index in the array that any index stands for, under a rule that maps indices.
  STRATA_HD index_t folded(int axis, index_t index) const {
    return edges[axis].folded(index, extent[axis]);
  }

  /// The cells that one stage reads for these.
  STRATA_HD span before_stage(int axis, span cells, stage_reach reach) const {
    if (axis < first_axis) return cells;
    const span all = cells_on(axis);
    span read{cells.low - reach.before, cells.high + reach.after};
    if (mirrors(axis)) {
      // A read beyond an end comes back, and may go further the other way than the stage reaches.
      const index_t skipped = rule[axis] == edge_rule::reflect ? 1 : 0;
      const span direct = read;
      if (direct.high > all.high) read.low = lesser(read.low, all.high - skipped - reach.after);
      if (direct.low < 0) read.high = greater(read.high, skipped + reach.before);
    }
    return {greater(read.low, all.low), lesser(read.high, all.high)};
  }

  /// The cells that decide what these are after that many steps.
  STRATA_HD span before_steps(int axis, span cells, index_t steps) const {
    if (axis < first_axis) return cells;
    if (!mirrors(axis)) {
      const span all = cells_on(axis);
      return {greater(cells.low - steps * step.before, all.low),
              lesser(cells.high + steps * step.after, all.high)};
    }
    STRATA_ROLLED
    for (index_t length = -1; steps > 0 && cells.length() != length; --steps) {
      length = cells.length();
      STRATA_ROLLED
      for (int s = stage_count - 1; s >= 0; --s) cells = before_stage(axis, cells, stages[s]);
    }
    return cells;
  }

  STRATA_HD cell_box before_steps(cell_box box, index_t steps) const {
    STRATA_UNROLL
    for (int axis = 0; axis != 3; ++axis) {
      const span cells = before_steps(axis, span_on(box, axis), steps);
      set_on(box, axis, cells.low, cells.high);
    }
    return box;
  }

  /// The most cells that `before_steps` adds on each side of any box.
  STRATA_HD stage_reach margins(int axis, index_t steps) const {
    if (axis < first_axis || steps == 0) return {0, 0};
    const int mirrored = mirrors(axis) ? 1 : 0;
    return {static_cast<int>(steps * step.before + mirrored * widest.after),
            static_cast<int>(steps * step.after + mirrored * widest.before)};
  }

  /// The most steps that a block may take at once. Beyond that, its margins would be too long for
  /// `folded`.
  index_t most_steps_at_once() const {
    if (step.both() == 0) return max_index;
    constexpr index_t most = 4096;  // more would gain nothing
    return clamped<index_t>(edge_map::longest_offset / 2 / greater(step.before, step.after), 1,
                            most);
  }

  cell_box whole() const { return {{}, {extent[0], extent[1], extent[2]}}; }

  int first_axis;  // the axes before it are not the array's
  index_t extent[3];
  edge_rule rule[3];
  edge_map edges[3];
  stage_reach step;    // of all the stages together
  stage_reach widest;  // the most of any one stage, on each side
  int stage_count;
  stage_reach stages[most_stages];
};

/// Cuts a box where it wraps around. Calls `visit(part, shift)` for each part, whose cells lie in
/// the array at their indices plus `shift`.
STRATA_ANY_SIDE
template <class Visit>
STRATA_HD void for_each_period(const evolve_domain& domain, const cell_box& box,
                               const Visit& visit) {
  cell_box part = box;
  coords<3> shift;
  const auto next_part = [&](int axis, index_t from) {
    const index_t inside = domain.folded(axis, from);
    shift.values[axis] = inside - from;
    set_on(part, axis, from, lesser(end_on(box, axis), from + domain.extent[axis] - inside));
    return from < end_on(box, axis);
  };
  for (index_t z = box.offset.values[0]; next_part(0, z); z = end_on(part, 0)) {
    for (index_t y = box.offset.values[1]; next_part(1, y); y = end_on(part, 1)) {
      for (index_t x = box.offset.values[2]; next_part(2, x); x = end_on(part, 2))
        visit(part, shift);
    }
  }
}

/// Calls `visit(slab)` for up to six boxes that make up the part of `outer` that is not in `inner`.
/// The axes before FirstAxis are not cut.
STRATA_ANY_SIDE
template <int FirstAxis = 0, class Box, class Visit>
STRATA_HD void for_each_slab_outside(Box outer, const Box& inner, const Visit& visit) {
  STRATA_UNROLL
  for (int axis = FirstAxis; axis != 3; ++axis) {
    const auto low = outer.offset[axis];
    const auto high = end_on(outer, axis);
    const auto first = clamped(inner.offset[axis], low, high);
    const auto last = clamped(end_on(inner, axis), first, high);
    STRATA_ROLLED
    for (int side = 0; side != 2; ++side) {
      set_on(outer, axis, side == 0 ? low : last, side == 0 ? first : high);
      if (outer.shape[axis] > 0) visit(outer);
    }
    if (first == last) return;
    set_on(outer, axis, first, last);
  }
}

}  // namespace strata::inline STRATA_ABI::detail
