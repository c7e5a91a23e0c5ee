// Runs a reduction by groups on the CPU; plan/groups/tasks.hpp has the method.
#pragma once

#include "cpu_columns.hpp"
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
  /// `update` is as for `add_listed_rows`.
  group_panel_runner(const cpu_kernel& update, const loop& l, const cpu_group_plan& plan,
                     const label_table& labels, int accumulator_size)
      : update_(update),
        loop_(l),
        plan_(plan),
        labels_(labels.values),
        accumulator_size_(accumulator_size),
        needs_(update.needs, update.needs + l.track_count - 2) {
    needs_.push_back({any_step, false});
  }

  /// Adds one split of a block's terms to the accumulators, which have `width` for each group.
  STRATA_RARE void run(index_t block, index_t split, char* accumulators) const {
    // The walker follows the operands and the position, but not the result.
    std::vector<track> tracks(loop_.begin(), loop_.end() - 1);
    for (track& t : tracks) t.start = plan_.start_of(loop_, t, block);
    loop task = loop_;
    task.tracks = tracks.data();
    --task.track_count;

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
    if (is_dense) task.extent[0] = plan_.results_in(loop_, block);

    const running_task running{*this, task, accumulators, 0};
    const cpu_kernel by_runs{&running, run_strided, run_dense, needs_.data(), update_.gatherers};
    const panel_walker walker(by_runs, task, plan_.panels);
    running.next_panel = walker.count() * split / plan_.splits;
    walker.run(running.next_panel, walker.count() * (split + 1) / plan_.splits);
  }

  /// Adds all terms of one group of a block, for a plan that `shares_one_row`.
  STRATA_PLAIN void run_group(index_t block, int group_row, char* accumulators) const {
    auto* const cursors =
        static_cast<cursor*>(__builtin_alloca(sizeof(cursor) * loop_.track_count));
    for (int k = 0; k < operands(); ++k) {
      const track& t = loop_.tracks[k];
      cursors[k] = {t.data, plan_.start_of(loop_, t, block), t.stride[0],
                    plan_.kept_rank < loop_.rank ? t.stride[plan_.kept_rank] : 0};
    }
    // Both the rows and a panel's groups are in the order in which the labels first appear.
    add(plan_.sorted.groups[group_row], cursors, plan_.results_in(loop_, block), accumulators);
  }

  char* row_of_group(char* accumulators, int group_row) const {
    return accumulators + group_row * plan_.width * accumulator_size_;
  }

 private:
  /// What the panel walker takes for a body.
  struct running_task {
    const group_panel_runner& runner;
    const loop& l;
    char* accumulators;
    mutable index_t next_panel;
  };

  int operands() const { return loop_.track_count - 2; }

  void add(const panel_group& group, cursor* cursors, index_t length, char* accumulators) const {
    add_listed_rows(update_, cursors, operands(), accumulators, length,
                    plan_.sorted.members.data() + group.first, group.count);
  }

  static void run_dense(const void* running, const cursor* given, index_t length, index_t rows,
                        bool) {
    const auto& task = *static_cast<const running_task*>(running);
    const group_panel_runner& runner = task.runner;
    const sorted_panels& sorted = runner.plan_.sorted;
    const index_t panel = task.next_panel++;
    auto* const cursors =
        static_cast<cursor*>(__builtin_alloca(sizeof(cursor) * runner.loop_.track_count));
    for (int k = 0; k < runner.operands(); ++k) cursors[k] = given[k];
    panel_prefetcher next(task.l, runner.plan_.panels, panel + 1);
    index_t done = 0;
    for (int k = sorted.panel_starts[panel]; k < sorted.panel_starts[panel + 1]; ++k) {
      const panel_group& group = sorted.groups[k];
      done += group.count;
      next.advance(done, rows);
      runner.add(group, cursors, length, runner.row_of_group(task.accumulators, group.group_row));
    }
  }

  /// Adds each run of positions with one label to the accumulator of its group.
  static bool run_strided(const void* running, const cursor* given, index_t length, index_t) {
    const auto& task = *static_cast<const running_task*>(running);
    const group_panel_runner& runner = task.runner;
    const int operands = runner.operands();
    auto* const cursors = static_cast<cursor*>(__builtin_alloca(sizeof(cursor) * (operands + 1)));
    for (int k = 0; k < operands; ++k) cursors[k] = given[k];
    const cursor& position = given[operands];
    const auto add_run = [&](int label, index_t start, index_t count) {
      for (int k = 0; k < operands; ++k) cursors[k].at = given[k].at + start * given[k].step;
      char* const accumulator = runner.row_of_group(task.accumulators, runner.plan_.row_of[label]);
      cursors[operands] = {accumulator, 0, 0, 0};
      runner.update_.strided(runner.update_.body, cursors, count, 1);
    };
    for_each_run_in_row(runner.labels_ + position.at, position.step, length, add_run);
    return true;
  }

  const cpu_kernel& update_;
  const loop& loop_;
  const cpu_group_plan& plan_;
  const int* labels_;
  int accumulator_size_;
  std::vector<track_needs> needs_;
};

/// Stores the accumulators of one block in the target. `accumulators_of(row)` gives a group's.
template <class Reducer, class Source>
void store_groups(const Reducer& r, const Source& accumulators_of, const loop& l,
                  const cpu_group_plan& plan, index_t block,
                  const group_target<typename Reducer::result>& to) {
  using R = typename Reducer::result;
  using A = typename Reducer::accumulator;
  const index_t count = plan.results_in(l, block);
  const index_t step = result_track(l).stride[0];
  index_t first = plan.start_of(l, result_track(l), block);
  for (const int row : plan.row_of) {
    const A* const from = row < 0 ? nullptr : reinterpret_cast<const A*>(accumulators_of(row));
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
  const erased_body<updates_type, listed_rows<updates_type>> update(updates, best_isa());
  threads = threads_for(l, threads);
  const cpu_group_plan plan =
      cpu_group_planner(l, labels, update.kernel.needs, sizeof(A), tuning).plan(threads);
  const group_panel_runner panels(update.kernel, l, plan, labels, sizeof(A));
  const column_reducer erased{&r, sizeof(A), loops::clear, flush_columns<Reducer>};

  const index_t count =
      (plan.shares_one_row ? 1 : plan.group_rows) * plan.width;  // accumulators of a task
  const index_t bytes = count * index_t{sizeof(A)};
  const auto store = [&](index_t block, char* accumulators) {
    const auto accumulators_of = [&](int row) {
      if (!plan.shares_one_row) return panels.row_of_group(accumulators, row);
      loops::clear(&r, accumulators, count);
      panels.run_group(block, row, accumulators);
      return accumulators;
    };
    store_groups(r, accumulators_of, l, plan, block, target);
  };
  const bool is_split = plan.splits > 1;
  const temp_buffer all(call, memory_kind::host, is_split ? plan.blocks * plan.splits * bytes : 0);
  parallel_for(plan.blocks * plan.splits, threads, [&](index_t begin, index_t end) {
    const temp_buffer own(call, memory_kind::host, is_split ? 0 : bytes);
    const auto run_tasks_with = [&](const auto& runner) {
      for (index_t task = begin; task < end; ++task) {
        char* const accumulators = is_split ? all.data() + task * bytes : own.data();
        loops::clear(&r, accumulators, count);
        if (count > 0) runner.run(task / plan.splits, task % plan.splits, accumulators);
        if (!is_split) store(task, accumulators);
      }
    };
    if (plan.shares_one_row) {
      for (index_t block = begin; block < end; ++block) store(block, own.data());
    } else if (!plan.strips.list.empty()) {
      run_tasks_with(strip_runner(call, r, b, l, plan));
    } else if (plan.columns.line_length > 0) {
      run_tasks_with(column_runner(call, erased, update.kernel, l, plan));
    } else {
      run_tasks_with(panels);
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
