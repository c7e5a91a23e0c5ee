// reduce and reduce_into: what a function returns for each index, combined by an operation.
#pragma once

#include "../expr/assign.hpp"
#include "../expr/math.hpp"
#include "passes.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

struct addition {
  template <class A, class B>
  STRATA_HD constexpr auto operator()(const A& a, const B& b) const -> decltype(a + b) {
    return a + b;
  }
  template <has_several A>
  STRATA_HD constexpr A operator()(const A& a, const A& b) const {
    return pairwise(*this, a, b);
  }
};

/// The type that sums of T are kept in: with 29 more bits, a float sum is as good as exact.
template <class T>
using wide_t = std::conditional_t<
    complex_number<T> && sizeof(T) == 2 * sizeof(float), typename with_parts<T, double>::type,
    std::conditional_t<number<T> && !std::is_integral_v<T> && !complex_number<T> && sizeof(T) < 8,
                       double, T>>;

/// The type in which `reduce` receives its result. A sum of signed integers has 64 bits, so that an
/// overflow of T can be reported.
template <class T, class Op>
using widened_result_t =
    std::conditional_t<std::is_same_v<Op, addition> && signed_integer<member_t<T>>,
                       typename members_of<T>::template with<long>, T>;

/// The type in which an operation combines values of type T.
template <class T, class Op>
using accumulator_t =
    std::conditional_t<is_one_of<Op, addition, extremum<false>, extremum<true>>,
                       typename members_of<T>::template with<std::conditional_t<
                           std::is_same_v<Op, addition>, wide_t<member_t<T>>, member_t<T>>>,
                       T>;

/// Throws error if the identity's type T cannot hold the result.
template <class T, class Op, class Gathered>
T checked_result([[maybe_unused]] const char* call, const Gathered& result) {
  if constexpr (std::is_same_v<T, widened_result_t<T, Op>>) {
  } else if constexpr (has_several<T>) {
    for (const long sum : result) checked_result<member_t<T>, Op>(call, sum);
  } else if (!fits_in<T>(result)) {
    fail<error>(call, ": the sum ", result, " does not fit the identity's type ",
                number_type_name<T>().c_str(), ": write the identity as 0L");
  }
  return static_cast<T>(result);
}

/// Whether elements R can take the results of an identity T. If not, compilation fails.
template <class R, class T>
constexpr bool check_destination() {
  using to = member_t<R>;
  using from = member_t<T>;
  if constexpr (std::is_const_v<R>) {
    static_assert(never<R>, "The destination's elements are const.");
  } else if constexpr (std::is_integral_v<to> && number<from> && !std::is_integral_v<from>) {
    static_assert(never<R>, "An integer out would round the floating results.");
  } else if constexpr (whole_number<to> && whole_number<from> && sizeof(to) < sizeof(from) &&
                       sizeof(from) == 8) {
    static_assert(never<R>, "A narrower integer out would cut the identity's 64-bit results.");
  } else {
    return true;
  }
  return false;
}

/// Whether an integer accumulator would change some terms. A sum wraps around alike for either
/// sign, but the least and the greatest depend on it.
template <class Accumulator, class Term, class Op>
constexpr bool changes_terms() {
  if constexpr (!whole_number<Accumulator> || !whole_number<Term> || is_bool<Accumulator>) {
    return false;
  } else if constexpr (is_one_of<std::remove_const_t<Op>, extremum<false>, extremum<true>>) {
    return integer_digits<Accumulator> < integer_digits<Term> ||
           (signed_integer<Term> && !signed_integer<Accumulator>);
  } else {
    return sizeof(Accumulator) < 8 && sizeof(Term) == 8;
  }
}

/// Takes the place of the view `out` in a reduction that returns its result.
template <class T>
struct returned {
  using space = void;
  static constexpr int rank = 0;
  T* data() const { return to; }
  T* to;
};

template <viewable A>
auto results_in(A& out) {
  return view_of(out);
}

/// Throws shape_error unless each extent of `out` is 1 or that of the loop.
template <class Out>
void check_results(const char* call, const loop& l, const Out& out) {
  index_t extents[max_rank];
  for (int d = 0; d < l.rank; ++d) extents[l.rank - 1 - d] = l.extent[d];
  for (int k = 0; k != Out::rank; ++k) {
    if (out.shape()[k] == 1 || out.shape()[k] == extents[k]) continue;
    fail<shape_error>(call, ": out has shape ", out.shape(),
                      ", but each extent must be 1 or that of the loop's shape ",
                      tuple_text{extents, l.rank});
  }
}

/// Whether an operation takes its values of type A as integers that cannot hold them.
template <class Op, class A>
constexpr bool truncates_operands() {
  if constexpr (whole_or_real<A>) {
    using too_small = std::conditional_t<real_number<A>, any_integer, narrower_than<sizeof(A)>>;
    return has_integer_parameter<Op, 0, too_small, const A&, const A&>() ||
           has_integer_parameter<Op, 1, too_small, const A&, const A&>();
  } else {
    return false;
  }
}

inline namespace STRATA_BUILD {

/// Reduces a loop into `out`: a view, a tiered array, or `returned` with a place that the executor
/// can write.
template <class S, int Tracks, class Executor, class Out, class Reducer, class Function,
          class... Operands>
void reduce_loop(shaped_loop<Tracks>& shaped, const Executor& on, const Out& out, const Reducer& r,
                 const Function& function, const Operands&... operands) {
  using space = typename Out::space;
  const char* const call = shaped.call;
  loop& l = shaped.l;
  track& results = result_track(l) = count_from(0);
  if constexpr (!std::is_void_v<space>) {
    check_results(call, l, out);
    if (out.empty()) return;
  }
  const reduce_work<Reducer, (Out::rank > 0)> work{
      {}, r, {reinterpret_cast<char*>(out.data()), true, 0}};
  if constexpr (tiered<Out>) {
    if (shaped.size == 0)
      return fill_tiered(call, on, out, static_cast<typename Out::value_type>(r.identity));
    run_loop<S, space>(shaped, on, into_tiered(work, out), function, operands...);
  } else {
    footprint whole;
    if constexpr (!std::is_void_v<space>) {
      describe<S::rank>(results, out, access::discard);
      whole = footprint_of(out);
      results.whole = &whole;
    }
    if (shaped.size > 0) return void(run_loop<S, space>(shaped, on, work, function, operands...));

    // With no terms, a loop over the results alone gives each the identity.
    for (int d = 0; d != S::rank; ++d) l.extent[d] = greater<index_t>(l.extent[d], 1);
    l.tracks = &results;
    l.track_count = 1;
    check_overlap(call, l);
    for (int d = 0; d != S::rank; ++d) l.extent[d] = results.stride[d] == 0 ? 1 : l.extent[d];
    submit<S::rank>(on, {call, l, false, host_could_see<space>()}, work, no_function{},
                    arguments<>{});
  }
}

/// Runs a reduction whose types are sound. If the GPU computes a returned value, this waits for it.
template <class S, class Executor, class Out, class Reducer, class Function, class... Operands>
void run_reduction(const char* call, const Executor& on, const Out& out, const Reducer& r,
                   const Function& function, const Operands&... operands) {
  if constexpr (compiled_by_nvcc && !Executor::on_gpu) S::mention_call();
  auto shaped = prepare_loop<1>(call, S{}, operands...);
  if constexpr (Executor::on_gpu && std::is_void_v<typename Out::space>) {
    call_scope scope(call, on);
    refuse_if_restricted(call, "wait for a value");
    pinned_buffer
        mailbox;  // a kernel that leaves the value in pinned memory is quicker than a copy
    Out place = out;
    if (gpu_in_use())
      place.to = reinterpret_cast<decltype(out.to)>(mailbox.claim(call, sizeof *out.to));
    reduce_loop<S>(shaped, on, place, r, function, operands...);
    scope.finish(true, false);
    if (this_thread.current != nullptr) wait_for_gpu(call);
    if (place.to != out.to) memcpy_fixed<sizeof *out.to>(out.to, place.to);
  } else {
    reduce_loop<S>(shaped, on, out, r, function, operands...);
  }
}

/// Checks the types of a reduction and runs it. `given` is an executor, or nullptr for the default.
template <class Given, class Out, class Reducer, class Function, class... Operands>
void checked_reduction(const char* call, const Given& given, const Out& out, const Reducer& r,
                       const Function& function, const Operands&... operands) {
  using S = signature<Function, indices_for<Operands...>, Operands...>;
  using Executor = chosen_executor<Given, typename Out::space, typename Operands::space...>;
  using A = typename Reducer::accumulator;
  using Op = decltype(r.op);
  if constexpr (!check_executor<Given, typename Out::space, typename Operands::space...>()) {
  } else if constexpr (!check_spaces<Executor, typename Out::space>()) {
  } else if constexpr (!S::template check<Executor>() || !check_function<Executor, Op>()) {
  } else if constexpr (Out::rank != 0 && Out::rank != S::rank) {
    static_assert(never<Out>, "out must have as many axes as the loop, or none.");
  } else if constexpr (!callable_with<const host_form_t<Op>, const A&, const A&>) {
    static_assert(never<Op>, "The operation must take two values of the identity's type.");
  } else if constexpr (truncates_operands<const host_form_t<Op>, A>()) {
    static_assert(
        never<Op>,
        "The operation's integer parameters would not hold values of the identity's type.");
  } else {
    using term = std::remove_cvref_t<typename S::template result<>>;
    if constexpr (std::is_integral_v<member_t<A>> && number<member_t<term>> &&
                  !std::is_integral_v<member_t<term>>) {
      static_assert(never<A>,
                    "An integer identity would round the function's floating results: write 0.0 or "
                    "0.0f.");
    } else if constexpr (changes_terms<member_t<A>, member_t<term>, Op>()) {
      static_assert(never<A>,
                    "The identity's type cannot hold all of the function's results: write it in "
                    "their type, as 0L.");
    } else if constexpr (!(std::is_aggregate_v<A> ? std::is_convertible_v<term, A>
                                                  : std::is_constructible_v<A, term>)) {
      static_assert(never<A>, "The function must return a value of the identity's type.");
    } else {
      run_reduction<S>(call, executor_or<Executor>(given), out, r, function, operands...);
    }
  }
}

/// Splits `args` into the operands, which are numbered I, and the function after them. Chooses the
/// accumulator's type, and runs the reduction.
template <class Given, class Out, class T, class Op, int... I, class... Args>
void split_and_reduce(const char* call, const Given& given, const Out& out, const T& identity,
                      const Op& op, std::integer_sequence<int, I...>, Args&... args) {
  using R = std::remove_pointer_t<decltype(out.data())>;
  using start = std::conditional_t<sizeof(member_t<R>) == sizeof(long), widened_result_t<T, Op>, T>;
  using A = accumulator_t<start, Op>;
  using held_op = std::remove_cvref_t<decltype(callable(op))>;
  const reducer<A, R, held_op, identity_function> r{static_cast<A>(identity), callable(op), {}};
  if constexpr (!check_destination<R, T>()) {
  } else if constexpr (check_operands<decltype(detail::nth<I>(args...))...>()) {
    checked_reduction(call, given, out, r, callable(detail::nth<sizeof...(I)>(args...)),
                      as_operand(detail::nth<I>(args...))...);
  }
}

/// `reduce`, where `given` is an executor or nullptr.
template <class Given, class T, class Op, class First, class... Rest>
T reduce_to_value(const Given& given, const T& identity, const Op& op, First& first,
                  Rest&... rest) {
  if constexpr (any_on_grid<First, Rest...>) {
    return reduce_in_region(grid_tag{}, given, identity, op, first, rest...);
  } else {
    widened_result_t<T, Op> result = identity;
    split_and_reduce("reduce", given, returned<widened_result_t<T, Op>>{&result}, identity, op,
                     indices_for<Rest...>(), first, rest...);
    return checked_result<T, Op>("reduce", result);
  }
}

/// `reduce_into`, where `given` is an executor or nullptr.
template <class Given, class Out, class T, class Op, class First, class... Rest>
void reduce_to_array(const Given& given, Out& out, const T& identity, const Op& op, First& first,
                     Rest&... rest) {
  if constexpr (any_on_grid<First, Rest...>) {
    reduce_region_into(grid_tag{}, given, results_in(out), identity, op, first, rest...);
  } else {
    split_and_reduce("reduce_into", given, results_in(out), identity, op, indices_for<Rest...>(),
                     first, rest...);
  }
}

}  // namespace STRATA_BUILD
}  // namespace detail

/// `a + b`, as an operation for `reduce`. Floats are added in double precision, and std::arrays
/// member by member.
STRATA_CONSTANT detail::addition plus{};

inline namespace STRATA_BUILD {

/// `reduce([executor,] identity, op, operands..., function)` is foreach, with the function's
/// results combined by `op`, which must be associative and commutative and have that identity.
template <detail::executor Executor, class T, class Op, class First, class... Rest>
  requires(!detail::iterator_like<First>)
T reduce(const Executor& on, const T& identity, const Op& op, First&& first, Rest&&... rest) {
  return detail::reduce_to_value(on, identity, op, first, rest...);
}

template <class T, class Op, class First, class... Rest>
  requires(!detail::executor<T> && !detail::iterator_like<Op>)
T reduce(const T& identity, const Op& op, First&& first, Rest&&... rest) {
  return detail::reduce_to_value(nullptr, identity, op, first, rest...);
}

/// Like `reduce`, but it overwrites `out` with the results. The axes on which `out` has extent 1
/// are reduced, or all axes if it has rank 0. Throws shape_error or overlap_error before anything
/// is changed; messages call `out` operand 0.
template <detail::executor Executor, detail::stored Out, class T, class Op, class First,
          class... Rest>
void reduce_into(const Executor& on, Out&& out, const T& identity, const Op& op, First&& first,
                 Rest&&... rest) {
  detail::reduce_to_array(on, out, identity, op, first, rest...);
}

template <detail::stored Out, class T, class Op, class First, class... Rest>
void reduce_into(Out&& out, const T& identity, const Op& op, First&& first, Rest&&... rest) {
  detail::reduce_to_array(nullptr, out, identity, op, first, rest...);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI
