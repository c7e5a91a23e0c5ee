// The march kernel, which takes several steps in registers. plan/evolve/march.hpp explains planes
// and levels.
//
// Before a level makes its calls, each thread fetches all the neighbours that its cells could read:
// along a row from the registers of other threads, and from other rows through shared memory. The
// compiler drops those that the function does not read.
//
// A stage is called only for the cells that the block needs of it, so it never sees a value that
// the stage-by-stage result does not have. Every other cell passes through the level unchanged.
// That also serves the cells that a stage skips, ghost cells that hold a constant, and the levels
// that a pass of fewer steps does not use.
#pragma once

#include "call_stage.hpp"
#include "march_memory.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A kernel for `launch_cooperative`; gpu/cooperative.hpp has the contract. Shape has a constant
/// march_shape `value`.
template <class Scheme, class Shape>
struct march_kernel {
  static constexpr int threads = Shape::value.threads, least_blocks = Shape::value.least_blocks;

  struct params {
    Scheme scheme;
    evolve_pass<Scheme::operand_count> pass;
    march_grid grid;
    small_box called[Scheme::stage_count];  // the cells for which each stage is ever called
  };

 private:
  static constexpr int depth = Shape::value.depth, lanes = Shape::value.lanes;
  static constexpr int P = Shape::value.pack, rows = Shape::value.rows;
  static constexpr int width = Shape::value.width(), height = Shape::value.height();
  static constexpr int count = Scheme::operand_count, levels = depth * Scheme::stage_count;
  static constexpr int unrolled = Shape::value.unrolled;
  static constexpr int along = Scheme::first_axis;
  static constexpr bool is_3d = Scheme::rank == 3;
  static constexpr int levels_in_word = 32 / (rows * P);

  /// What a level is, and how far it lags.
  template <int L>
  struct level {
    static constexpr int step = L / Scheme::stage_count, stage = L % Scheme::stage_count;
    static constexpr int before = Scheme::template stage<stage>::before;
    static constexpr int after = Scheme::template stage<stage>::after;
    static constexpr int planes = before + 1 + after;
    static constexpr int rows_before = is_3d ? before : 0, rows_after = is_3d ? after : 0;
    /// The planes by which its results are behind the loads.
    static constexpr int lag = step * Scheme::after + Scheme::template after_of_first<stage + 1>;
    /// How far beyond the block the later levels need its results.
    static constexpr int needed_before =
        (depth - step) * Scheme::before - Scheme::template before_of_first<stage + 1>;
    static constexpr int needed_after = depth * Scheme::after - lag;
    /// The planes in shared memory of the levels before it.
    static constexpr int planes_before =
        step * Scheme::template planes_of_first<Scheme::stage_count> +
        Scheme::template planes_of_first<stage>;
  };

  /// A thread's cells of one operand in one plane.
  template <class Kind>
  struct plane_of {
    cell<typename Kind::type> cells[rows][P];
  };
  /// The same in each plane that a level keeps, oldest first, with the rows beside them.
  template <class Kind, class Level>
  struct planes_of {
    cell<typename Kind::type> cells[Level::planes][Level::rows_before + rows + Level::rows_after]
                                   [P];
  };
  /// The same with the columns beside them too.
  template <class Kind, class Level>
  struct neighbours_of {
    cell<typename Kind::type> cells[Level::planes][Level::rows_before + rows + Level::rows_after]
                                   [Level::before + P + Level::after];
  };
  using plane = typename Scheme::template for_operands<plane_of>;

  template <class Levels>
  struct kept_planes;
  template <int... L>
  struct kept_planes<std::integer_sequence<int, L...>> {
    list_of<typename Scheme::template for_operands<planes_of, level<L>>...> of_level;
  };

 public:
  struct thread_state {
    march_place<Scheme, P, rows> place;
    unsigned loaded, stored;                             // sets of its cells
    unsigned called[(levels - 1) / levels_in_word + 1];  // one such set for each level
    plane next;                                          // on its way from memory
    plane moving;                                        // from one level to the next
    kept_planes<std::make_integer_sequence<int, levels>> kept;
  };

  template <class ThreadBlock>
  STRATA_DEVICE static void run(const params& p, ThreadBlock& thread_block) {
    const march m(p, thread_block.number(), thread_block.shared_memory());
    thread_block.each([&](thread_state& t, int thread) {
      m.begin(t, thread);
      m.load(t, m.first_loaded);
    });
    STRATA_ROLLED
    for (int z = m.first_loaded; z < m.end_of_march; z += unrolled) {
      STRATA_UNROLL
      for (int turn = 0; turn < unrolled; ++turn) take_plane(m, thread_block, {z + turn, turn});
    }
  }

 private:
  /// How far a march has come: the plane that enters the first level, and its place in the body of
  /// the loop.
  struct progress {
    int z, turn;
  };
  struct march;

  template <class ThreadBlock>
  STRATA_DEVICE static void take_plane(const march& m, ThreadBlock& thread_block, progress now) {
    thread_block.each([&](thread_state& t, int) {
      t.moving = t.next;
      m.load(t, now.z + 1);
    });
    for_each_number<levels>([&](auto l) {
      constexpr int L = decltype(l)::value;
      thread_block.each([&](thread_state& t, int thread) { m.template keep<L>(t, thread, now); });
      if constexpr (is_3d && level<L>::planes > 1) {
        thread_block.barrier();
        thread_block.each(
            [&](thread_state& t, int thread) { m.template fetch_rows<L>(t, thread, now); });
        // Usually the barrier of another level keeps the next plane from overwriting these.
        if (level<L>::planes == level<levels>::planes_before) thread_block.barrier();
      }
      thread_block.each([&](thread_state& t, int) { m.template call<L>(thread_block, t, now.z); });
    });
    thread_block.each([&](thread_state& t, int) { m.store(t, now.z - depth * Scheme::after); });
  }

  /// The Cell of one call at level L.
  template <int L>
  struct march_cell {
    using own = level<L>;

    template <int K>
    STRATA_HD auto read(int dz, int dy, int dx) const {
      return item_at<K>(around)
          .cells[own::before + (is_3d ? dz : dy)][own::rows_before + row + (is_3d ? dy : 0)]
                [own::before + j + dx]
          .value;
    }
    template <int K>
    STRATA_HD void write(const typename Scheme::template element<K>& value) const {
      item_at<K>(results).cells[row][j].value = value;
    }
    STRATA_HD index_t position(int axis) const { return axis == along ? z : axis == 1 ? y : x; }
    STRATA_HD index_t step() const { return step_number; }

    const typename Scheme::template for_operands<neighbours_of, own>& around;
    plane& results;
    int row, j;
    int z, y, x;
    index_t step_number;
  };

  /// Calls `visit(number_tag<K>)` for each operand that is a field.
  template <class Visit>
  STRATA_DEVICE static void for_each_field(const Visit& visit) {
    for_each_number<count>([&](auto k) {
      if constexpr (Scheme::template kind<decltype(k)::value>::is_field) visit(k);
    });
  }

  /// What all threads of a thread block have in common, and the phases of their work.
  struct march {
    STRATA_DEVICE march(const params& given, unsigned number, char* shared_memory)
        : p(given), domain(given.pass.domain), shared(shared_memory) {
      const march_grid& grid = p.grid;
      STRATA_UNROLL
      for (int axis = 2; axis >= along; --axis) {
        const unsigned rest = grid.count[axis].quotient(number);
        const int low =
            grid.first[axis] +
            static_cast<int>(number - rest * grid.count[axis].divisor) * grid.extent[axis];
        corner[axis] = low - grid.margin[axis];
        set_on(own, axis, greater(low, grid.target.offset[axis]),
               lesser(low + grid.extent[axis], end_on(grid.target, axis)));
        number = rest;
      }
      const auto steps = static_cast<int>(p.pass.steps);
      unused_steps = depth - steps;
      end_of_march = end_on(own, along) + depth * Scheme::after;
      const int length = end_of_march - (own.offset[along] - steps * Scheme::before);
      first_loaded = end_of_march - (length + unrolled - 1) / unrolled * unrolled;
      end_loaded = lesser(end_on(own, along) + steps * Scheme::after, end_on(grid.readable, along));
    }

    /// The first index on an axis for which level L is called, and the one after the last.
    template <int L>
    STRATA_DEVICE int first_called(int axis) const {
      return greater(own.offset[axis] - level<L>::needed_before,
                     p.called[level<L>::stage].offset[axis]);
    }
    template <int L>
    STRATA_DEVICE int end_called(int axis) const {
      return lesser(end_on(own, axis) + level<L>::needed_after,
                    end_on(p.called[level<L>::stage], axis));
    }

    STRATA_DEVICE void begin(thread_state& t, int thread) const {
      t.place = {is_3d ? corner[1] + thread / lanes * rows : 0, corner[2] + thread % lanes * P};
      t.loaded = t.place.cells_within(p.grid.readable);
      t.stored = t.place.cells_within(own);
      for_each_number<levels>([&](auto l) {
        constexpr int L = decltype(l)::value;
        const unsigned cells = t.place.cells_within(first_called<L>(1), end_called<L>(1),
                                                    first_called<L>(2), end_called<L>(2));
        unsigned& word = t.called[L / levels_in_word];
        if (L % levels_in_word == 0) word = 0;
        if (level<L>::step >= unused_steps) word |= cells << L % levels_in_word * rows * P;
      });
    }

    /// Sets the cells of field K in plane `z` that lie beyond a constant edge.
    template <int K>
    STRATA_DEVICE void set_constants([[maybe_unused]] const thread_state& t, [[maybe_unused]] int z,
                                     [[maybe_unused]] plane& to) const {
      if constexpr (Scheme::has_constant) {
        const auto apply = [&](int axis, int index, auto& value) {
          if (domain.rule[axis] == edge_rule::constant &&
              static_cast<unsigned>(index) >= static_cast<unsigned>(domain.extent[axis]))
            value = p.scheme.template constant<K>(axis);
        };
        STRATA_UNROLL
        for (int i = 0; i < rows * P; ++i) {
          auto& value = item_at<K>(to).cells[i / P][i % P].value;
          apply(2, t.place.x + i % P, value);
          if (is_3d) apply(1, t.place.y + i / P, value);
          apply(along, z, value);
        }
      }
    }

    /// Starts to load plane `z` into `next`.
    STRATA_DEVICE void load(thread_state& t, int z) const {
      const bool exists = z >= p.grid.readable.offset[along] && z < end_loaded;
      for_each_field([&](auto k) {
        constexpr int K = decltype(k)::value;
        if constexpr (Scheme::template kind<K>::is_stored) {
          set_constants<K>(t, z, t.next);
          if (exists) t.place.load(domain, p.pass.from[K], z, t.loaded, item_at<K>(t.next).cells);
        }
      });
    }

    STRATA_DEVICE void store(thread_state& t, int z) const {
      if (z < own.offset[along]) return;
      for_each_field([&](auto k) {
        constexpr int K = decltype(k)::value;
        if constexpr (Scheme::template kind<K>::role == operand_role::written)
          t.place.store(domain, p.pass.to[K], z, t.stored, item_at<K>(t.moving).cells);
      });
    }

    /// A thread's pack in one row of a plane of field K that level L has in shared memory. Those
    /// planes form a ring, in which plane 0 is the oldest.
    template <int L, int K>
    STRATA_DEVICE auto* shared_pack(int thread, progress now, int plane_number, int row) const {
      using own_level = level<L>;
      constexpr int cell_bytes = Scheme::cell_bytes;
      constexpr int bytes_before =
          Scheme::template assignable_bytes<K> + Scheme::template read_only_bytes<K>;
      constexpr int start =
          own_level::planes_before * cell_bytes + own_level::planes * bytes_before;
      const int turns = unrolled % own_level::planes == 0 ? now.turn : now.z - first_loaded;
      const unsigned slot = static_cast<unsigned>(turns + plane_number) % own_level::planes;
      return reinterpret_cast<typename Scheme::template element<K>*>(shared +
                                                                     start * width * height) +
             (slot * height + clamped(thread / lanes * rows + row, 0, height - 1)) * width +
             thread % lanes * P;
    }

    /// Makes the moving plane the newest of those that level L keeps.
    template <int L>
    STRATA_DEVICE void keep(thread_state& t, [[maybe_unused]] int thread, progress now) const {
      using own_level = level<L>;
      for_each_field([&](auto k) {
        constexpr int K = decltype(k)::value;
        using kind = typename Scheme::template kind<K>;
        auto& moving = item_at<K>(t.moving).cells;
        if constexpr (kind::role == operand_role::local && own_level::stage == 0) {
          STRATA_UNROLL
          for (int i = 0; i < rows * P; ++i) moving[i / P][i % P].value = typename kind::type();
          set_constants<K>(t, now.z - own_level::lag + own_level::after, t.moving);
        }
        auto& kept = item_at<K>(item_at<L>(t.kept.of_level)).cells;
        STRATA_UNROLL
        for (int i = 0; i < rows * P; ++i) {
          const int row = own_level::rows_before + i / P;
          STRATA_UNROLL
          for (int older = 0; older + 1 < own_level::planes; ++older)
            kept[older][row][i % P].value = kept[older + 1][row][i % P].value;
          kept[own_level::planes - 1][row][i % P].value = moving[i / P][i % P].value;
        }
        if constexpr (is_3d && own_level::planes > 1) {
          STRATA_UNROLL
          for (int row = 0; row < rows; ++row)
            store_pack(shared_pack<L, K>(thread, now, own_level::planes - 1, row), moving[row]);
        }
      });
    }

