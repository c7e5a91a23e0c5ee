// Runs the passes of an `evolve` on the GPU. It chooses among the march kernel, blocks in shared
// memory, and a loop for each stage.
//
// Only the compiler knows how many registers a function needs. So up to two march kernels are
// compiled, and the deeper one is taken only if its planes have stayed in registers.
#pragma once

#include "../runtime/device/features.hpp"
#include "block_kernel.hpp"
#include "march_kernel.hpp"
#include "stagewise.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The shapes of a scheme's march kernels. Depth is the one that the user asked for, or 0.
template <class Scheme, int Depth>
struct march_shapes {
  static constexpr march_demand demand{
      .rank = Scheme::is_overaligned ? 0 : Scheme::rank,
      .stage_count = Scheme::stage_count,
      .step = {Scheme::before, Scheme::after},
      .most_planes = Scheme::most_planes,
      .shared_planes = Scheme::template planes_of_first<Scheme::stage_count>,
      .cell_words = Scheme::cell_words,
      .cell_bytes = Scheme::cell_bytes,
      .largest_size = Scheme::largest_size};

  struct deep {
    static constexpr march_shape value = deep_march(demand, Depth);
  };
  struct shallow {
    static constexpr march_shape value = shallow_march(demand, Depth);
  };
};

template <class Backend, class Scheme, int Depth>
class gpu_passes {
  static constexpr int count = Scheme::operand_count;
  using shapes = march_shapes<Scheme, Depth>;
  using launcher = decltype(Backend::launcher);
  static constexpr double costly_call = 1;  // of a function that has not fitted a march kernel
  enum class method { deep_march, shallow_march, blocks, stagewise };

 public:
  /// `largest` is the largest pass to come, with the most steps that it may take.
  gpu_passes(const Backend& backend, const Scheme& scheme, const evolve_pass<count>& largest,
             const evolve_tuning& tuning)
      : backend_(backend), scheme_(scheme), tuning_(tuning) {
    if (tuning.is_stagewise) return;
    const bool is_short = largest.steps <= shapes::shallow::value.depth;
    if (!is_short && try_march<typename shapes::deep>(largest)) {
      method_ = method::deep_march;
    } else if (try_march<typename shapes::shallow>(largest)) {
      method_ = method::shallow_march;
    } else {
      blocks_ = plan_depth(largest.domain, largest.target, largest.steps, Depth != 0, costs_);
      const bool pays =
          Depth > 1 || blocks_.cost < stagewise_cost(largest.domain, largest.target, costs_);
      if (!blocks_.fits() || !pays) return;
      method_ = method::blocks;
      depth_ = blocks_.depth;
    }
  }

  index_t depth() const { return depth_; }

  void run(const evolve_pass<count>& pass) {
    if (method_ == method::deep_march) return march<typename shapes::deep>(pass);
    if (method_ == method::shallow_march) return march<typename shapes::shallow>(pass);
    if (method_ == method::stagewise) return stagewise_.run(backend_, scheme_, pass, tuning_);
    block_grid grid = blocks_.grid;
    grid.box = pass.target;
    run_blocks(pass, &grid, 1);
  }

 private:
  /// Sets the depth and returns true if the march kernel of that shape suits the passes.
  template <class Shape>
  bool try_march([[maybe_unused]] const evolve_pass<count>& largest) {
    constexpr march_shape shape = Shape::value;
    if constexpr (shape.depth > 0) {
      const evolve_domain& domain = largest.domain;
      const cell_box inner = clear_of_folds(domain, largest.target, shape.depth);
      const index_t shared_bytes = march_shared_bytes(shapes::demand, shape);
      if (cells_in(inner.shape) < tuning_.least_marching_cells ||
          !can_march(domain, inner, shape) || shared_bytes > gpu_.shared_bytes) {
        return false;
      }
      // Local memory shows that registers have spilled, or that some offsets are not constants.
      // In three dimensions, shared memory leaves little of the L1 cache to catch such spills.
      constexpr int few_spills = Scheme::rank == 3 ? 16 : 64;
      const thread_needs needs = launcher::template needs_of<march_kernel<Scheme, Shape>>("evolve");
      if (needs.local_bytes >
          launcher::template needs_of<block_kernel<Scheme>>("evolve").local_bytes + few_spills) {
        costs_.call = costly_call;
        return false;
      }
      if (!(inner.shape == largest.target.shape) &&
          !plan_blocks(domain, largest.target, shape.depth, costs_).fits())
        return false;
      index_t blocks = lesser<index_t>(resident_blocks(shape.threads, needs.registers), 32);
      blocks = lesser(blocks, gpu_.shared_bytes / greater<index_t>(shared_bytes, 1));
      resident_ = blocks * gpu_.multiprocessors;
      depth_ = shape.depth;
      return true;
    }
    return false;
  }

