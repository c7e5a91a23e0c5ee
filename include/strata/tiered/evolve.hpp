// evolve with tiered operands. A *sweep* is one tiered loop, in which each tile is gathered with
// the margins for many steps, takes those steps in memory, and is written to another array.
//
// The margins get the edge rule only where it is `wrap`. Any other rule must be applied anew at
// each stage, so the tile's own passes do that.
#pragma once

#include "../evolve/evolve.hpp"
#include "algorithms/slab_api.hpp"
#include "run_tiles.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class T, int N, class Space>
stored_operand<T, operand_home::tiered, N, Space, tiered_array<T, N, Space>> for_evolve(
    evolve_tag, const tiered_array<T, N, Space>& a) {
  return {a, a.shape()};
}

/// The places that a written field goes through. The first sweep writes `first`, and further sweeps
/// take turns with `second`. The last one writes the user's array.
enum class sweep_place { own, first, second };

/// One operand in each sweep_place.
struct swept_operand {
  bool is_tiered() const { return use.of != nullptr; }

  array_use use;
  element_request elements{};
  selection arrays[3];       // if it is tiered
  field_memory memory[3]{};  // if it is in memory
};

template <class Scheme, int Depth>
class tiered_evolution {
  static constexpr int count = Scheme::operand_count;

 public:
  using work_type = evolve_work<count, Depth>;

  /// `advance` runs the work of one tile.
  tiered_evolution(const evolve_domain& domain, std::array<swept_operand, count> operands,
                   bool on_gpu, std::function<void(const work_type&)> advance)
      : domain_(domain),
        operands_(std::move(operands)),
        on_gpu_(on_gpu),
        advance_(std::move(advance)) {}

  void run(index_t steps) {
    make_places();
    // Where the user's arrays cannot hold the steps in between, one more sweep copies the result.
    const index_t copying_sweeps = uses_own_arrays_ ? 0 : 1;
    const index_t depth = steps_in_sweep(uses_own_arrays_ ? (steps - 1) / 2 + 1 : steps);
    const index_t stepping_sweeps = passes_for(steps, depth, pass_count::even, copying_sweeps);
    const index_t sweeps = stepping_sweeps + copying_sweeps;
    const auto place_after = [&](index_t count_done) {
      if (count_done == 0 || count_done == sweeps) return sweep_place::own;
      return count_done % 2 == 1 ? sweep_place::first : sweep_place::second;
    };
    index_t number = 0;
    index_t done = 0;
    const auto sweep_until = [&](index_t end) {
      for (; number != end; ++number) {
        const index_t taken = share_of(steps - done, stepping_sweeps - number);
        tiered_loop l = sweep(place_after(number), place_after(number + 1), done, taken);
        l.number = number;
        l.loops = sweeps;
        run_tiles(l);
        done += taken;
      }
    };
    // These sweeps change none of the user's files, so a budget that is too small loses nothing.
    sweep_until(uses_own_arrays_ ? 1 : stepping_sweeps);
    write_as_one_call(sweep(sweep_place::first, sweep_place::own, 0, 0),
                      [&] { sweep_until(sweeps); });
  }

 private:
  static bool is_written(int k) { return Scheme::roles[k] == operand_role::written; }
  static int index_of(sweep_place place) { return static_cast<int>(place); }

  void make_places() {
    index_t bytes_in_memory = 0;
    for (int k = 0; k != count; ++k) {
      const swept_operand& o = operands_[k];
      if (o.is_tiered() && !o.arrays[0].array) fail<error>("evolve: a tiered array is in no cache");
      if (!is_written(k)) continue;
      if (o.is_tiered() && !can_hold_interim_values(o.arrays[0])) uses_own_arrays_ = false;
      if (!o.is_tiered()) bytes_in_memory += buffer_bytes(domain_.whole().shape, Scheme::sizes[k]);
    }
    copies_ =
        temp_buffer("evolve", on_gpu_ ? memory_kind::device : memory_kind::host, bytes_in_memory);
    char* next = copies_.data();
    for (int k = 0; k != count; ++k) {
      swept_operand& o = operands_[k];
      o.arrays[1] = o.arrays[2] = o.arrays[0];
      o.memory[1] = o.memory[2] = o.memory[0];
      if (!is_written(k)) continue;
      if (o.is_tiered()) {
        const selection& own = o.arrays[0];
        const cell_grid chunks = grid_for({own}, {own.extent.data(), own.rank});
        o.arrays[1] = temporary_with_cells(chunks, own, o.elements);
        if (!uses_own_arrays_) o.arrays[2] = temporary_with_cells(chunks, own, o.elements);
      } else {
        const cell_box whole = domain_.whole();
        o.memory[1] = place_field(next, whole.shape, whole, Scheme::sizes[k], o.memory[0], true);
        next += buffer_bytes(whole.shape, Scheme::sizes[k]);
      }
    }
  }

