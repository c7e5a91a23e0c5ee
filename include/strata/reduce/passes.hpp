// reduce_work: a reduction as a kind of work. It runs one or more passes on any back end.
#pragma once

#include "../loop/submit.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Wraps a reduction's function so that it stores its result in an extra first argument.
template <class Function>
struct storing {
  Function function;

  STRATA_ANY_SIDE
  template <class A, class... Args>
  STRATA_HD void operator()(A& term, Args&... args) const {
    term = static_cast<A>(function(args...));
  }
};

/// The passes of one reduction on one back end. Without KeepsAxes, there is a single result.
template <class Backend, class Reducer, bool KeepsAxes>
struct reduction_passes {
  using A = typename Reducer::accumulator;

  /// Reduces a simplified loop. Where several thread blocks or tasks share a result, each leaves an
  /// accumulator and a further pass reduces those. So the order of the terms is always the same.
  template <class Body>
  void reduce(const Body& b, const loop& given, const reduce_target& target) const {
    track tracks[Body::tracks + 1];
    for (int k = 0; k <= Body::tracks; ++k) tracks[k] = given.tracks[k];
    loop l = given;
    l.tracks = tracks;

    const int axis = backend.axis_to_halve(l);
    if (axis >= 0 && !is_reduced(l, axis))
      return visit_halves(l, axis, [&] { reduce(b, l, target); });
    decltype(backend.template plan_reduction<KeepsAxes>(r, b, l)) plan{};
    if (axis < 0) plan = backend.template plan_reduction<KeepsAxes>(r, b, l);
    if (plan.splits == 1) return backend.template reduce<KeepsAxes>(call, r, b, l, plan, target);

    further_pass next(l, sizeof(A), axis < 0 ? plan.splits : 2);
    const temp_buffer partials(call, Backend::memory, next.bytes());
    reduce_target to{partials.data(), false, next.row()};
    if (axis < 0) {
      backend.template reduce<KeepsAxes>(call, r, b, l, plan, to);
    } else {
      visit_halves(l, axis, [&] {
        reduce(b, l, to);
        to.data += next.bytes() / 2;
      });
    }
    reduce(partial_body<A>{}, next.over(partials.data()), target);
  }

  /// Reduces what a function returns.
  template <class Function, class... Slots>
  void reduce_calls(loop& l, const reduce_target& target, const Function& function,
                    const Slots&... slots) const {
    using body_type = body<Function, Slots...>;
    if constexpr (Backend::ordered || body_type::has_subarrays) {
      // The reduction kernels cannot make these calls. So an ordinary loop stores every term first.
      further_pass next(l, sizeof(A), 0);
      const temp_buffer terms(call, Backend::memory, next.bytes());
      track& t = result_track(l);
      for (int d = 0; d < l.rank; ++d) t.stride[d] *= sizeof(A);
      t.data = terms.data();
      t.size = sizeof(A);
      t.mode = access::discard;
      using term = slot<-1, body_type::tracks, element<A, access::discard>>;
      backend.run(call, make_body(storing<Function>{function}, term{}, slots...), l);
      reduce(partial_body<A>{}, next.over(terms.data()), target);
    } else {
      reduce(make_body(function, slots...), l, target);
    }
  }

  /// Reduces accumulators that earlier calls have left in the loop's first track. If the loop has
  /// only the track of its results, those all get the identity.
  void reduce_accumulators(loop l, const reduce_target& target) const {
    track tracks[2] = {*l.tracks, result_track(l)};
    const temp_buffer identity(call, Backend::memory, l.track_count == 1 ? sizeof(A) : 0);
    if (l.track_count == 1) {
      identity.set(call, &r.identity, sizeof(A));
      tracks[0] = {identity.data(), 0, {}, sizeof(A), access::read, false, 0};
    }
    l.tracks = tracks;
    l.track_count = 2;
    reduce(partial_body<A>{}, l, target);
  }

  const char* call;
  const Backend& backend;
  Reducer r;
};

/// Takes the place of the function to ask for `reduce_accumulators`.
struct no_function {};

/// Reduces what the function returns into the loop's last track.
template <class Reducer, bool KeepsAxes>
struct reduce_work : compiled_work {
  using accumulator = typename Reducer::accumulator;
  using result = typename Reducer::result;

  /// The last track has been checked for overlap as memory. From here on it counts results.
  STRATA_RARE static void adjust_tracks(const loop& l) {
    track& t = result_track(l);
    track count = count_from(0);
    for (int d = 0; d < l.rank && t.is_memory(); ++d) count.stride[d] = t.stride[d] / t.size;
    t = count;
  }

  template <class Backend, class Function, class... Slots>
  bool run(const Backend& backend, const prepared_loop& p,
           [[maybe_unused]] const Function& function,
           [[maybe_unused]] const arguments<Slots...>& slots) const {
    using op_form = std::remove_cvref_t<decltype(form_for<Backend>(r.op))>;
    const reduction_passes<Backend, reducer<accumulator, result, op_form, decltype(r.finish)>,
                           KeepsAxes>
        passes{p.call, backend, {r.identity, form_for<Backend>(r.op), r.finish}};
    if constexpr (std::is_same_v<Function, no_function>) {
      passes.reduce_accumulators(p.l, target);
    } else if constexpr (Backend::on_gpu) {
      passes.reduce_calls(p.l, target, device_side::form(function),
                          slot_for<Backend>(p.call, argument_of<Slots>(slots))...);
    } else {
      passes.reduce_calls(p.l, target, form_for<Backend>(function), argument_of<Slots>(slots)...);
    }
    return true;
  }

  Reducer r;
  reduce_target target;
};

}  // namespace strata::inline STRATA_ABI::detail
