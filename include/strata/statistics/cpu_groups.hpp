// Runs a reduction by groups on the CPU; plan/groups/tasks.hpp has the method.
#pragma once

#include "cpu_strips.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Prefetches a transposed panel of a loop's first track a little at a time, so that memory is busy
/// while the terms of the panel before it are added.
class panel_prefetcher {
 public:
  panel_prefetcher(const loop& l, const cpu_plan& panels, index_t panel) {
    const track& t = l.tracks[0];
    if (!panels.transposes || !t.is_memory() || t.stride[1] != t.size) return;
    const index_t in_row = divide_up(l.extent[1], panels.rows);
    next_ = t.address() + panel % in_row * panels.rows * t.size;
    for (index_t d = 2, rest = panel / in_row; d < l.rank; rest /= l.extent[d++])
      next_ += rest % l.extent[d] * t.stride[d];
    step_ = t.stride[0];
    lines_in_run_ = divide_up(panels.rows * t.size, cache_line);
    lines_ = lines_in_run_ * l.extent[0];
  }

  /// Goes on until the share `done / count` of the panel has been asked for.
  STRATA_INLINE void advance(index_t done, index_t count) {
    for (; fetched_ * count < lines_ * done; ++fetched_) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer could not leave the array
      __builtin_prefetch(reinterpret_cast<const char*>(next_ + line_ * cache_line), 0, 2);
      if (++line_ < lines_in_run_) continue;
      line_ = 0;
      next_ += step_;
    }
  }

 private:
  index_t next_ = 0, step_ = 0, lines_in_run_ = 0, lines_ = 0, line_ = 0, fetched_ = 0;
};

/// Adds the terms of panels to their accumulators. It knows no function and no element type.
class group_panel_runner {
 public:
  /// `update` adds a call's term to the accumulator in its last track.
  group_panel_runner(const cpu_kernel& update, const loop& l, const cpu_group_plan& plan,
                     const label_table& labels, int accumulator_size)
      : update_(update),
        loop_(l),
        plan_(plan),
        labels_(labels.values),
        accumulator_size_(accumulator_size),
        needs_(update.needs, update.needs + l.track_count - 1) {
    needs_.push_back({any_step, false});
  }

  /// Adds one split of a block's terms to the accumulators, which have `width` for each group.
  STRATA_RARE void run(index_t block, index_t split, char* accumulators) const {
    // The accumulators take the place of the position, and the position that of the results.
    std::vector<track> tracks(loop_.begin(), loop_.end());
    for (track& t : tracks) t.start = plan_.start_of(loop_, t, block);
    loop task = loop_;
    task.tracks = tracks.data();
    result_track(task) = position_track(task);
    position_track(task) = {accumulators, 0, {}, accumulator_size_, access::write, false, 0};

    // Drop the kept axes, except the one that the vectorised loop runs along.
    const bool is_dense = plan_.panels.path == cpu_path::dense;
    const int first_dropped = is_dense ? 1 : 0;
    for (int d = plan_.kept_rank; d < loop_.rank; ++d)
      swap_axes(task, d, d - plan_.kept_rank + first_dropped);
    task.rank -= plan_.kept_rank - first_dropped;
    while (task.rank < 2) {
      for (track& t : task) t.stride[task.rank] = 0;
      task.extent[task.rank++] = 1;
    }
    if (is_dense) {
      task.extent[0] = plan_.results_in(loop_, block);
      position_track(task).stride[0] = accumulator_size_;
    }

    const running_task running{*this, task, 0};
    const cpu_kernel by_runs{&running, run_strided, run_dense, needs_.data(), update_.gatherers};
    const panel_walker walker(by_runs, task, plan_.panels);
    running.next_panel = walker.count() * split / plan_.splits;
    walker.run(running.next_panel, walker.count() * (split + 1) / plan_.splits);
  }

 private:
  /// What the panel walker takes for a body.
  struct running_task {
    const group_panel_runner& runner;
    const loop& l;
    mutable index_t next_panel;
  };

  /// Cuts `count` positions, which lie `cursor::*step` apart, into runs with one label. Calls
  /// `add(cursors, begin, end)` for each run, with the last cursor at the accumulators of its
  /// group.
  template <class Add>
  STRATA_INLINE void for_each_run(const cursor* given, index_t cursor::* step, index_t count,
                                  const Add& add) const {
    const int tracks = loop_.track_count - 1;
    auto* const cursors = static_cast<cursor*>(__builtin_alloca(sizeof(cursor) * tracks));
    for (int k = 0; k < tracks; ++k) cursors[k] = given[k];
    const int* const labels = labels_ + given[tracks].at;
    const index_t label_step = given[tracks].*step;
    for (index_t begin = 0, end = 0; begin < count; begin = end) {
      const int label = labels[begin * label_step];
      for (++end; end < count && labels[end * label_step] == label;) ++end;
      if (label < 0) continue;
      for (int k = 0; k < tracks - 1; ++k) cursors[k].at = given[k].at + begin * (given[k].*step);
      cursors[tracks - 1].at = plan_.row_of[label] * plan_.width * accumulator_size_;
      add(cursors, begin, end);
    }
  }

  static void run_dense(const void* running, const cursor* given, index_t length, index_t rows,
                        bool) {
    const auto& task = *static_cast<const running_task*>(running);
    const cpu_kernel& update = task.runner.update_;
    panel_prefetcher next(task.l, task.runner.plan_.panels, ++task.next_panel);
    task.runner.for_each_run(given, &cursor::row_step, rows,
                             [&](const cursor* cursors, index_t begin, index_t end) {
                               next.advance(end, rows);
                               update.dense(update.body, cursors, length, end - begin, false);
                             });
  }

  static bool run_strided(const void* running, const cursor* given, index_t length, index_t) {
    const group_panel_runner& runner = static_cast<const running_task*>(running)->runner;
    runner.for_each_run(given, &cursor::step, length,
                        [&](const cursor* cursors, index_t begin, index_t end) {
                          runner.update_.strided(runner.update_.body, cursors, end - begin, 1);
                        });
    return true;
  }

  const cpu_kernel& update_;
  const loop& loop_;
  const cpu_group_plan& plan_;
  const int* labels_;
  int accumulator_size_;
  std::vector<track_needs> needs_;
};

/// Stores the accumulators of one block in the target.
template <class Reducer>
void store_groups(const Reducer& r, const typename Reducer::accumulator* accumulators,
                  const loop& l, const cpu_group_plan& plan, index_t block,
                  const group_target<typename Reducer::result>& to) {
  using R = typename Reducer::result;
  using A = typename Reducer::accumulator;
  const index_t count = plan.results_in(l, block);
  const index_t step = result_track(l).stride[0];
  index_t first = plan.start_of(l, result_track(l), block);
  for (const int row : plan.row_of) {
    const A* const from = accumulators + greater(row, 0) * plan.width;
    if (to.finishes) {
      R* const out = reinterpret_cast<R*>(to.data) + first;
      for (index_t i = 0; i < count; ++i)
        out[i * step] = row < 0 ? to.if_empty : static_cast<R>(r.finish(from[i]));
    } else if (row >= 0) {
      A* const out = reinterpret_cast<A*>(to.data) + first;
      for (index_t i = 0; i < count; ++i)
        out[i * step] = static_cast<A>(r.op(std::as_const(out[i * step]), from[i]));
    }
    first += to.group_step;
  }
}

/// Reduces a simplified loop whose body has no windows and no subarrays. If `threads` is 0, the
/// size of the loop decides their number.
template <class Reducer, class Function, class... Slots>
void reduce_groups_on_cpu(const char* call, const Reducer& r, const body<Function, Slots...>& b,
                          loop& l, const label_table& labels,
                          const group_target<typename Reducer::result>& target, int threads,
                          const cpu_group_tuning& tuning) {
  using A = typename Reducer::accumulator;
  using loops = reducer_loops<Reducer>;
  const auto updates =
      make_body(accumulating<Function, decltype(r.op)>{b.function, r.op},
                slot<-1, body<Function, Slots...>::tracks, element<A, access::write>>{},
                argument_of<Slots>(b)...);
  using updates_type = std::remove_const_t<decltype(updates)>;
  const erased_body<updates_type, stacked_rows<updates_type>> update(updates, best_isa());
  threads = threads_for(l, threads);
  const cpu_group_plan plan =
      plan_cpu_groups(l, labels, update.kernel.needs, sizeof(A), threads, tuning);
  const group_panel_runner panels(update.kernel, l, plan, labels, sizeof(A));

  const index_t count = plan.rows * plan.width;  // accumulators of a task
  const index_t bytes = count * index_t{sizeof(A)};
  const auto store = [&](index_t block, const char* accumulators) {
    store_groups(r, reinterpret_cast<const A*>(accumulators), l, plan, block, target);
  };
  const bool is_split = plan.splits > 1;
  const temp_buffer all(call, memory_kind::host, is_split ? plan.blocks * plan.splits * bytes : 0);
  parallel_for(plan.blocks * plan.splits, threads, [&](index_t begin, index_t end) {
    const strip_runner strips(call, r, b, l, plan);
    const temp_buffer own(call, memory_kind::host, is_split ? 0 : bytes);
    for (index_t task = begin; task < end; ++task) {
      char* const accumulators = is_split ? all.data() + task * bytes : own.data();
      if (!plan.strips.empty()) {
        strips.run(task / plan.splits, task % plan.splits, accumulators);
      } else if (count > 0) {
        loops::clear(&r, accumulators, count);
        panels.run(task / plan.splits, task % plan.splits, accumulators);
      }
      if (!is_split) store(task, accumulators);
    }
  });
  if (!is_split) return;
  parallel_for(plan.blocks, threads, [&](index_t begin, index_t end) {
    for (index_t block = begin; block < end; ++block) {
      char* const splits = all.data() + block * plan.splits * bytes;
      loops::merge(&r, splits, 1, plan.splits, count);
      store(block, splits);
    }
  });
}

}  // namespace strata::inline STRATA_ABI::detail