  /// The margins that a tile is gathered with.
  stage_reach margins(int axis, index_t steps) const {
    const stage_reach full = domain_.margins(axis, steps);
    const index_t most =
        domain_.rule[axis] == edge_rule::wrap ? max_index : domain_.extent[axis] - 1;
    return {static_cast<int>(lesser<index_t>(full.before, most)),
            static_cast<int>(lesser<index_t>(full.after, most))};
  }

  shape<3> padded_tile(const index_list& tile, index_t steps) const {
    shape<3> padded{1, 1, 1};
    for (int axis = Scheme::first_axis; axis != 3; ++axis)
      padded[axis] = tile[axis - Scheme::first_axis] + margins(axis, steps).both();
    return padded;
  }

  /// More steps save transfers, until the margins are too large a share of the tiles that fit.
  /// Throws overlap_error.
  index_t steps_in_sweep(index_t most) const {
    constexpr double transfer_cost = 64;  // against one stage of a cell in memory
    most = lesser(most, domain_.most_steps_at_once());
    const index_t longest =
        greater(domain_.extent[0], greater(domain_.extent[1], domain_.extent[2]));
    if (Depth != 0) most = lesser<index_t>(most, Depth);
    if (Depth == 0 && domain_.step.both() > 0)
      most = clamped<index_t>(longest / domain_.step.both(), 1, most);
    index_t best = 1;
    double least_cost = 0;
    for (index_t steps = most;; steps = (steps + 1) / 2) {
      const tile_plan tiles = plan_tiles(sweep(sweep_place::first, sweep_place::own, 0, steps));
      const auto cells_with = [&](index_t margin_steps) {
        return static_cast<double>(cells_in(padded_tile(tiles.extent, margin_steps)));
      };
      const double cost = (transfer_cost * (cells_with(steps) + cells_with(0)) / 2 / double(steps) +
                           Scheme::stage_count * cells_with(steps / 2)) /
                          cells_with(0);
      if (tiles.fits && (Depth != 0 || domain_.step.both() == 0)) return steps;
      if (tiles.fits && least_cost > 0 && cost >= least_cost) return best;
      if (tiles.fits) {
        best = steps;
        least_cost = cost;
      }
      if (steps == 1) return best;
    }
  }

  /// The loop that takes the fields from one place to another, and that many steps on.
  tiered_loop sweep(sweep_place from, sweep_place to, index_t first_step, index_t steps) const {
    tiered_loop l{"evolve", Scheme::rank, {}, {}, on_gpu_, false, 0, 0, {}};
    for (int k = 0; k != Scheme::rank; ++k) l.extent[k] = domain_.extent[Scheme::first_axis + k];
    work_type work{{}, {domain_, {}, first_step, steps, {}, {}}, false, pass_count::any, {}};
    for (int k = 0; k != count; ++k) {
      const swept_operand& o = operands_[k];
      work.all.from[k] = o.memory[index_of(from)];
      work.all.to[k] = o.memory[index_of(to)];
      if (!o.is_tiered()) continue;
      l.uses.push_back(read_with_margins(o.use, o.arrays[index_of(from)], steps));
      if (!is_written(k)) continue;
      l.uses.push_back(o.use);
      l.uses.back().of = &o.arrays[index_of(to)];
    }
    if (steps > 1) {
      l.scratch_bytes = [this, steps](const index_list& tile) {
        return 2 * field_buffers<Scheme>(padded_tile(tile, steps), false).bytes();
      };
    }
    l.run = [this, work, uses = l.uses](const loop_tile& t) {
      advance_(on_tile(work, uses, t));
      return true;
    };
    return l;
  }

  array_use read_with_margins(array_use use, const selection& array, index_t steps) const {
    use.of = &array;
    use.mode = access::read;
    use.is_window = true;
    for (int k = 0; k != array.rank; ++k) {
      const int axis = 3 - array.rank + k;
      const stage_reach own = margins(axis, steps);
      if (array.extent[k] == 1 || own.both() == 0) continue;
      use.before[k] = own.before;
      use.after[k] = own.after;
      use.edges[k] = domain_.rule[axis] == edge_rule::wrap ? edge_rule::wrap : edge_rule::nearest;
    }
    return use;
  }

  work_type on_tile(work_type work, const std::vector<array_use>& uses, const loop_tile& t) const {
    cell_box& target = work.all.target = domain_.whole();
    for (int k = 0; k != Scheme::rank; ++k)
      set_on(target, Scheme::first_axis + k, t.offset[k], t.offset[k] + t.shape[k]);
    for (std::size_t n = 0; n != uses.size(); ++n) {
      const array_use& use = uses[n];
      const int k = use.operand - 1;
      field_memory& memory = use.is_window ? work.all.from[k] : work.all.to[k];
      memory = {t.operands[n].data, {}, false};
      for (int own = 0; own != use.of->rank; ++own) {
        const int axis = 3 - use.of->rank + own;
        memory.stride[axis] = use.of->extent[own] == 1 ? 0 : t.operands[n].stride[own];
        memory.data -=
            (target.offset[axis] - use.before[own]) * memory.stride[axis] * Scheme::sizes[k];
      }
    }
    if (work.all.steps > 1) {
      const field_buffers<Scheme> buffers(padded_tile(t.shape, work.all.steps), false);
      const cell_box padded = domain_.before_steps(target, work.all.steps);
      for (int side = 0; side != 2; ++side)
        buffers.place(t.scratch + side * buffers.bytes(), padded, false, work.all.to,
                      work.between[side]);
    }
    return work;
  }

  evolve_domain domain_;
  std::array<swept_operand, count> operands_;
  bool on_gpu_;
  std::function<void(const work_type&)> advance_;
  bool uses_own_arrays_ = true;  // as the second place
  temp_buffer copies_;           // of the written fields that are in memory
};

inline namespace STRATA_BUILD {

template <class Executor, class Operand>
swept_operand swept(const Operand& operand, [[maybe_unused]] int number) {
  swept_operand result;
  result.memory[0] = whole_memory(operand);
  if constexpr (Operand::home == operand_home::tiered) {
    result.use = use_of<Executor, compiled_work>(operand.elements, number);
    result.elements = request_for<typename Operand::value_type, typename Operand::space>();
    result.arrays[0] = *result.use.of;
  }
  return result;
}

template <int Depth, class Executor, class Scheme, class Edge, class... Operands>
void evolve_in_tiles(number_tag<Depth>, const Executor& on, index_t steps, const Scheme& scheme,
                     const Edge& edge, const Operands&... operands) {
  refuse_negative_steps(steps);
  evolve_loop<Scheme::rank, sizeof...(Operands)> l(operands...);
  if (steps == 0 || l.is_empty()) return;
  loop_scope scope(on, l.prepared());
  refuse_if_restricted("evolve", "use a tiered array");
  const auto tiered_bytes = []<class Operand>(const Operand& operand) -> index_t {
    if (Operand::home != operand_home::tiered) return 0;
    return cells_in(operand.extents) * index_t{sizeof(typename Operand::value_type)};
  };
  scope.count_more_bytes((tiered_bytes(operands) + ...));
  int number = 0;
  tiered_evolution<Scheme, Depth> evolution(
      Scheme::domain_of(l.extents(), edge), {swept<Executor>(operands, ++number)...},
      Executor::on_gpu, [&](const auto& work) {
        loop no_tracks{Scheme::rank, {}, nullptr, 0};
        submit<Scheme::rank>(on, {"evolve", no_tracks}, work, scheme, arguments<>{});
      });
  evolution.run(steps);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail
