// The simplest way to run a pass of `evolve`: one step, as an ordinary loop for each stage. It
// serves any scheme on either back end, and is taken where several steps at once would not pay.
//
// Between the stages of a step, the fields are in scratch memory. That holds one block of the
// cells at a time, so that local fields need no array of the whole size.
#pragma once

#include "../operands/indices.hpp"
#include "../plan/evolve/blocks.hpp"
#include "call_stage.hpp"
#include "field_buffers.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Where one stage reads and writes the fields.
template <class Scheme>
struct stage_in_memory {
  Scheme scheme;
  index_t step;
  field_memory from[Scheme::operand_count], to[Scheme::operand_count];
};

/// The Cell of stage S for fields in memory. Without AtEdge, all its reads lie within the array.
template <class Scheme, int S, bool AtEdge>
struct memory_cell {
  template <int K>
  using T = typename Scheme::template element<K>;
  template <int K>
  static constexpr bool is_local = Scheme::template kind<K>::role == operand_role::local;

  template <int K>
  STRATA_HD STRATA_FLAT T<K> read(int dz, int dy, int dx) const {
    const field_memory& memory = stage.from[K];
    index_t index[] = {z + dz, y + dy, x + dx};
    if constexpr (AtEdge) {
      STRATA_UNROLL
      for (int axis = Scheme::first_axis; axis != 3; ++axis) {
        if (index[axis] >= 0 && index[axis] < domain->extent[axis]) continue;
        if constexpr (Scheme::has_constant) {
          if (domain->rule[axis] == edge_rule::constant)
            return stage.scheme.template constant<K>(axis);
        }
        if (Scheme::maps_indices && (memory.is_whole || domain->rule[axis] != edge_rule::wrap))
          index[axis] = domain->folded(axis, index[axis]);
      }
    }
    if constexpr (is_local<K> && S == 0) {
      return T<K>();
    } else {
      return *memory.at<T<K>>(index[0], index[1], index[2]);
    }
  }

  template <int K>
  STRATA_HD void write([[maybe_unused]] const T<K>& value) const {
    if constexpr (!is_local<K> || S + 1 < Scheme::stage_count)
      *stage.to[K].template at<T<K>>(z, y, x) = value;
  }

  STRATA_HD index_t position(int axis) const {
    const index_t index = axis == 0 ? z : axis == 1 ? y : x;
    return AtEdge ? domain->folded(axis, index) : index;
  }
  STRATA_HD index_t step() const { return stage.step; }

  const stage_in_memory<Scheme>& stage;
  const evolve_domain* domain;
  index_t z, y, x;
};

/// The index on one of the three axes, of a position in a loop of rank N.
template <int Axis, int N>
STRATA_HD index_t index_on([[maybe_unused]] const coords<N>& at) {
  if constexpr (Axis + N >= 3) return at.values[Axis + N - 3];
  return 0;
}

/// The function of a loop over cells whose reads all lie within the array.
template <class Scheme, int S>
struct interior_calls {
  STRATA_HD STRATA_FLAT void operator()(const coords<Scheme::rank>& at) const {
    call_stage<S>(stage.scheme, memory_cell<Scheme, S, false>{stage, nullptr, index_on<0>(at),
                                                              index_on<1>(at), index_on<2>(at)});
  }

  stage_in_memory<Scheme> stage;
};

/// The function of a loop over the other cells.
template <class Scheme, int S>
struct edge_calls {
  STRATA_HD void operator()(const coords<Scheme::rank>& at) const {
    const index_t index[] = {index_on<0>(at), index_on<1>(at), index_on<2>(at)};
    [[maybe_unused]] bool is_called = true;
    STRATA_UNROLL
    for (int axis = Scheme::first_axis; axis != 3; ++axis) {
      const span called = domain.called_on(axis, domain.stages[S]);
      is_called &= index[axis] >= called.low && index[axis] < called.high;
    }
    const memory_cell<Scheme, S, true> cell{stage, &domain, index[0], index[1], index[2]};
    if constexpr (Scheme::maps_indices || Scheme::has_constant) {
      if (is_called) return call_stage<S>(stage.scheme, cell);
    }
    keep_cell<Scheme>(cell);
  }

  stage_in_memory<Scheme> stage;
  evolve_domain domain;
};

/// Calls a function with the position of each cell in a box that is not empty.
template <int N, class Backend, class Function>
void loop_over(const Backend& backend, const cell_box& box, const Function& function) {
  track tracks[N];
  loop l{N, {}, tracks, N};
  coords<N> first;
  for (int k = 0; k != N; ++k) {
    first[k] = box.offset[3 - N + k];
    l.extent[N - 1 - k] = box.shape[3 - N + k];
  }
  const slot<0, 0, position<N>> at{bind_position<N>(tracks, first)};
  merge_axes(l);
  backend.run("evolve", make_body(function, at), l);
}

/// A `cell_copy` as the function of a loop of rank N.
template <class T, int N>
struct copy_at_position {
  STRATA_HD void operator()(const coords<N>& at) const {
    copy(index_on<0>(at), index_on<1>(at), index_on<2>(at));
  }

  cell_copy<T> copy;
};

