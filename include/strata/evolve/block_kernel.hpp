// The kernel in which each thread block takes one buffered_block through its shared memory. It
// serves arrays that are too small to march through, and the edges that the march kernel leaves.
#pragma once

#include "../gpu/intrinsics.hpp"
#include "../plan/gpu/kernel_params.hpp"
#include "buffered_block.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Walks through every Step-th cell of a box in shared memory, in C order.
template <int Rank, int Step>
class cell_walker {
 public:
  STRATA_HD cell_walker(const small_box& box, int first)
      : width_(box.shape[2]), height_(box.shape[1]) {
    if (width_ == 0 || height_ == 0) return;
    left_ = box.shape[0] * height_ * width_ - first;
    split(first, at_);
    split(Step, step_);
  }

  STRATA_HD bool is_done() const { return left_ <= 0; }
  /// The index on an axis, counted from the box's first cell.
  STRATA_HD int operator[](int axis) const { return at_[axis]; }

  STRATA_HD void advance() {
    left_ -= Step;
    const bool ends_row = Rank > 1 && at_[2] + step_[2] >= width_;
    at_[2] += step_[2] - (ends_row ? width_ : 0);
    at_[1] += step_[1] + int{ends_row};
    const bool ends_plane = Rank > 2 && at_[1] >= height_;
    at_[1] -= ends_plane ? height_ : 0;
    at_[0] += step_[0] + int{ends_plane};
  }

 private:
  STRATA_HD void split(int number, int (&index)[3]) const {
    const int row = Rank > 1 ? small_quotient(number, width_) : 0;
    index[0] = Rank > 2 ? small_quotient(row, height_) : 0;
    index[1] = row - index[0] * height_;
    index[2] = number - row * width_;
  }

  int width_, height_;
  int left_ = 0;  // the cells from this one to the box's end
  int at_[3] = {}, step_[3] = {};
};

/// The Team of a buffered_block that is a thread block.
template <class ThreadBlock, int Rank, int Threads>
struct thread_block_team {
  using index = int;
  using walker = cell_walker<Rank, Threads>;

  STRATA_ANY_SIDE
  template <class Work>
  STRATA_HD void for_each(const small_box& box, const Work& work) const {
    threads.each([&](auto&, int thread) {
      STRATA_ROLLED
      for (walker at(box, thread); !at.is_done(); at.advance())
        work(box.offset[0] + at[0], box.offset[1] + at[1], box.offset[2] + at[2]);
    });
  }

  template <class Work>
  STRATA_HD void for_each_call(const small_box& box, const Work& work) const {
    for_each(box, work);
  }

  /// Each thread has several loads in flight.
  STRATA_ANY_SIDE
  template <class T>
  STRATA_HD void copy(const small_box& box, const cell_copy<T>& copy) const {
    constexpr int batch = sizeof(T) <= 8 ? 4 : 1;
    const auto in = [&](const field_memory& memory, const walker& at) {
      return memory.at<T>(box.offset[0] + at[0], box.offset[1] + at[1], box.offset[2] + at[2]);
    };
    threads.each([&](auto&, int thread) {
      STRATA_ROLLED
      for (walker to(box, thread); !to.is_done();) {
        cell<T> values[batch];
        walker from = to;
        STRATA_UNROLL
        for (int i = 0; i < batch; ++i, from.advance()) {
          if (!from.is_done()) values[i].value = *in(copy.from, from);
        }
        STRATA_UNROLL
        for (int i = 0; i < batch; ++i, to.advance()) {
          if (!to.is_done()) *in(copy.to, to) = values[i].value;
        }
      }
    });
  }

  STRATA_ANY_SIDE
  STRATA_HD void barrier() const { threads.barrier(); }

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
