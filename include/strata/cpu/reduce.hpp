// Runs one pass of a reduction on the CPU. This header has the loops that are compiled for each
// reducer and function, and reduce_tasks.hpp the code that calls them.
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
  share(plan.tasks, team_for(l, threads), [&](index_t begin, index_t end) {
    const task_runner runner(kernel, l, plan, target);
    for (index_t task = begin; task < end; ++task) runner.run(task);
  });
}

/// The loops of a cpu_reducer that depend on the reducer alone.
template <class Reducer>
struct reducer_loops {
  using A = typename Reducer::accumulator;

  STRATA_VECTORISED static void clear(const void* r, char* accumulators, index_t count) {
    const A identity = static_cast<const Reducer*>(r)->identity;
    for (index_t i = 0; i < count; ++i) reinterpret_cast<A*>(accumulators)[i] = identity;
  }

  STRATA_VECTORISED static void merge(const void* r, char* accumulators, index_t groups,
                                      index_t turns, index_t width) {
    const auto op = static_cast<const Reducer*>(r)->op;
    for (index_t group = 0; group < groups; ++group) {
      A* const a = reinterpret_cast<A*>(accumulators) + group * turns * width;
      for (index_t half = turns / 2 * width; half >= width; half /= 2) {
        for (index_t i = 0; i < half; ++i) {
          a[i] = static_cast<A>(op(std::as_const(a[i]), std::as_const(a[i + half])));
        }
      }
    }
  }

  template <class Stored, bool Finishes>
  STRATA_VECTORISED static void store_results(const void* r, const cursor* c, index_t length,
                                              index_t rows, bool) {
    const auto finish = static_cast<const Reducer*>(r)->finish;
    const index_t step = c[0].step / index_t{sizeof(Stored)};
    const index_t from_step = c[1].step / index_t{sizeof(A)};
    for (index_t row = 0; row < rows; ++row) {
      auto* const to = reinterpret_cast<Stored*>(c[0].data + c[0].at + row * c[0].row_step);
      const A* const from = reinterpret_cast<A*>(c[1].data + c[1].at + row * c[1].row_step);
      for (index_t i = 0; i < length; ++i) {
        if constexpr (Finishes) {
          to[i * step] = static_cast<Stored>(finish(from[i * from_step]));
        } else {
          to[i * step] = from[i * from_step];
        }
      }
    }
  }
};

/// Turns a reduction's function into that of an ordinary loop, whose first argument is the
/// accumulator.
template <class Function, class Op>
struct accumulating {
  Function function;
  Op op;

  template <class A, class... Args>
  STRATA_INLINE void operator()(A& so_far, Args&... args) const {
    const auto term = static_cast<A>(function(args...));
    so_far = static_cast<A>(op(std::as_const(so_far), term));
  }
};

/// The vectorised loop of a reduction whose function only reads. Where the rows of a panel share
/// their accumulators it adds four rows at a time. That saves loads and stores of accumulators, and
/// keeps more memory streams in flight.
template <class Body>
struct stacked_rows;

template <class Function, class Accumulator, class... Slots>
struct stacked_rows<body<Function, Accumulator, Slots...>> {
  using body_type = body<Function, Accumulator, Slots...>;
  static constexpr int stack = 4;

  template <isa Set>
  STRATA_INLINE static void run(const void* b, const cursor* cursors, index_t length, index_t rows,
                                bool) {
    const body_type local = *static_cast<const body_type*>(b);
    // The four rows come from different quarters of the panel, because neighbouring short rows
    // would confuse the prefetcher.
    const index_t quarter = cursors[Accumulator::track].row_step == 0 ? rows / stack : 0;
    cursor at[stack][body_type::tracks];
    for (int r = 0; r != stack && quarter > 0; ++r) {
      for (int k = 0; k != body_type::tracks; ++k) {
        at[r][k] = {cursors[k].data, cursors[k].at + r * quarter * cursors[k].row_step,
                    cursors[k].step, cursors[k].row_step};
      }
    }
    for (index_t row = 0; row < quarter; ++row) {
      STRATA_INDEPENDENT
      for (index_t i = 0; i < length; ++i) {
        call_argument<Accumulator, true> so_far({}, at[0], i);
        add_rows(local, so_far.get(), at, i, std::make_integer_sequence<int, stack>());
        so_far.store();
      }
      for (int r = 0; r != stack; ++r) {
        for (cursor& c : at[r]) c.at += c.row_step;
      }
    }
    // The rows that are left over, or all of them if they share no accumulators.
    dense_rows<body_type>::template run<Set>(b, quarter > 0 ? at[stack - 1] : cursors, length,
                                             rows - stack * quarter, false);
  }

 private:
  template <class A>
  STRATA_INLINE static void add_row(const body_type& b, A& so_far, const cursor* at, index_t i) {
    b.function(so_far, call_argument<Slots, true>(argument_of<Slots>(b), at, i).get()...);
  }
  template <class A, class Cursors, int... R>
  STRATA_INLINE static void add_rows(const body_type& b, A& so_far, const Cursors& at, index_t i,
                                     std::integer_sequence<int, R...>) {
    (add_row(b, so_far, at[R], i), ...);
  }
};

/// The inner loop of a `direct` plan. It reduces each short row to a result, with the accumulator
/// in registers.
template <class Reducer, class Body>
struct row_reducer;

template <class Reducer, class Function, class... Slots>
struct row_reducer<Reducer, body<Function, Slots...>> {
  using A = typename Reducer::accumulator;
  using R = typename Reducer::result;
  using stray_check = throw_at_once<body<Function, Slots...>>;
  Reducer reducer;
  body<Function, Slots...> terms;
  reduce_target target;

  STRATA_VECTORISED static bool run(const void* self, const cursor* cursors, index_t length,
                                    index_t rows) {
    const row_reducer local = *static_cast<const row_reducer*>(self);
    const stray_check check_strays{&static_cast<const row_reducer*>(self)->terms};
    cursor at[tracks + 1];
    for (int k = 0; k != tracks + 1; ++k)
      at[k] = {cursors[k].data, cursors[k].at, cursors[k].step, cursors[k].row_step};
    // Several rows share the cost of one short loop.
    for (; rows >= stack; rows -= stack)
      local.reduce_rows(check_strays, at, length, std::make_integer_sequence<int, stack>());
    for (; rows > 0; --rows)
      local.reduce_rows(check_strays, at, length, std::integer_sequence<int, 0>());
    return true;
  }

 private:
  static constexpr int tracks = body<Function, Slots...>::tracks;
  static constexpr int stack =
      body<Function, Slots...>::has_subarrays || body<Function, Slots...>::has_windows ? 1 : 4;

  /// Reduces the next `sizeof...(Row)` rows, stores their results and moves the cursors past them.
  template <int... Row>
  STRATA_INLINE void reduce_rows(stray_check check_strays, cursor* at, index_t length,
                                 std::integer_sequence<int, Row...>) const {
    A so_far[] = {(void(Row), reducer.identity)...};
    for (index_t i = 0; i < length; ++i) (add(check_strays, so_far[Row], at, Row, i), ...);
    const cursor& result = at[tracks];
    if (target.finishes) {
      ((reinterpret_cast<R*>(target.data)[result.at + Row * result.row_step] =
            static_cast<R>(reducer.finish(std::as_const(so_far[Row])))),
       ...);
    } else {
      ((reinterpret_cast<A*>(target.data)[result.at + Row * result.row_step] = so_far[Row]), ...);
    }
    for (int k = 0; k != tracks + 1; ++k) at[k].at += index_t{sizeof...(Row)} * at[k].row_step;
  }

  STRATA_INLINE void add(stray_check check_strays, A& so_far, const cursor* first, int row,
                         index_t i) const {
    cursor at[tracks + 1];
    for (int k = 0; k != tracks; ++k)
      at[k] = {first[k].data, first[k].at + row * first[k].row_step, first[k].step, 0};
    const accumulating<const Function&, const decltype(reducer.op)&> update{terms.function,
                                                                            reducer.op};
    call_and_store(
        check_strays, [&](auto&... arguments) { update(so_far, arguments...); },
        call_argument<Slots, false>(argument_of<Slots>(terms), at, i, false)...);
  }
};

/// Shares the rows of a `direct` plan among the threads. No row is cut.
STRATA_RARE void run_whole_rows(const cpu_kernel& kernel, const loop& l, int threads) {
  threads = team_for(l, threads);
  const index_t rows =
      clamped<index_t>(largest_panel(l, threads, {}) / l.extent[0], 1, l.extent[1]);
  const panel_walker walker(kernel, l, {cpu_path::strided, l.extent[0], rows, false, false});
  share(walker.count(), threads, [&](index_t begin, index_t end) { walker.run(begin, end); });
}

/// Runs one planned pass. If `threads` is 0, the size of the loop decides their number.
template <class Reducer, class Function, class... Slots>
void reduce_on_cpu(const Reducer& r, const body<Function, Slots...>& b, const loop& l,
                   const cpu_reduce_plan& plan, const reduce_target& target, int threads,
                   isa set = best_isa()) {
  using body_type = body<Function, Slots...>;
  using A = typename Reducer::accumulator;
  using R = typename Reducer::result;
  using loops = reducer_loops<Reducer>;
  if (plan.direct) {  // a direct plan has only one split
    const row_reducer<Reducer, body_type> direct{r, b, target};
    return run_whole_rows({&direct, direct.run, nullptr, nullptr, nullptr}, l, threads);
  }
  const auto updates =
      make_body(accumulating<Function, decltype(r.op)>{b.function, r.op},
                slot<-1, body_type::tracks, element<A, access::write>>{}, argument_of<Slots>(b)...);
  using updates_type = std::remove_const_t<decltype(updates)>;
  using rows = std::conditional_t<body_type::has_windows || (is_written<Slots> || ...),
                                  dense_rows<updates_type>, stacked_rows<updates_type>>;
  const erased<updates_type, std::conditional_t<is_partial<body_type>, void, rows>> update(updates,
                                                                                           set);
  run_tasks({&r, sizeof(A), static_cast<int>(target.finishes ? sizeof(R) : sizeof(A)), loops::clear,
             loops::merge,
             target.finishes ? loops::template store_results<R, true>
                             : loops::template store_results<A, false>,
             update.kernel},
            l, plan, target, threads);
}

}  // namespace strata::inline STRATA_ABI::detail
