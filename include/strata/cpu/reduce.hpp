// Runs one pass of a reduction on the CPU. This header has the loops that are compiled for each
// reducer and function, and reduce_tasks.hpp the code that calls them.
#pragma once

#include "reduce_tasks.hpp"

namespace strata::inline STRATA_ABI::detail {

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

  // This is not STRATA_INLINE, which would hide the function from GCC when it orders its work. See
  // `multiversioned::mention_calls`.
  template <class A, class... Args>
  STRATA_FLAT void operator()(A& so_far, Args&... args) const {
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
      add_stack(local, at, length);
      for (int r = 0; r != stack; ++r) {
        for (cursor& c : at[r]) c.at += c.row_step;
      }
    }
    // The rows that are left over, or all of them if they share no accumulators.
    dense_rows<body_type>::template run<Set>(b, quarter > 0 ? at[stack - 1] : cursors, length,
                                             rows - stack * quarter, false);
  }

  /// Adds the rows at which the sets of cursors are.
  STRATA_INLINE static void add_stack(const body_type& b,
                                      const cursor (&at)[stack][body_type::tracks],
                                      index_t length) {
    STRATA_INDEPENDENT
    for (index_t i = 0; i < length; ++i) {
      call_argument<Accumulator, true> so_far({}, at[0], i);
      add_rows(b, so_far.get(), at, i, std::make_integer_sequence<int, stack>());
      so_far.store();
    }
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
  const erased_body<updates_type, std::conditional_t<is_partial<body_type>, void, rows>> update(
      updates, set);
  run_tasks({&r, sizeof(A), static_cast<int>(target.finishes ? sizeof(R) : sizeof(A)), loops::clear,
             loops::merge,
             target.finishes ? loops::template store_results<R, true>
                             : loops::template store_results<A, false>,
             update.kernel},
            l, plan, target, threads);
}

}  // namespace strata::inline STRATA_ABI::detail
