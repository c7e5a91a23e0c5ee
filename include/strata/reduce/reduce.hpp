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
};

/// The type that sums of T are kept in: with 29 more bits, a float sum is as good as exact.
template <class T>
using wide_t = std::conditional_t<
    complex_number<T> && sizeof(T) == 2 * sizeof(float), typename with_parts<T, double>::type,
    std::conditional_t<number<T> && !std::is_integral_v<T> && !complex_number<T> && sizeof(T) < 8,
                       double, T>>;

/// What `reduce` gathers its result in. A sum of signed integers has 64 bits, so that an overflow
/// of T can be reported.
template <class T, class Op>
using gathered_t = std::conditional_t<std::is_same_v<Op, addition> && signed_integer<T>, long, T>;

/// Throws error if the identity's type T cannot hold the result.
template <class T, class Gathered>
T checked_result(const Gathered& result) {
  if constexpr (!std::is_same_v<T, Gathered>) {
    if (!fits_in<T>(result)) {
      fail<error>("reduce: the sum ", result, " does not fit the identity's type ",
                  number_type_name<T>().c_str(), ": write the identity as 0L");
    }
  }
  return static_cast<T>(result);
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

/// What stands for `out` when the result is returned.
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

/// Reduces a loop whose types are sound into `out`: a view, `returned` or a tiered array.
template <class S, class Executor, class Out, class Reducer, class Function, int... I,
          class... Operands>
void run_reduction(const char* call, const Executor& on, const Out& out, const Reducer& r,
                   const Function& function, std::integer_sequence<int, I...> all,
                   const Operands&... operands) {
  using space = typename Out::space;
  constexpr int count = (1 + ... + tracks_in<S::rank, Operands>);
  track tracks[count];
  loop l{S::rank, {}, tracks, count};
  const index_t size = shape_loop<S>(call, l, all, operands...);

  track& results = tracks[count - 1] = count_from(0);
  if constexpr (!std::is_void_v<space>) {
    check_results(call, l, out);
    if (out.empty()) return;
  }
  const reducing<plain_executor<Executor>, Reducer, (Out::rank > 0)> how{
      {}, on, r, reinterpret_cast<char*>(out.data()), std::is_void_v<space>};
  if constexpr (tiered<Out>) {
    if (size == 0) return fill_with_identity(call, how, out);
    run_loop<S, space>(call, l, into_tiers(how, out), function, all, operands...);
  } else {
    footprint whole;
    if constexpr (!std::is_void_v<space>) {
      describe<S::rank>(results, out, access::discard);
      whole = footprint_of(out);
      results.whole = &whole;
    }
    if (size > 0) {
      run_loop<S, space>(call, l, how, function, all, operands...);
      return;
    }
    for (int d = 0; d != S::rank; ++d) l.extent[d] = l.extent[d] == 0 ? 1 : l.extent[d];
    loop kept = l;
    kept.tracks = &results;
    kept.track_count = 1;
    check_overlap(call, kept);
    for (int d = 0; d != S::rank; ++d) kept.extent[d] = results.stride[d] == 0 ? 1 : l.extent[d];
    execute<S::rank>(how, {call, kept, false, host_could_see<space>()}, no_function{});
  }
}

/// Checks the types of a reduction and runs it.
template <class Executor, class Out, class Reducer, class Function, class... Operands>
void checked_reduction(const char* call, const Executor& on, const Out& out, const Reducer& r,
                       const Function& function, const Operands&... operands) {
  using S = signature<Function, indices_for<Operands...>, Operands...>;
  using A = typename Reducer::accumulator;
  using Op = decltype(r.op);
  if constexpr (Executor::on_gpu && !has_kernels) {
    static_assert(never<Function>, "This call needs a GPU kernel, so compile this file with nvcc.");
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
    if constexpr (std::is_integral_v<A> && number<term> && !std::is_integral_v<term>) {
      static_assert(never<A>,
                    "An integer identity would round the function's floating results: write 0.0 or "
                    "0.0f.");
    } else if constexpr (changes_terms<A, term, Op>()) {
      static_assert(never<A>,
                    "The identity's type cannot hold all of the function's results: write it in "
                    "their type, as 0L.");
    } else if constexpr (!(std::is_aggregate_v<A> ? std::is_convertible_v<term, A>
                                                  : std::is_constructible_v<A, term>)) {
      static_assert(never<A>, "The function must return a value of the identity's type.");
    } else {
      run_reduction<S>(call, on, out, r, function, indices_for<Operands...>(), operands...);
    }
  }
}

template <class Executor, class Out, class T, class Op, class Function, class... Operands>
void reduce_operands(const char* call, const Executor& on, const Out& out, const T& identity,
                     const Op& op, const Function& function, const Operands&... operands) {
  using R = std::remove_pointer_t<decltype(out.data())>;
  using start = std::conditional_t<sizeof(R) == sizeof(long), gathered_t<T, Op>, T>;
  using A = std::conditional_t<std::is_same_v<Op, addition>, wide_t<start>, T>;
  using held_op = std::remove_cvref_t<decltype(callable(op))>;
  const reducer<A, R, held_op, pass_on> r{static_cast<A>(identity), callable(op), {}};
  if constexpr (std::is_const_v<R>) {
    static_assert(never<R>, "The destination's elements are const.");
  } else if constexpr (std::is_integral_v<R> && number<T> && !std::is_integral_v<T>) {
    static_assert(never<R>, "An integer out would round the floating results.");
  } else if constexpr (whole_number<R> && whole_number<T> && sizeof(R) < sizeof(T) &&
                       sizeof(T) == 8) {
    static_assert(never<R>, "A narrower integer out would cut the identity's 64-bit results.");
  } else if constexpr (executor<Executor>) {
    checked_reduction(call, on, out, r, function, operands...);
  } else if constexpr (std::is_void_v<
                           joint_space<typename Out::space, typename Operands::space...>>) {
    static_assert(never<Function>, "A loop with no array needs an executor, such as st::gpu.");
  } else {
    checked_reduction(call, default_executor<typename Out::space, typename Operands::space...>{},
                      out, r, function, operands...);
  }
}

/// `args` are operands number I and then a function. `on` is an executor or null.
template <class Executor, class Out, class T, class Op, int... I, class... Args>
void split_and_reduce(const char* call, const Executor& on, const Out& out, const T& identity,
                      const Op& op, std::integer_sequence<int, I...>, Args&... args) {
  if constexpr (check_operands<decltype(detail::nth<I>(args...))...>()) {
    reduce_operands(call, on, out, identity, op, callable(detail::nth<sizeof...(I)>(args...)),
                    as_operand(detail::nth<I>(args...))...);
  }
}

}  // namespace STRATA_BUILD
}  // namespace detail

/// `a + b`, as an operation for `reduce`. Floats are added in double precision.
STRATA_CONSTANT detail::addition plus{};

inline namespace STRATA_BUILD {

/// `reduce([executor,] identity, op, operands..., function)` is foreach, with the function's
/// results combined by `op`, which must be associative and commutative and have that identity.
template <detail::executor Executor, class T, class Op, class First, class... Rest>
  requires(!detail::iterator_like<First>)
T reduce(const Executor& on, const T& identity, const Op& op, First&& first, Rest&&... rest) {
  using gathered = detail::gathered_t<T, Op>;
  gathered result = identity;
  detail::split_and_reduce("reduce", on, detail::returned<gathered>{&result}, identity, op,
                           detail::indices_for<Rest...>(), first, rest...);
  return detail::checked_result<T>(result);
}

template <class T, class Op, class First, class... Rest>
  requires(!detail::executor<T> && !detail::iterator_like<Op>)
T reduce(const T& identity, const Op& op, First&& first, Rest&&... rest) {
  using gathered = detail::gathered_t<T, Op>;
  gathered result = identity;
  detail::split_and_reduce("reduce", nullptr, detail::returned<gathered>{&result}, identity, op,
                           detail::indices_for<Rest...>(), first, rest...);
  return detail::checked_result<T>(result);
}

/// Likewise, but overwrites `out`, whose axes of extent 1 are the reduced ones; at rank 0, all.
/// Throws shape_error or overlap_error before anything is changed; messages call `out` operand 0.
template <detail::executor Executor, detail::stored Out, class T, class Op, class First,
          class... Rest>
void reduce_into(const Executor& on, Out&& out, const T& identity, const Op& op, First&& first,
                 Rest&&... rest) {
  using detail::results_in;
  detail::split_and_reduce("reduce_into", on, results_in(out), identity, op,
                           detail::indices_for<Rest...>(), first, rest...);
}

template <detail::stored Out, class T, class Op, class First, class... Rest>
void reduce_into(Out&& out, const T& identity, const Op& op, First&& first, Rest&&... rest) {
  using detail::results_in;
  detail::split_and_reduce("reduce_into", nullptr, results_in(out), identity, op,
                           detail::indices_for<Rest...>(), first, rest...);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI
