// One thread's work in the pencil kernels, which make many calls of a stencil together.
// plan/gpu/pencil.hpp explains pencils and the rim. Needs no standard header.
#pragma once

#include "brick.hpp"
#include "pencil_rows.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Body, int Rank, class Pencil>
class pencil_thread;

template <class Function, class... Slots, int Rank, class Pencil>
class pencil_thread<body<Function, Slots...>, Rank, Pencil> {
  using body_type = body<Function, Slots...>;
  static constexpr int track_count = body_type::track_capacity;
  static constexpr int P = Pencil::pack;

 public:
  STRATA_DEVICE pencil_thread(const kernel_params<track_count>& launch, unsigned thread_block,
                              unsigned thread)
      : brick_(launch, thread_block), thread_(thread) {}

  template <class Sink = const no_sink>
  STRATA_DEVICE void run(const body_type& b, Sink&& sink = {}) const {
    const gpu_grid& grid = brick_.launch.grid;
    // The interior is convex, so the corners of the brick tell whether all its layers are in it.
    const int last_stage = grid.stages - 1;
    const int last_layer = (thread_block_size >> grid.group_shift) - 1;
    const bool all_have_pencils = has_pencils(0, 0) && has_pencils(0, last_layer) &&
                                  has_pencils(last_stage, 0) && has_pencils(last_stage, last_layer);
    brick_cell own = brick_.template cell_of<P>(thread_);
    if (grid.interior[0].has(brick_.index(own, 0))) {
      // Most functions run two rows at a time, and the later rows should not wait for those.
      if (all_have_pencils) prefetch_rows<2>(own, 0);
      STRATA_ROLLED
      for (; own.stage <= last_stage; ++own.stage) {
        if (!all_have_pencils && !has_pencils(own.stage, own.layer)) continue;
        if (grid.prefetches && all_have_pencils && own.stage < last_stage)
          prefetch_rows<0>(own, own.stage + 1);
        run_pencil(b, own, sink);
      }
    }
    run_rim(b, all_have_pencils, sink);
  }

 private:
  /// Whether a layer runs pencils at a stage, in those of its columns that are in the interior.
  STRATA_DEVICE bool has_pencils(int stage, int layer) const {
    const brick_cell start{stage, layer, 0, 0};
    return (brick_.template is_interior<1>(start) && ... && has_margin<Slots>(start));
  }

  /// Whether all that a layer may load from a window lies within its view.
  template <class Slot>
  STRATA_DEVICE bool has_margin([[maybe_unused]] const brick_cell& start) const {
    if constexpr (is_window<Slot>) {
      const auto offset = static_cast<int>(brick_.offset(start, Slot::track));
      return brick_.launch.tracks[Slot::track].with_margin.has(offset);
    }
    return true;
  }

  /// Moves a cell back by as many columns as align the packs of its row in the lead track.
  STRATA_DEVICE brick_cell skewed(brick_cell c) const {
    constexpr bool has_elements = (is_element<Slots> || ...);
    if constexpr (Pencil::form == pencil_form::skewed && has_elements) {
      unsigned at[track_count];
      brick_.find({c.stage, c.layer, c.row, 0}, at);
      c.column -= phase_at<body_type>(brick_.launch, at);
    }
    return c;
  }

  /// Prefetches for this thread's rows from First on, at a stage.
  template <int First>
  STRATA_DEVICE void prefetch_rows(const brick_cell& own, int stage) const {
    if constexpr (P > 1) {
      STRATA_UNROLL
      for (int row = First; row < Pencil::rows; ++row)
        brick_.prefetch({stage, own.layer, row, own.column});
    } else if constexpr (First == 0) {
      // Several threads share each sector, so each needs to ask for only one row.
      brick_.prefetch({stage, own.layer, own.column & (Pencil::rows - 1), own.column});
    }
  }

  template <class Sink>
  STRATA_DEVICE void run_pencil(const body_type& b, brick_cell first, Sink& sink) const {
    row_groups<Pencil> groups;
    STRATA_ROLLED
    for (int count = 0; first.row < Pencil::rows; first.row += count) {
      pencil_rows<body_type, Pencil> rows(b, brick_.launch.tracks, Pencil::rows - 1 - first.row);
      STRATA_UNROLL
      for (int row = 0; row < Pencil::rows; ++row) {
        brick_.find(skewed({first.stage, first.layer, first.row + row, first.column}),
                    rows.offsets(row));
      }
      count = rows.run(groups, sink);
      if (count == Pencil::rows) break;
    }
  }

  /// All threads share out the cells that are in no pencil. First come the layers that have none at
  /// some stage, one by one, and then the columns beside the pencils of all the others together.
  template <class Sink>
  STRATA_DEVICE void run_rim(const body_type& b, bool all_have_pencils, Sink& sink) const {
    const gpu_grid& grid = brick_.launch.grid;
    // The pencils of a layer cover `covered` columns from `left` on.
    const int start = brick_.index({}, 0);
    const int width = P << grid.group_shift;
    const auto pack_from = [&](int index) {
      return clamped((index - start + P - 1) & -P, 0, width);
    };
    const int left = pack_from(grid.interior[0].first);
    const int covered =
        pack_from(grid.interior[0].first + static_cast<int>(grid.interior[0].count)) - left;
    if (all_have_pencils && covered == width) return;

    // Only the columns from `begin` to `end` can lie within the loop.
    const int begin = greater(0, -start - (Pencil::rows - 1) * grid.brick[0].row_step);
    const int end = lesser(width, grid.length - start);
    // Here the layers of all stages are numbered in one sequence.
    const int layer_bits = bits_for((thread_block_size >> grid.group_shift) - 1);
    const int layers = grid.stages << layer_bits;
    const auto start_of = [&](int layer) {
      return brick_cell{layer >> layer_bits, layer & ((1 << layer_bits) - 1), 0, 0};
    };
    // One loop serves both parts of the rim, so that the function is compiled only once for it.
    STRATA_ROLLED
    for (int part = all_have_pencils ? layers : 0; part <= layers; ++part) {
      const bool is_beside = part == layers;
      const brick_cell first = start_of(part);
      if (!is_beside &&
          (has_pencils(first.stage, first.layer) || !brick_.template exists<1>(first)))
        continue;
      const int skipped = is_beside ? covered : 0;
      if (end - begin <= skipped) continue;
      const int column_bits = bits_for(end - begin - skipped - 1);
      const int items = (is_beside ? layers : 1) * Pencil::rows << column_bits;
      STRATA_ROLLED
      for (int item = static_cast<int>(thread_); item < items; item += thread_block_size) {
        const unsigned row = item >> column_bits;
        brick_cell c = is_beside ? start_of(static_cast<int>(row / Pencil::rows)) : first;
        c.row = static_cast<int>(row % Pencil::rows);
        c.column = begin + (item & ((1 << column_bits) - 1));
        if (c.column >= left) c.column += skipped;
        if (c.column >= end || (is_beside && !all_have_pencils && !has_pencils(c.stage, c.layer)))
          continue;
        c = skewed(c);
        if (brick_.exists(c)) brick_.call(b, c, false, sink);
      }
    }
  }

  brick<body_type, Rank> brick_;
  unsigned thread_;
};

}  // namespace strata::inline STRATA_ABI::detail
