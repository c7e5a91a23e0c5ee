// sum, mean, min, argmax, dot and the other named reductions, with NumPy's result types and its
// rules for NaN and ties.
#pragma once

#include "../core/axes.hpp"
#include "../expr/operators.hpp"
#include "../loop/default_executor.hpp"
#include "accumulators.hpp"
#include "product.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// Stands for the axes when a call names none: all axes are reduced, and the result is a value.
struct to_value {};

/// What `st::by` gives. A reduction by groups is in statistics/, where argument-dependent lookup
/// finds it.
template <class Over>
concept by_groups = requires(const Over& over) { over.labels; };

template <class Result, class A, class Op, class Finish = identity_function>
reducer<A, Result, Op, Finish> reducer_of(const A& identity, const Op& op,
                                          const Finish& finish = {}) {
  return {identity, op, finish};
}

/// The executor for one of Strata's own functions. These do not depend on the order of calls, and
/// one thread gives the same bits as many, so `serial` becomes the faster `cpu` with one thread.
template <class Executor>
auto in_any_order(const Executor& on) {
  if constexpr (Executor::ordered) {
    return cpu.threads(1);
  } else {
    return plain_executor<Executor>(on);
  }
}

inline namespace STRATA_BUILD {

/// One call of a named reduction of the operand X. Over is `axes<K>`, `to_value` or
/// `by_groups`.
template <class Executor, class X, class Over>
class named_reduction {
 protected:
  using T = std::remove_const_t<typename X::template parameter<0>>;
  using M = wide_t<mean_t<T>>;
  static constexpr int rank = X::rank;
  static constexpr bool gives_value = std::is_same_v<Over, to_value>;

 public:
  named_reduction(const char* call, const Executor& on, const X& x, const Over& over)
      : scope_(call, on), call_(call), on_(on), x_(x), over_(over), extents_(x.extents()) {
    if constexpr (!gives_value && !by_groups<Over>) reduced_ = checked_axes(call, over, rank).bits;
    for (int k = 0; k != rank; ++k) terms_ *= is_reduced(k) ? extents_[k] : 1;
  }

  auto sum() const { return run(reducer_of<sum_t<T>>(total_t<T>(), plus), identity_function{}); }
  auto nansum() const { return run(reducer_of<sum_t<T>>(total_t<T>(), plus), nan_to_zero{}); }
  auto prod() const {
    using A = total_t<T>;
    if constexpr (real_number<magnitude_t<T>>) {
      return run(reducer_of<T>(scaled_product<A>{A(1), 0}, join_products{}, finish_product{}),
                 start_product<A>{});
    } else {
      return run(reducer_of<sum_t<T>>(static_cast<A>(1), multiplication{}), identity_function{});
    }
  }
  auto count_nonzero() const { return run(reducer_of<index_t>(0UL, plus), test_nonzero{}); }
  auto any_of() const { return run(reducer_of<bool>(byte{0}, maximum), test_nonzero{}); }
  auto all_of() const { return run(reducer_of<bool>(byte{1}, minimum), test_nonzero{}); }

  auto min() const { return extreme<false>(); }
  auto max() const { return extreme<true>(); }
  auto nanmin() const { return extreme_ignoring_nan<false>(); }
  auto nanmax() const { return extreme_ignoring_nan<true>(); }
  auto argmin() const { return index_of_extreme<false, false>(); }
  auto argmax() const { return index_of_extreme<true, false>(); }
  auto nanargmin() const { return index_of_extreme<false, true>(); }
  auto nanargmax() const { return index_of_extreme<true, true>(); }

  auto mean() const { return mean_as<mean_t<T>, false>(); }
  auto nanmean() const { return mean_as<mean_t<T>, true>(); }
  auto var(double ddof = 0) const { return variance<false>({ddof, false, false}); }
  auto stddev(double ddof = 0) const { return variance<false>({ddof, true, false}); }
  auto nanvar(double ddof = 0) const { return variance<true>({ddof, false, true}); }
  auto nanstddev(double ddof = 0) const { return variance<true>({ddof, true, true}); }

 protected:
  using byte = unsigned char;

  bool is_reduced(int axis) const { return (reduced_ >> axis & 1U) != 0; }

  template <class Result, bool SkipsNan>
  auto mean_as() const {
    if constexpr (SkipsNan || by_groups<Over>) {
      return run(reducer_of<Result>(sum_and_count<M>{}, plus, average{}),
                 std::conditional_t<SkipsNan, count_unless_nan<M>, count_each<M>>{});
    } else {
      return run(reducer_of<Result>(M(), plus, divide_by{static_cast<double>(terms_)}),
                 identity_function{});
    }
  }

  /// Finds the mean first where it can, since subtracting it from a sum of squares would lose
  /// digits. For a tiered operand, that would keep an array of means outside any cache's budget.
  template <bool SkipsNan>
  auto variance(finish_variance finish) const {
    using R = magnitude_t<mean_t<T>>;
    finish.terms = static_cast<double>(terms_);
    if constexpr (by_groups<Over> || ((tiered_leaf_count<X> > 0) && !gives_value)) {
      return run(reducer_of<R>(moments<M>{}, join_moments{}, finish), start_moments<M, SkipsNan>{});
    } else {
      using A = std::conditional_t<SkipsNan, sum_and_count<magnitude_t<M>>, magnitude_t<M>>;
      const std::conditional_t<SkipsNan, count_squared_distance, squared_distance> distance{};
      const auto r = reducer_of<R>(A{}, plus, finish);
      const auto centre = mean_as<M, SkipsNan>();
      if constexpr (gives_value) {
        return run(r, distance, as_operand(centre));
      } else {
        return run(r, distance, make_view_operand<false>(with_reduced_axes(centre.view())));
      }
    }
  }

  /// Throws shape_error if a reduced axis is empty, since no element could be chosen.
  void check_not_empty() const {
    for (int k = 0; k != rank && !by_groups<Over>; ++k) {
      if (!is_reduced(k) || extents_[k] != 0) continue;
      fail<shape_error>(call_, ": axis ", k, " of shape ", extents_, " has no element to choose");
    }
  }

  template <bool Greatest>
  auto extreme() const {
    check_not_empty();
    return run<true>(reducer_of<T>(extremum_identity<T, Greatest>(), extremum<Greatest>{}),
                     identity_function{});
  }

  template <bool Greatest>
  auto extreme_ignoring_nan() const {
    if constexpr (std::is_integral_v<T>) {
      return extreme<Greatest>();
    } else {
      check_not_empty();
      return run(
          reducer_of<T>(static_cast<T>(__builtin_nanf("")), extremum_ignoring_nan<Greatest>{}),
          identity_function{});
    }
  }

  /// A lane in which SkipsNan leaves no element gets `max_index`.
  template <bool Greatest, bool SkipsNan>
  auto index_of_extreme() const {
    static_assert(!by_groups<Over>, "The position of an extreme cannot be found by groups.");
    check_not_empty();
    offsets_operand<rank> index{{}, {extents_, {}}};
    for (index_t k = rank - 1, step = 1; k >= 0; --k) {
      if (!is_reduced(static_cast<int>(k))) continue;
      index.of.strides[k] = step;
      step *= extents_[k];
    }
    const indexed_value<T> identity{extremum_identity<T, Greatest>(), max_index};
    const auto r = reducer_of<index_t>(identity, first_extremum<Greatest>{}, index_of{});
    if constexpr (SkipsNan) {
      return run(r, attach_index_unless_nan<T>{identity}, index);
    } else {
      return run(r, attach_index{}, index);
    }
  }

  /// An uninitialised array with the axes that are not reduced.
  template <class R, int Reduced>
  auto new_results() const {
    static_assert(Reduced <= rank, "There are more axes to reduce than the operand has.");
    shape<greater(rank - Reduced, 0)> kept;
    for (int k = 0, count = 0; k != rank; ++k) {
      if (!is_reduced(k)) kept.values[count++] = extents_[k];
    }
    return array<R, decltype(kept)::size(), result_space<Executor, typename X::space>>(
        kept, uninitialized);
  }

  /// A result with the reduced axes put back, of extent 1.
  template <class U, int K, class Space>
  view<U, rank, Space> with_reduced_axes(const view<U, K, Space>& result) const {
    layout<rank> all;
    for (int k = 0, kept = 0; k != rank; ++k) {
      all.extents[k] = is_reduced(k) ? 1 : extents_[k];
      all.strides[k] = is_reduced(k) ? 0 : result.strides().values[kept++];
    }
    return {unchecked{}, result.data(), all};
  }

  /// Reduces `function(x, more...)` into a value or a new array. Chooses says that each result is
  /// one of its terms, so that an empty group cannot have the identity.
  template <bool Chooses = false, class Reducer, class Function, class... More>
  auto run(const Reducer& r, const Function& function, const More&... more) const {
    using R = typename Reducer::result;
    if constexpr (by_groups<Over>) {
      return reduce_by_groups(call_, on_, over_, std::bool_constant<Chooses>{}, r, function, x_,
                              more...);
    } else if constexpr (gives_value) {
      R result{};
      checked_reduction(call_, on_, returned<R>{&result}, r, function, x_, more...);
      return result;
    } else {
      auto result = new_results<R, Over::size()>();
      checked_reduction(call_, on_, with_reduced_axes(result.view()), r, function, x_, more...);
      return result;
    }
  }

  call_scope scope_;
  const char* call_;
  Executor on_;
  X x_;
  Over over_;
  shape<rank> extents_;
  unsigned reduced_ = ~0U;  // a bit for each axis
  index_t terms_ = 1;       // of each result
};

}  // namespace STRATA_BUILD

inline to_value as_axes() { return {}; }
template <int K>
axes<K> as_axes(const axes<K>& over) {
  return over;
}
template <integer I>
axes<1> as_axes(I axis) {
  return axes<1>(axis);
}

template <by_groups Over>
const Over& as_axes(const Over& over) {
  return over;
}

template <class... Over>
concept optional_axes = requires(const Over&... over) { detail::as_axes(over...); };

}  // namespace detail

inline namespace STRATA_BUILD {

// `name([executor,] x)` reduces all of `x`, which is an array, a view or an expression, to a value.
// `name([executor,] x, axes)` gives an array without those axes, in the space of `x`, and `st::by`
// of statistics.hpp may stand for the axes. Bad axes throw index_error. The reductions that choose
// an element throw shape_error if there is none.
#define STRATA_DETAIL_REDUCTION(name)                                                       \
  template <detail::executor Executor, detail::array_like X, class... Over>                 \
    requires detail::optional_axes<Over...>                                                 \
  auto name(const Executor& on, X&& x, const Over&... over) {                               \
    return detail::named_reduction(#name, detail::in_any_order(on), detail::operand_for(x), \
                                   detail::as_axes(over...))                                \
        .name();                                                                            \
  }                                                                                         \
  STRATA_DEFAULT_EXECUTOR_OVERLOAD(name, detail::array_like<First>&& detail::optional_axes<Rest...>)

STRATA_DETAIL_REDUCTION(sum)
STRATA_DETAIL_REDUCTION(prod)
STRATA_DETAIL_REDUCTION(min)
STRATA_DETAIL_REDUCTION(max)
STRATA_DETAIL_REDUCTION(mean)
STRATA_DETAIL_REDUCTION(var)
STRATA_DETAIL_REDUCTION(any_of)
STRATA_DETAIL_REDUCTION(all_of)
STRATA_DETAIL_REDUCTION(count_nonzero)
STRATA_DETAIL_REDUCTION(nansum)
STRATA_DETAIL_REDUCTION(nanmean)
STRATA_DETAIL_REDUCTION(nanmin)
STRATA_DETAIL_REDUCTION(nanmax)
STRATA_DETAIL_REDUCTION(argmin)
STRATA_DETAIL_REDUCTION(argmax)

/// The sum of the products of two rank-1 operands, with no conjugate. Integers are multiplied and
/// added in 64 bits. Throws shape_error unless the operands have the same size.
template <detail::executor Executor, detail::array_like X, detail::array_like Y>
auto dot(const Executor& on, X&& x, Y&& y) {
  static_assert(detail::rank_of<X> == 1 && detail::rank_of<Y> == 1,
                "dot needs two operands of rank 1: for others, use st::sum(x * y).");
  using R = detail::sum_t<decltype(detail::multiply{}(detail::value_t<X>(), detail::value_t<Y>()))>;
  using A = detail::total_t<R>;
  if (x.size() != y.size()) {
    detail::fail<shape_error>("dot: the shapes ", x.shape(), " and ", y.shape(), " differ");
  }
  R result{};
  detail::checked_reduction("dot", detail::in_any_order(on), detail::returned<R>{&result},
                            detail::reducer_of<R>(A(), plus), detail::product_as<A>{},
                            detail::operand_for(x), detail::operand_for(y));
  return result;
}
STRATA_DEFAULT_EXECUTOR_OVERLOAD(dot, sizeof...(Rest) == 1 && (detail::array_like<First> && ... &&
                                                               detail::array_like<Rest>))

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI
