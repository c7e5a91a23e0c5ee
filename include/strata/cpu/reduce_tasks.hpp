// Runs the tasks of a reduction on the CPU; plan/cpu/reduce.hpp explains tasks and turns. This code
// knows no function and no element type, so it is compiled only once.
#pragma once

#include "../plan/cpu/reduce.hpp"
#include "../plan/reducer.hpp"
#include "launch.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A reducer and a body with their types erased.
struct cpu_reducer {
  const void* reducer;
  int accumulator_size, stored_size;  // `stored_size`: of what this pass stores
  /// Sets `count` accumulators to the identity.
  void (*clear)(const void* reducer, char* accumulators, index_t count);
  /// Takes `groups` groups, each of `turns` rows of `width` accumulators, and combines the rows of
  /// each group into its first row.
  void (*merge)(const void* reducer, char* accumulators, index_t groups, index_t turns,
                index_t width);
  /// An inner loop that stores the accumulators at cursor 1 to the target at cursor 0.
  void (*store_results)(const void* body, const cursor*, index_t length, index_t rows, bool);
  const cpu_kernel& accumulate;  // adds each call's term to its accumulator
};

/// Runs tasks of a plan on one thread, with one buffer of accumulators for all of them.
class task_runner {
 public:
  task_runner(const cpu_reducer& kernel, const loop& l, const cpu_reduce_plan& plan,
              const reduce_target& target)
      : kernel_(kernel),
        loop_(l),
        plan_(plan),
        target_(target),
        accumulators_("reduce", memory_kind::host, plan.accumulators * kernel.accumulator_size) {}

  /// Clears the accumulators, adds the task's terms, combines the turns and stores the outcome.
  STRATA_RARE void run(index_t task) const {
    loop box = loop_;
    // The second half is for the copies that `accumulate` makes.
    box.tracks = static_cast<track*>(__builtin_alloca(2 * sizeof(track) * box.track_count));
    for (int k = 0; k < box.track_count; ++k) box.tracks[k] = loop_.tracks[k];
    const index_t split = cut_to(task, box);

    // While the task runs, a track of accumulators replaces the result track. It moves on the kept
    // axes and on the turn axis.
    track pair[2] = {
        result_track(box),
        {accumulators_.data(), 0, {}, kernel_.accumulator_size, access::write, false, 0}};
    index_t count = 1;
    index_t width = 1;
    for (int d = 0; d < box.rank; ++d) {
      if (d == plan_.turn_axis) width = count;
      if (d != plan_.turn_axis && is_reduced(loop_, d)) continue;
      pair[1].stride[d] = count * kernel_.accumulator_size;
      count *= d == plan_.turn_axis ? plan_.turns : box.extent[d];
    }
    result_track(box) = pair[1];

    kernel_.clear(kernel_.reducer, accumulators_.data(), count);
    accumulate(box);
    if (plan_.turns > 1) {
      kernel_.merge(kernel_.reducer, accumulators_.data(), count / (plan_.turns * width),
                    plan_.turns, width);
    }
    pair[0].start += split * target_.split_step;
    box.tracks = pair;
    box.track_count = 2;
    store_results(box);
  }

 private:
  /// Cuts a copy of the loop down to a task, and returns which split of the reduced axes that is.
  index_t cut_to(index_t task, loop& box) const {
    index_t split = 0;
    index_t splits = 1;
    for (int d = 0; d < box.rank; ++d) {
      const index_t count = divide_up(box.extent[d], plan_.box[d]);
      const index_t index = task % count;
      task /= count;
      advance(box, d, index * plan_.box[d]);
      box.extent[d] = lesser(plan_.box[d], box.extent[d] - index * plan_.box[d]);
      if (!is_reduced(loop_, d)) continue;
      split += index * splits;
      splits *= count;
    }
    return split;
  }

  /// Adds a task's terms to the accumulators. The turn axis is split in two: an axis of the turns,
  /// and outside it an axis of whole rounds. A second loop takes the terms after the last round.
  void accumulate(const loop& box) const {
    const int axis = plan_.turn_axis;
    const index_t rounds = axis < 0 ? 0 : box.extent[axis] / plan_.turns;
    const auto run_copy = [&](const auto& change) {
      loop l = box;
      l.tracks = box.tracks + box.track_count;
      for (int k = 0; k < l.track_count; ++k) l.tracks[k] = box.tracks[k];
      change(l);
      if (l.size() == 0) return;
      merge_axes(l);
      run_panels(kernel_.accumulate, l, 1, default_cpu_tuning);
    };
    if (rounds > 0) {
      run_copy([&](loop& l) {
        l.extent[axis] = plan_.turns;
        l.extent[l.rank] = rounds;
        for (track& t : l) t.stride[l.rank] = t.stride[axis] * plan_.turns;
        result_track(l).stride[l.rank] = 0;
        for (int d = l.rank++; d > axis + 1; --d) swap_axes(l, d, d - 1);
      });
    }
    run_copy([&](loop& l) {
      if (rounds == 0) return;
      advance(l, axis, rounds * plan_.turns);
      result_track(l).start = 0;
      l.extent[axis] -= rounds * plan_.turns;
    });
  }

  /// Stores a task's accumulators in the target. The box has two tracks: the results' count, and
  /// the accumulators.
  void store_results(loop& box) const {
    track& to = box.tracks[0];
    to.data = target_.data;
    to.start *= kernel_.stored_size;
    for (int d = 0; d < box.rank; ++d) {
      if (to.stride[d] == 0) box.extent[d] = 1;
      to.stride[d] *= kernel_.stored_size;
    }
    merge_axes(box);
    pad_to_two_axes(box);
    const cpu_kernel rows{kernel_.reducer, nullptr, kernel_.store_results, nullptr, nullptr};
    const panel_walker walker(rows, box,
                              {cpu_path::dense, box.extent[0], box.extent[1], false, false});
    walker.run(0, walker.count());
  }

  const cpu_reducer& kernel_;
  const loop& loop_;
  const cpu_reduce_plan& plan_;
  const reduce_target& target_;
  temp_buffer accumulators_;
};

/// Shares the tasks of a plan among the threads.
STRATA_RARE void run_tasks(const cpu_reducer& kernel, const loop& l, const cpu_reduce_plan& plan,
                           const reduce_target& target, int threads) {
  parallel_for(plan.tasks, threads_for(l, threads), [&](index_t begin, index_t end) {
    const task_runner runner(kernel, l, plan, target);
    for (index_t task = begin; task < end; ++task) runner.run(task);
  });
}

/// Shares the rows of a `direct` plan among the threads. No row is cut.
STRATA_RARE void run_whole_rows(const cpu_kernel& kernel, const loop& l, int threads) {
  threads = threads_for(l, threads);
  const index_t rows =
      clamped<index_t>(largest_panel(l, threads, {}) / l.extent[0], 1, l.extent[1]);
  const panel_walker walker(kernel, l, {cpu_path::strided, l.extent[0], rows, false, false});
  parallel_for(walker.count(), threads,
               [&](index_t begin, index_t end) { walker.run(begin, end); });
}

}  // namespace strata::inline STRATA_ABI::detail
