// The passes of a reduction, and what each back end contributes to them.
#pragma once

#include "../cpu/reduce.hpp"
#include "../loop/submit.hpp"

namespace strata::inline STRATA_ABI::detail {

template <bool Ordered>
struct cpu_folder {
  static constexpr bool ordered = Ordered;
  static constexpr const copier& copies = host_copier;
  int threads;

  static int axis_to_halve(const loop&) { return -1; }

  template <class Reducer, class Body>
  cpu_reduce_plan plan(const Reducer& r, const Body&, loop& l) const {
    return plan_cpu_reduce(l, sizeof r.identity, {});
  }
  template <class Reducer, class Body>
  void fold(const char*, const Reducer& r, const Body& b, const loop& l, const cpu_reduce_plan& p,
            const reduce_target& target) const {
    reduce_on_cpu(r, b, l, p, target, threads);
  }
  template <class Body>
  void run(const char*, const Body& b, loop& l) const {
    if constexpr (Ordered) {
      run_in_order(b, l);
    } else {
      run_on_cpu(b, l, threads);
    }
  }
};

#ifdef __CUDACC__
template <int Rank, bool Keeps>
struct gpu_folder {
  static constexpr bool ordered = false;
  static constexpr const copier& copies = gpu_copier<Rank>;

  static int axis_to_halve(const loop& l) {
    return axis_to_split(l, default_gpu_tuning.offset_limit);
  }

  template <class Reducer, class Body>
  gpu_reduce_plan plan(const Reducer&, const Body&, loop& l) const {
    return plan_gpu_reduce(l, reduce_kernels_of<reduce_variants<Reducer, Body, Rank, Keeps>>, {});
  }
  template <class Reducer, class Body>
  void fold(const char* call, const Reducer& r, const Body& b, const loop& l,
            const gpu_reduce_plan& p, const reduce_target& target) const {
    reduce_on_gpu<reduce_variants<Reducer, Body, Rank, Keeps>>(call, r, b, l, p, target);
  }
  template <class Body>
  void run(const char* call, const Body& b, loop& l) const {
    run_on_gpu<Rank>(call, b, l);
  }
};
#endif

/// Reduces a simplified loop. Where several blocks or tasks share a result, each leaves an
/// accumulator and a further pass reduces those, so the order of the terms is always the same.
template <class Folder, class Reducer, class Body>
void fold_loop(const char* call, const Folder& folder, const Reducer& r, const Body& b,
               const loop& given, const reduce_target& target) {
  using A = typename Reducer::accumulator;
  track tracks[Body::tracks + 1];
  for (int k = 0; k <= Body::tracks; ++k) tracks[k] = given.tracks[k];
  loop l = given;
  l.tracks = tracks;

  const int axis = folder.axis_to_halve(l);
  if (axis >= 0 && !is_reduced(l, axis)) {
    return visit_halves(l, axis, [&] { fold_loop(call, folder, r, b, l, target); });
  }
  decltype(folder.plan(r, b, l)) plan{};
  if (axis < 0) plan = folder.plan(r, b, l);
  if (plan.splits == 1) return folder.fold(call, r, b, l, plan, target);

  further_pass next(l, sizeof(A), axis < 0 ? plan.splits : 2);
  const temp_buffer partials(call, Folder::copies.kind, next.bytes());
  reduce_target to{partials.data(), false, next.row()};
  if (axis < 0) {
    folder.fold(call, r, b, l, plan, to);
  } else {
    visit_halves(l, axis, [&] {
      fold_loop(call, folder, r, b, l, to);
      to.data += next.bytes() / 2;
    });
  }
  fold_loop(call, folder, r, partial_body<A>{}, next.over(partials.data()), target);
}

template <class Function>
struct storing {
  Function function;

  STRATA_ANY_SIDE
  template <class A, class... Args>
  STRATA_HD void operator()(A& term, Args&... args) const {
    term = static_cast<A>(function(args...));
  }
};

/// Turns the last track, which overlap checks saw as memory, into a count of results.
STRATA_RARE void count_results(const loop& l) {
  track& t = result_track(l);
  track count = count_from(0);
  for (int d = 0; d < l.rank && t.is_memory(); ++d) count.stride[d] = t.stride[d] / t.size;
  t = count;
}

/// Runs a checked reduction.
template <class Folder, class Reducer, class Function, class... Slots>
void fold_job(const Folder& folder, const prepared_loop& j, const Reducer& r,
              const reduce_target& out, const Function& function, const Slots&... slots) {
  using A = typename Reducer::accumulator;
  using body_type = body<Function, Slots...>;
  const alias_copies copies(j.call, j.l, j.any_aliased, Folder::copies);
  count_results(j.l);
  Folder::ordered ? merge_axes(j.l) : simplify(j.l);
  if constexpr (Folder::ordered || body_type::has_subarrays) {
    // These calls need a loop of their own kind, which leaves one term for each.
    further_pass next(j.l, sizeof(A), 0);
    const temp_buffer terms(j.call, Folder::copies.kind, next.bytes());
    track& t = result_track(j.l);
    for (int d = 0; d < j.l.rank; ++d) t.stride[d] *= sizeof(A);
    t.data = terms.data();
    t.size = sizeof(A);
    t.mode = access::discard;
    folder.run(j.call,
               make_body(storing<Function>{function},
                         slot<-1, body_type::tracks, element<A, access::discard>>{}, slots...),
               j.l);
    fold_loop(j.call, folder, r, partial_body<A>{}, next.over(terms.data()), out);
  } else {
    fold_loop(j.call, folder, r, make_body(function, slots...), j.l, out);
  }
}

/// Reduces a loop with no function. Its tracks are one of accumulators and the results', or with no
/// terms only the results', which then get the identity.
template <class Folder, class Reducer>
void fold_accumulators(const Folder& folder, const prepared_loop& j, const Reducer& r,
                       const reduce_target& out) {
  using A = typename Reducer::accumulator;
  count_results(j.l);
  track tracks[2] = {*j.l.tracks, result_track(j.l)};
  const temp_buffer identity(j.call, Folder::copies.kind, j.l.track_count == 1 ? sizeof(A) : 0);
  if (j.l.track_count == 1) {
    identity.set(j.call, &r.identity);
    tracks[0] = {identity.data(), 0, {}, sizeof(A), access::read, false, 0};
  }
  loop l = j.l;
  l.tracks = tracks;
  l.track_count = 2;
  merge_axes(l);
  fold_loop(j.call, folder, r, partial_body<A>{}, l, out);
}

/// As an executor, reduces what the function returns into the loop's last track. With no function,
/// it calls `fold_accumulators`. Without Keeps, there is one result.
template <class Executor, class Reducer, bool Keeps>
struct reducing : executor_base {
  static constexpr bool on_gpu = Executor::on_gpu;
  const Executor& on;
  const Reducer& reducer;
  char* out;
  bool returns;          // whether `out` is a variable of the caller's
  bool finishes = true;  // whether `out` gets results, or accumulators

  reduce_target target() const { return {out, finishes, 0}; }
};

template <class Folder, class Reducer, class Op, class... Arguments>
void fold_with(const Folder& folder, const prepared_loop& j, const Reducer& r, const Op& op,
               const reduce_target& out, const Arguments&... arguments) {
  const reducer<typename Reducer::accumulator, typename Reducer::result, Op, decltype(r.finish)>
      for_side{r.identity, op, r.finish};
  if constexpr (sizeof...(Arguments) == 0) {
    fold_accumulators(folder, j, for_side, out);
  } else {
    fold_job(folder, j, for_side, out, arguments...);
  }
}

struct no_function {};

/// The work of a reduction on the CPU.
template <bool Ordered, bool OnGpu>
struct fold_on_host {
  int threads;
  reduce_target out;

  template <class Reducer, class Function, class... Slots>
  void operator()([[maybe_unused]] const prepared_loop& j, [[maybe_unused]] const Reducer& r,
                  [[maybe_unused]] const Function& f,
                  [[maybe_unused]] const Slots&... slots) const {
#ifndef __CUDA_ARCH__  // as in execute_on_cpu
    const cpu_folder<Ordered> folder{threads};
    if constexpr (std::is_same_v<Function, no_function>) {
      fold_with(folder, j, r, cpu_form<OnGpu>(r.op), out);
    } else {
      fold_with(folder, j, r, cpu_form<OnGpu>(r.op), out, cpu_form<OnGpu>(f), slots...);
    }
#endif
  }
};

template <int Rank, class Reducer, bool Keeps, class... Arguments>
void execute(const reducing<serial_executor, Reducer, Keeps>& how, const prepared_loop& j,
             const Arguments&... arguments) {
  const loop_scope scope(how.on, j);
  fold_on_host<true, false>{1, how.target()}(j, how.reducer, arguments...);
}

template <int Rank, class Reducer, bool Keeps, class... Arguments>
void execute(const reducing<cpu_executor, Reducer, Keeps>& how, const prepared_loop& j,
             const Arguments&... arguments) {
  const loop_scope scope(how.on, j);
  fold_on_host<false, false>{how.on.thread_count, how.target()}(j, how.reducer, arguments...);
}

inline namespace STRATA_BUILD {

template <int Rank, class Reducer, bool Keeps, class Function, class... Slots>
void execute(const reducing<gpu_executor, Reducer, Keeps>& how, const prepared_loop& j,
             const Function& f, const Slots&... slots) {
  loop_scope scope(how.on, j);
  if (how.returns) refuse_if_restricted(j.call, "wait for a value");
#ifdef __CUDACC__
  if (gpu_in_use()) {
    constexpr int size = sizeof(typename Reducer::result);
    pinned_buffer mailbox;  // a kernel that leaves the value there is quicker than a copy
    reduce_target out = how.target();
    if (how.returns) out.data = mailbox.claim(j.call, size);
    const gpu_folder<Rank, Keeps> folder;
    if constexpr (std::is_same_v<Function, no_function>) {
      fold_with(folder, j, how.reducer, device_form(how.reducer.op), out);
    } else {
      fold_with(folder, j, how.reducer, device_form(how.reducer.op), out, device_side::form(f),
                for_kernel(j.call, slots)...);
    }
    scope.finish(j.waits || how.returns, checks_enabled);
    if (!how.returns) return;
    if (state_of(how.on) != nullptr) wait_for_gpu(j.call);
    return memcpy_fixed<size>(how.out, out.data);
  }
#endif
  stand_in(j, fold_on_host<false, true>{0, how.target()}, how.reducer, host_form(f), slots...);
  scope.finish(j.waits, false);
  if (how.returns) wait_for_gpu(j.call);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail
