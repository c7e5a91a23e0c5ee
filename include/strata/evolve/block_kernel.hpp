// The kernel in which each thread block takes one buffered_block through its shared memory. It
// serves arrays that are too small to march through, and the edges that the march kernel leaves.
#pragma once

#include "../gpu/intrinsics.hpp"
#include "../plan/gpu/kernel_params.hpp"
#include "buffered_block.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The Team of a buffered_block that is a thread block.
template <class ThreadBlock, int Rank, int Threads>
struct thread_block_team {
  using index = int;

  /// The threads cover as many whole rows as they can, and each then moves down its column.
  STRATA_ANY_SIDE
  template <class Work>
  STRATA_HD void for_each(const small_box& box, const Work& work) const {
    const int rows = box.shape[0] * box.shape[1];
    const int columns = lesser(box.shape[2], Threads);
    threads.each([&](auto&, int thread) {
      if (thread >= rows * columns) return;
      const int first_row = Rank > 1 ? small_quotient(thread, columns) : 0;
      const int row_step = Rank > 1 ? small_quotient(Threads, columns) : 1;
      if (first_row >= row_step) return;
      STRATA_ROLLED
      for (int x = thread - first_row * columns; x < box.shape[2]; x += Threads) {
        STRATA_ROLLED
        for (int row = first_row; row < rows; row += row_step) visit(box, row, x, work);
      }
    });
  }

  template <class Calls>
  STRATA_HD void run_calls(const small_box& box, const small_box& called,
                           const Calls& calls) const {
    const auto is_called = [&](int axis, int at) {
      return axis + Rank < 3 || static_cast<unsigned>(at - called.offset[axis]) <
                                    static_cast<unsigned>(called.shape[axis]);
    };
    for_each(box, [&](int z, int y, int x) {
      if (Calls::may_skip && !(is_called(0, z) && is_called(1, y) && is_called(2, x)))
        return calls.keep(z, y, x);
      calls(z, y, x);
    });
  }

  /// Each thread has several loads in flight.
  STRATA_ANY_SIDE
  template <class T>
  STRATA_HD void copy(const small_box& box, const cell_copy<T>& copy) const {
    constexpr int batch = sizeof(T) <= 8 ? 4 : 1;
    const int cells = box.shape[0] * box.shape[1] * box.shape[2];
    const auto visit_cell = [&](int number, const auto& work) {
      if (number >= cells) return;
      const int row = Rank > 1 ? small_quotient(number, box.shape[2]) : 0;
      visit(box, row, number - row * box.shape[2], work);
    };
    threads.each([&](auto&, int thread) {
      STRATA_ROLLED
      for (int first = thread; first < cells; first += batch * Threads) {
        cell<T> values[batch];
        STRATA_UNROLL
        for (int i = 0; i < batch; ++i) {
          visit_cell(first + i * Threads, [&](int z, int y, int x) {
            values[i].value = *copy.from.template at<T>(z, y, x);
          });
        }
        STRATA_UNROLL
        for (int i = 0; i < batch; ++i) {
          visit_cell(first + i * Threads, [&](int z, int y, int x) {
            *copy.to.template at<T>(z, y, x) = values[i].value;
          });
        }
      }
    });
  }

  STRATA_ANY_SIDE
  STRATA_HD void barrier() const { threads.barrier(); }

  /// Calls `work` on a cell of a box, whose rows are numbered through all its planes.
  template <class Work>
  STRATA_HD static void visit(const small_box& box, int row, int x, const Work& work) {
    const int z = Rank > 2 ? small_quotient(row, box.shape[1]) : 0;
    work(box.offset[0] + z, box.offset[1] + row - z * box.shape[1], box.offset[2] + x);
  }

  ThreadBlock& threads;
};

/// A kernel for `launch_cooperative`; gpu/cooperative.hpp has the contract.
template <class Scheme>
struct block_kernel {
  static constexpr int threads = 512, least_blocks = 2;
  static constexpr int most_grids = 6;

  /// The blocks of one grid, whose thread blocks are numbered from `first` up to `end`.
  struct numbered_grid {
    block_grid blocks;
    unsigned first, end;
    divider in_row, in_column;
  };
  struct params {
    Scheme scheme;
    evolve_pass<Scheme::operand_count> pass;
    numbered_grid grids[most_grids];
  };
  struct thread_state {};

  template <class ThreadBlock>
  STRATA_DEVICE static void run(const params& p, ThreadBlock& thread_block) {
    const numbered_grid* grid = p.grids;
    while (thread_block.number() >= grid->end) ++grid;
    const unsigned number = thread_block.number() - grid->first;
    const unsigned row = grid->in_row.quotient(number);
    const unsigned plane = grid->in_column.quotient(row);
    const cell_box own = grid->blocks.block_at(
        {plane, row - plane * grid->in_column.divisor, number - row * grid->in_row.divisor});
    thread_block_team<ThreadBlock, Scheme::rank, threads> team{thread_block};
    buffered_block<Scheme, decltype(team)> block(team, p.scheme, p.pass, own, grid->blocks.padded,
                                                 thread_block.shared_memory());
    block.load();
    block.advance();
    block.store();
  }
};

}  // namespace strata::inline STRATA_ABI::detail