    /// Fetches the rows beside this thread's, in all the planes of level L.
    template <int L>
    STRATA_DEVICE void fetch_rows(thread_state& t, int thread, progress now) const {
      using own_level = level<L>;
      for_each_field([&](auto k) {
        constexpr int K = decltype(k)::value;
        auto& kept = item_at<K>(item_at<L>(t.kept.of_level)).cells;
        STRATA_UNROLL
        for (int number = 0; number < own_level::planes; ++number) {
          STRATA_UNROLL
          for (int row = -own_level::before; row < rows + own_level::after; ++row) {
            if (row < 0 || row >= rows)
              load_pack(kept[number][own_level::before + row],
                        shared_pack<L, K>(thread, now, number, row));
          }
        }
      });
    }

    /// Makes the calls of level L, whose results become the moving plane.
    template <int L, class ThreadBlock>
    STRATA_DEVICE void call(const ThreadBlock& thread_block, thread_state& t, int z) const {
      using own_level = level<L>;
      typename Scheme::template for_operands<neighbours_of, own_level> around;
      for_each_field([&](auto k) {
        constexpr int K = decltype(k)::value;
        const auto& kept = item_at<K>(item_at<L>(t.kept.of_level)).cells;
        constexpr int all_rows = own_level::rows_before + rows + own_level::rows_after;
        STRATA_UNROLL
        for (int i = 0; i < own_level::planes * all_rows; ++i) {
          STRATA_UNROLL
          for (int column = -own_level::before; column < P + own_level::after; ++column) {
            const int j = column & (P - 1);
            const auto& in_own_pack = kept[i / all_rows][i % all_rows][j].value;
            item_at<K>(around).cells[i / all_rows][i % all_rows][own_level::before + column].value =
                column == j ? in_own_pack
                            : thread_block.template of_lane<lanes>(in_own_pack, (column - j) / P);
          }
        }
      });
      // The march ends with the last plane that is needed, so only its start needs a test.
      const small_box& ever = p.called[own_level::stage];
      const bool is_needed = z - own.offset[along] >= own_level::lag - own_level::needed_before;
      z -= own_level::lag;
      const bool is_called = is_needed & (static_cast<unsigned>(z - ever.offset[along]) <
                                          static_cast<unsigned>(ever.shape[along]));
      const unsigned called = is_called ? t.called[L / levels_in_word] : 0;
      const auto cell_number = [&](int i) {
        return march_cell<L>{around,
                             t.moving,
                             i / P,
                             i % P,
                             t.place.wrapped(domain, along, z),
                             t.place.wrapped(domain, 1, t.place.y + i / P),
                             t.place.wrapped(domain, 2, t.place.x + i % P),
                             p.pass.first_step + own_level::step - unused_steps};
      };
      // A branch around each call would keep the calls from overlapping and from sharing terms. The
      // compiler does not know that this loop runs once. So it moves all arithmetic out of it, and
      // leaves in the branches only what would be unsafe for other cells, such as a load.
      STRATA_ROLLED
      do {
        for_each_number<rows * P>([&](auto i) {
          const march_cell<L> one = cell_number(i.value);
          for_each_field([&](auto k) {
            one.template write<decltype(k)::value>(one.template read<decltype(k)::value>(0, 0, 0));
          });
          if ((called >> (L % levels_in_word * rows * P + i.value) & 1U) != 0)
            call_stage<own_level::stage>(p.scheme, one);
        });
      } while (opaque_zero() != 0);
    }

    const params& p;
    const evolve_domain& domain;
    char* shared;
    small_box own{};     // the block
    int corner[3] = {};  // the indices of the first cell in a plane, which is in the margins
    int unused_steps;    // their levels come first
    int first_loaded, end_loaded, end_of_march;
  };
};

}  // namespace strata::inline STRATA_ABI::detail