/// Runs a pass of no steps, whose target lies within the array.
template <class Scheme, class Backend>
void copy_written_fields(const Backend& backend, const evolve_pass<Scheme::operand_count>& pass) {
  for_each_number<Scheme::operand_count>([&](auto k) {
    using kind = typename Scheme::template kind<decltype(k)::value>;
    if constexpr (kind::role == operand_role::written) {
      loop_over<Scheme::rank>(backend, pass.target,
                              copy_at_position<typename kind::type, Scheme::rank>{
                                  {pass.from[k.value], pass.to[k.value]}});
    }
  });
}

template <class Scheme>
class stagewise_passes {
  static constexpr int count = Scheme::operand_count;

 public:
  /// Runs a pass of one step.
  template <class Backend>
  void run(const Backend& backend, const Scheme& scheme, const evolve_pass<count>& pass,
           const evolve_tuning& tuning) {
    const block_grid grid = plan(pass, tuning);
    // Scratch memory for the whole array needs no margins, since it wraps around as the array does.
    const bool is_whole =
        is_whole_array(pass) && grid.count() == 1 && grid.padded == pass.target.shape;
    const field_buffers<Scheme> buffers(grid.padded, true);
    const index_t bytes = lesser(Scheme::stage_count - 1, 2) * buffers.bytes();
    if (bytes > scratch_bytes_) {
      scratch_ = {};
      scratch_ = temp_buffer("evolve", Backend::memory, scratch_bytes_ = bytes);
    }
    for (index_t number = 0; number != grid.count(); ++number) {
      cell_box boxes[Scheme::stage_count];  // the cells that each stage must produce
      boxes[Scheme::stage_count - 1] = grid.block(number);
      for (int s = Scheme::stage_count - 1; s > 0; --s) {
        boxes[s - 1] = boxes[s];
        for (int axis = 0; axis != 3 && !is_whole; ++axis) {
          const span cells =
              pass.domain.before_stage(axis, span_on(boxes[s], axis), pass.domain.stages[s]);
          set_on(boxes[s - 1], axis, cells.low, cells.high);
        }
      }
      stage_in_memory<Scheme> stage{scheme, pass.first_step, {}, {}};
      for (int k = 0; k != count; ++k) stage.to[k] = pass.from[k];
      for_each_number<Scheme::stage_count>([&](auto s) {
        for (int k = 0; k != count; ++k) stage.from[k] = stage.to[k];
        if (s.value + 1 == Scheme::stage_count) {
          for (int k = 0; k != count; ++k) stage.to[k] = pass.to[k];
        } else {
          buffers.place(scratch_.data() + s.value % 2 * buffers.bytes(), boxes[s.value], is_whole,
                        pass.from, stage.to);
        }
        run_stage<decltype(s)::value>(backend, stage, pass.domain, boxes[s.value]);
      });
    }
  }

 private:
  static bool is_whole_array(const evolve_pass<count>& pass) {
    return pass.target.offset == coords<3>() && pass.target.shape == pass.domain.whole().shape;
  }

  /// The scratch memory is a small share of the fields', and grows up to its limit while the
  /// margins would add much work. It passes the limit only where the blocks would be nearly all
  /// margin.
  static block_grid plan(const evolve_pass<count>& pass, const evolve_tuning& tuning) {
    const block_grid one_block{pass.target, pass.target.shape, pass.target.shape};
    if (Scheme::stage_count == 1) return one_block;
    constexpr index_t least_bytes = 1 << 20;
    constexpr double most_work = 1.5;  // of the cells with their margins, against those without
    constexpr double most_work_at_limit = 8;
    constexpr index_t cell_bytes = 2 * Scheme::template assignable_bytes<>;
    const index_t cells = cells_in(pass.target.shape);
    const index_t limit = greater<index_t>(tuning.stagewise_bytes / cell_bytes, 1);
    block_costs costs{.capacity = lesser(greater(cells / 16, least_bytes / cell_bytes), limit),
                      .row_multiple = 1,
                      .row_cost = 64,
                      .workers = 1,
                      .call = 1,
                      .per_stage = 1000,
                      .per_pass = 0};
    for (;; costs.capacity = costs.capacity < limit ? lesser(2 * costs.capacity, limit)
                                                    : 2 * costs.capacity) {
      if (is_whole_array(pass) && cells <= costs.capacity) return one_block;
      const block_plan blocks = plan_blocks(pass.domain, pass.target, 1, costs);
      if (!blocks.fits()) continue;
      const double work = static_cast<double>(cells_in(blocks.grid.padded)) /
                          static_cast<double>(cells_in(blocks.grid.extent));
      const double allowed = costs.capacity < limit   ? most_work
                             : costs.capacity < cells ? most_work_at_limit
                                                      : work;
      if (work <= allowed) return blocks.grid;
    }
  }

  template <int S, class Backend>
  static void run_stage(const Backend& backend, const stage_in_memory<Scheme>& stage,
                        const evolve_domain& domain, const cell_box& box) {
    cell_box interior = box;
    for (int axis = Scheme::first_axis; axis != 3; ++axis) {
      set_on(interior, axis, greater<index_t>(box.offset[axis], domain.stages[S].before),
             lesser(end_on(box, axis), domain.extent[axis] - domain.stages[S].after));
    }
    if (cells_in(interior.shape) > 0)
      loop_over<Scheme::rank>(backend, interior, interior_calls<Scheme, S>{stage});
    for_each_slab_outside(box, interior, [&](const cell_box& slab) {
      loop_over<Scheme::rank>(backend, slab, edge_calls<Scheme, S>{stage, domain});
    });
  }

  temp_buffer scratch_;
  index_t scratch_bytes_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail
