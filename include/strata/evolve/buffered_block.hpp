// Takes one block of an `evolve` several steps on, inside a buffer that is quick to reach: the
// CPU's cache, or the GPU's shared memory.
//
// The block is loaded with its margins. Each stage reads one copy of the fields and writes the
// other, for the cells whose reads are still valid. So that box shrinks, until the block is left.
// Beyond the array's edges, *ghost* cells hold what the edge rule gives, and the calls have no code
// for edges.
//
// A *Team* does the work: one CPU thread, or the threads of a thread block. It has:
//   index                      the integer type for indices within the buffer
//   for_each(box, work)        calls `work(z, y, x)` once for each cell of a box
//   copy(box, cells)           the same for a `cell_copy`
//   run_calls(box, called, calls)
//                              makes the `buffered_calls` for the cells of a box that are within
//                              `called`, perhaps more than once, and has them keep the others
//   barrier()                  makes all work so far visible to the team
#pragma once

#include "../plan/evolve/blocks.hpp"
#include "call_stage.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The bytes of a buffer for each of its cells. Fields that stages may assign have two copies.
template <class Scheme>
inline constexpr index_t buffered_cell_bytes =
    2 * Scheme::template assignable_bytes<> + Scheme::template read_only_bytes<>;

/// The cells of a buffer are rounded up to a multiple of this, which keeps every field aligned.
template <class Scheme>
inline constexpr index_t buffered_cell_multiple = Scheme::is_overaligned ? 256 : 16;

/// The Cell of a call within a buffer.
template <class Scheme, class Index>
struct buffered_cell {
  template <int K>
  using T = typename Scheme::template element<K>;

  /// Field K in the copy that starts `copy` bytes into the buffer. Read-only fields follow both.
  template <int K>
  STRATA_HD T<K>* field(Index copy) const {
    constexpr Index assignable = Scheme::template assignable_bytes<K>;
    constexpr Index read_only =
        2 * Scheme::template assignable_bytes<> + Scheme::template read_only_bytes<K>;
    return reinterpret_cast<T<K>*>(memory + (Scheme::template kind<K>::is_assignable
                                                 ? copy + assignable * capacity
                                                 : read_only * capacity));
  }
  STRATA_HD Index offset(Index dz, Index dy, Index dx) const {
    return (Scheme::rank > 2 ? (z + dz) * plane : 0) + (Scheme::rank > 1 ? (y + dy) * pitch : 0) +
           x + dx;
  }
  STRATA_HD buffered_cell at(Index new_z, Index new_y, Index new_x) const {
    return {memory,   capacity, plane,       pitch, from,  to,   origin_z,
            origin_y, origin_x, step_number, new_z, new_y, new_x};
  }

  template <int K>
  STRATA_HD T<K> read(int dz, int dy, int dx) const {
    return field<K>(from)[offset(dz, dy, dx)];
  }
  template <int K>
  STRATA_HD void write(const T<K>& value) const {
    field<K>(to)[offset(0, 0, 0)] = value;
  }
  STRATA_HD index_t position(int axis) const {
    return axis == 0 ? origin_z + z : axis == 1 ? origin_y + y : origin_x + x;
  }
  STRATA_HD index_t step() const { return step_number; }

  char* memory;
  Index capacity, plane, pitch;          // in cells
  Index from, to;                        // the copies that this stage reads and writes
  index_t origin_z, origin_y, origin_x;  // of the buffer, in the array
  index_t step_number;
  Index z, y, x;
};

/// After the last stage of a step, the local fields start again from zero.
template <class Scheme, class Index, int S>
struct buffered_stage_cell : buffered_cell<Scheme, Index> {
  template <int K>
  STRATA_HD void write(const typename Scheme::template element<K>& value) const {
    using kind = typename Scheme::template kind<K>;
    if constexpr (kind::role == operand_role::local && S + 1 == Scheme::stage_count) {
      buffered_cell<Scheme, Index>::template write<K>(typename kind::type());
    } else {
      buffered_cell<Scheme, Index>::template write<K>(value);
    }
  }
};

/// The calls of stage S within a buffer.
template <class Scheme, class Index, int S>
struct buffered_calls {
  STRATA_HD STRATA_FLAT void operator()(Index z, Index y, Index x) const {
    call_stage<S>(scheme, buffered_stage_cell<Scheme, Index, S>{buffer.at(z, y, x)});
  }
  STRATA_HD void keep(Index z, Index y, Index x) const {
    keep_cell<Scheme>(buffered_stage_cell<Scheme, Index, S>{buffer.at(z, y, x)});
  }

  static constexpr bool may_skip = Scheme::may_skip;

  Scheme scheme;
  buffered_cell<Scheme, Index> buffer;
};

template <class Scheme, class Team>
class buffered_block {
  using index = typename Team::index;
  using local_box = basic_box<index[3], index[3]>;
  static constexpr int count = Scheme::operand_count;
  static constexpr int first_axis = Scheme::first_axis;

 public:
  /// `memory` has room for `padded` cells, from the block_grid that `block` belongs to.
  STRATA_HD buffered_block(Team& team, const Scheme& scheme, const evolve_pass<count>& pass,
                           const cell_box& block, const shape<3>& padded, char* memory)
      : team_(team), scheme_(scheme), pass_(pass), block_(block) {
    const cell_box needed = pass.domain.before_steps(block, pass.steps);
    STRATA_UNROLL
    for (int axis = first_axis; axis != 3; ++axis)
      origin_.values[axis] = needed.offset.values[axis] - ghosts_on(pass.domain, axis).before;
    valid_ = in_buffer(needed);
    STRATA_UNROLL
    for (int axis = first_axis; axis != 3; ++axis) {
      const span all = pass.domain.cells_on(axis);
      starts_at_edge_[axis] = needed.offset.values[axis] == all.low;
      ends_at_edge_[axis] = end_on(needed, axis) == all.high;
      has_ghosts_ |= (starts_at_edge_[axis] || ends_at_edge_[axis]) &&
                     pass.domain.rule[axis] != edge_rule::none;
    }
    const auto pitch = static_cast<index>(padded.values[2]);
    const auto plane = static_cast<index>(padded.values[1] * pitch);
    const auto capacity =
        static_cast<index>(round_up(padded.values[0] * plane, buffered_cell_multiple<Scheme>));
    buffer_ = {memory,
               capacity,
               plane,
               pitch,
               0,
               Scheme::template assignable_bytes<> * capacity,
               origin_.values[0],
               origin_.values[1],
               origin_.values[2],
               pass.first_step,
               0,
               0,
               0};
  }

  STRATA_HD void load() const {
    for_each_number<count>([&](auto k) { load_field<decltype(k)::value>(); });
    team_.barrier();
  }

  /// Takes all the steps of the pass.
  STRATA_HD void advance() {
    const index_t end = pass_.first_step + pass_.steps;
    STRATA_ROLLED
    for (; buffer_.step_number != end; ++buffer_.step_number)
      for_each_number<Scheme::stage_count>([&](auto s) { run_stage<decltype(s)::value>(); });
  }

  STRATA_HD void store() const {
    for_each_number<count>([&](auto k) {
      constexpr int K = decltype(k)::value;
      using T = typename Scheme::template element<K>;
      if constexpr (Scheme::template kind<K>::role == operand_role::written)
        team_.copy(in_buffer(block_), cell_copy<T>{buffer_of<K>(), moved<T>(pass_.to[K], {})});
    });
  }

 private:
  STRATA_HD local_box in_buffer(const cell_box& cells) const {
    local_box box;
    STRATA_UNROLL
    for (int axis = 0; axis != 3; ++axis) {
      const index_t origin = origin_.values[axis];
      set_on(box, axis, cells.offset[axis] - origin, end_on(cells, axis) - origin);
    }
    return box;
  }
  STRATA_HD cell_box in_array(const local_box& box) const {
    cell_box cells;
    STRATA_UNROLL
    for (int axis = 0; axis != 3; ++axis) {
      const index_t origin = origin_.values[axis];
      set_on(cells, axis, origin + box.offset[axis], origin + end_on(box, axis));
    }
    return cells;
  }

  /// A field's memory, such that it takes the indices of the buffer.
  template <class T>
  STRATA_HD field_memory moved(field_memory memory, const coords<3>& shift) const {
    memory.data = reinterpret_cast<char*>(memory.at<T>(origin_.values[0] + shift.values[0],
                                                       origin_.values[1] + shift.values[1],
                                                       origin_.values[2] + shift.values[2]));
    return memory;
  }
  template <int K>
  STRATA_HD field_memory buffer_of() const {
    return {reinterpret_cast<char*>(buffer_.template field<K>(buffer_.from)),
            {buffer_.plane, buffer_.pitch, 1},
            false};
  }

  template <int K>
  STRATA_HD void load_field() const {
    using kind = typename Scheme::template kind<K>;
    using T = typename kind::type;
    if constexpr (kind::is_stored) {
      const auto load_part = [&](const cell_box& part, const coords<3>& shift) {
        const field_memory& from = pass_.from[K];
        team_.copy(
            in_buffer(part),
            cell_copy<T>{moved<T>(from, from.is_whole ? shift : coords<3>()), buffer_of<K>()});
      };
      if constexpr (Scheme::maps_indices) {
        for_each_period(pass_.domain, in_array(valid_), load_part);
      } else {
        load_part(in_array(valid_), {});
      }
    } else if constexpr (kind::is_field) {
      const field_memory own = buffer_of<K>();
      team_.for_each(valid_, [&](index z, index y, index x) { *own.at<T>(z, y, x) = T(); });
    }
  }

  template <int S>
  STRATA_HD void run_stage() {
    using stage = typename Scheme::template stage<S>;
    local_box with_ghosts = valid_;
    local_box next = valid_;
    local_box called = valid_;
    STRATA_UNROLL
    for (int axis = first_axis; axis != 3; ++axis) {
      const index low = valid_.offset[axis];
      const index high = end_on(valid_, axis);
      // At the array's edges, the valid cells do not shrink. There the stage either skips cells, or
      // reads ghost cells.
      const index before_edge = starts_at_edge_[axis] ? stage::before : 0;
      const index after_edge = ends_at_edge_[axis] ? stage::after : 0;
      set_on(next, axis, low + stage::before - before_edge, high - stage::after + after_edge);
      if (Scheme::may_skip && pass_.domain.rule[axis] == edge_rule::none) {
        set_on(called, axis, low + stage::before, high - stage::after);
      } else {
        set_on(called, axis, next.offset[axis], end_on(next, axis));
        set_on(with_ghosts, axis, low - before_edge, high + after_edge);
      }
    }
    if constexpr ((Scheme::maps_indices || Scheme::has_constant) &&
                  stage::before + stage::after > 0) {
      if (has_ghosts_) fill_ghosts(with_ghosts);
    }
    run_calls<S>(next, called);
    team_.barrier();
    valid_ = next;
    swap_values(buffer_.from, buffer_.to);
  }

  template <int S>
  STRATA_HD void run_calls(const local_box& box, const local_box& called) const {
    buffered_calls<Scheme, index, S> calls{scheme_, buffer_};
    if constexpr (Scheme::has_indices && Scheme::maps_indices) {
      for_each_period(pass_.domain, in_array(box),
                      [&](const cell_box& part, const coords<3>& shift) {
                        calls.buffer.origin_z = buffer_.origin_z + shift.values[0];
                        calls.buffer.origin_y = buffer_.origin_y + shift.values[1];
                        calls.buffer.origin_x = buffer_.origin_x + shift.values[2];
                        team_.run_calls(in_buffer(part), called, calls);
                      });
    } else {
      team_.run_calls(box, called, calls);
    }
  }

  STRATA_HD void fill_ghosts(const local_box& with_ghosts) const {
    for_each_slab_outside<first_axis>(with_ghosts, valid_, [&](const local_box& slab) {
      team_.for_each(slab, [&](index z, index y, index x) { fill_ghost(z, y, x); });
    });
    team_.barrier();
  }

  STRATA_HD void fill_ghost(index z, index y, index x) const {
    const evolve_domain& domain = pass_.domain;
    index source[] = {z, y, x};
    [[maybe_unused]] int constant_axis = -1;
    STRATA_UNROLL
    for (int axis = 2; axis >= first_axis; --axis) {
      if (source[axis] >= valid_.offset[axis] && source[axis] < end_on(valid_, axis)) continue;
      if (domain.rule[axis] == edge_rule::constant) constant_axis = axis;
      const index_t origin = origin_.values[axis];
      source[axis] = static_cast<index>(domain.folded(axis, origin + source[axis]) - origin);
    }
    for_each_number<count>([&](auto k) {
      constexpr int K = decltype(k)::value;
      if constexpr (Scheme::template kind<K>::is_field) {
        auto* const field = buffer_.template field<K>(buffer_.from);
        auto& ghost = field[buffer_.offset(z, y, x)];
        if constexpr (Scheme::has_constant) {
          if (constant_axis >= 0) return void(ghost = scheme_.template constant<K>(constant_axis));
        }
        ghost = field[buffer_.offset(source[0], source[1], source[2])];
      }
    });
  }

  Team& team_;
  const Scheme& scheme_;
  const evolve_pass<count>& pass_;
  cell_box block_;
  coords<3> origin_;  // the indices in the array of the buffer's first cell
  local_box valid_;   // the cells that hold the results of the stages so far
  bool starts_at_edge_[3] = {}, ends_at_edge_[3] = {};  // of the array, on each axis
  bool has_ghosts_ = false;
  buffered_cell<Scheme, index> buffer_;
};

}  // namespace strata::inline STRATA_ABI::detail