  template <class Shape>
  void march([[maybe_unused]] const evolve_pass<count>& pass) const {
    constexpr march_shape shape = Shape::value;
    if constexpr (shape.depth > 0) {
      const cell_box inner = clear_of_folds(pass.domain, pass.target, pass.steps);
      if (cells_in(inner.shape) > 0) {
        typename march_kernel<Scheme, Shape>::params params{
            scheme_,
            pass,
            plan_march(pass.domain, inner, pass.steps, shape, phase_of(pass), resident_),
            {}};
        for (int s = 0; s != Scheme::stage_count; ++s)
          params.called[s] = called_cells(pass.domain, s);
        backend_.launcher.template launch_cooperative<march_kernel<Scheme, Shape>>(
            "evolve", params.grid.blocks, march_shared_bytes(shapes::demand, shape), params);
      }
      block_grid edges[block_kernel<Scheme>::most_grids];
      int edge_count = 0;
      for_each_slab_outside(pass.target, inner, [&](const cell_box& slab) {
        block_costs shared = costs_;
        shared.workers = divide_up(costs_.workers, 2 * Scheme::rank);
        edges[edge_count++] = plan_blocks(pass.domain, slab, pass.steps, shared).grid;
      });
      if (edge_count > 0) run_blocks(pass, edges, edge_count);
    }
  }

  /// The elements by which column 0 of the first written field lies past an aligned address.
  static int phase_of(const evolve_pass<count>& pass) {
    int k = 0;
    while (Scheme::roles[k] != operand_role::written) ++k;
    const field_memory& to = pass.to[k];
    const index_t row = pass.target.offset[0] * to.stride[0] + pass.target.offset[1] * to.stride[1];
    return static_cast<int>((reinterpret_cast<index_t>(to.data) / Scheme::sizes[k] + row) & 15);
  }

  void run_blocks(const evolve_pass<count>& pass, const block_grid* grids, int grid_count) const {
    typename block_kernel<Scheme>::params params{scheme_, pass, {}};
    unsigned blocks = 0;
    index_t cells = 0;
    for (int g = 0; g != grid_count; ++g) {
      params.grids[g] = {grids[g], blocks, blocks + static_cast<unsigned>(grids[g].count()),
                         make_divider(grids[g].count_on(2)), make_divider(grids[g].count_on(1))};
      blocks = params.grids[g].end;
      cells = greater(cells, round_up(cells_in(grids[g].padded), buffered_cell_multiple<Scheme>));
    }
    backend_.launcher.template launch_cooperative<block_kernel<Scheme>>(
        "evolve", blocks, cells * buffered_cell_bytes<Scheme>, params);
  }

  index_t block_capacity() const {
    if (Scheme::is_overaligned) return 0;
    const index_t cells =
        lesser(tuning_.gpu_block_bytes, gpu_.shared_bytes) / buffered_cell_bytes<Scheme>;
    return cells - cells % buffered_cell_multiple<Scheme>;
  }

  const Backend& backend_;
  const Scheme& scheme_;
  const evolve_tuning& tuning_;
  gpu_size gpu_ = launcher::size_of_gpu("evolve");
  block_costs costs_{.capacity = block_capacity(),
                     .row_multiple = 1,
                     .row_cost = 16,
                     .workers = gpu_.multiprocessors,
                     .call = 0.3,
                     .per_stage = 300,
                     .per_pass = 12000};
  method method_ = method::stagewise;
  index_t depth_ = 1;
  index_t resident_ = 0;  // thread blocks of the march kernel that run at once
  block_plan blocks_;
  stagewise_passes<Scheme> stagewise_;
};

}  // namespace strata::inline STRATA_ABI::detail
