// The named reductions that statistics.hpp adds: variances with `ddof`, standard deviations, the
// positions of extremes that skip NaN, and sums and means with weights.
#pragma once

#include "groups.hpp"

namespace strata::inline STRATA_ABI {

struct variance_options {
  /// "Delta degrees of freedom": the divisor is the number of elements less this. With 1, the
  /// variance of a sample is an unbiased estimate.
  double ddof = 0;
};

namespace detail {

/// An element's term in a weighted sum. With SkipsNan, a NaN counts for nothing, whatever its
/// weight.
template <class A, bool SkipsNan, bool CountsWeight>
struct weighted_term {
  template <class T, class W>
  STRATA_HD auto operator()(const T& x, const W& given) const {
    const bool is_skipped = SkipsNan && is_nan(x);
    // Converting first lets results that share a weight share its conversion too.
    const auto weight = zero_if(is_skipped, static_cast<magnitude_t<A>>(given));
    const A product = static_cast<A>(zero_if(is_skipped, x)) * weight;
    if constexpr (CountsWeight) {
      return sum_and_count<A>{product, static_cast<double>(weight)};
    } else {
      return product;
    }
  }
};

/// As in xarray, weights that add up to zero give NaN.
struct weighted_average {
  template <class T>
  STRATA_HD T operator()(const sum_and_count<T>& t) const {
    return divide_by{t.count == 0 ? __builtin_nan("") : t.count}(t.total);
  }
};

inline namespace STRATA_BUILD {

template <class Executor, class X, class Over>
class statistic : public named_reduction<Executor, X, Over> {
  using base = named_reduction<Executor, X, Over>;
  using T = typename base::T;

 public:
  statistic(const char* call, const Executor& on, const X& x, const Over& over)
      : base(call, on, x, over) {}

  /// A sum, or with IsMean a mean.
  template <bool IsMean, bool SkipsNan, class Weights>
  auto weighted(const Weights& weights) const {
    using P =
        decltype(multiply{}(T(), std::remove_const_t<typename Weights::template parameter<0>>()));
    if constexpr (Executor::on_gpu && std::is_same_v<typename Weights::space, host> &&
                  !Weights::is_tiered && !composite<Weights>) {
      const auto uploaded = strata::to<device>(this->on_, weights.elements);
      return weighted<IsMean, SkipsNan>(as_operand(uploaded));
    } else if constexpr (IsMean) {
      using A = wide_t<mean_t<P>>;
      check_weights(weights.extents());
      return this->run(reducer_of<mean_t<P>>(sum_and_count<A>{}, plus, weighted_average{}),
                       weighted_term<A, SkipsNan, true>{}, weights);
    } else {
      using A = total_t<P>;
      check_weights(weights.extents());
      return this->run(reducer_of<sum_t<P>>(A(), plus), weighted_term<A, SkipsNan, false>{},
                       weights);
    }
  }

  /// Throws shape_error if a result of nanargmin or nanargmax comes from nothing but NaN.
  template <class Positions>
  Positions checked(Positions found) const {
    bool is_missing = false;
    if constexpr (base::gives_value) {
      is_missing = found == max_index;
    } else if constexpr (!std::is_integral_v<T>) {
      is_missing = !found.empty() && strata::max(this->on_, found) == max_index;
    }
    if (is_missing) {
      fail<shape_error>(this->call_, ": a slice of shape ", this->extents_,
                        " is all NaN, so it has no element to choose");
    }
    return found;
  }

 private:
  template <int N>
  void check_weights(const shape<N>& given) const {
    static_assert(N <= base::rank, "The weights have more axes than the elements.");
    for (int k = 1; k <= lesser(N, base::rank); ++k) {
      if (given[-k] == 1 || given[-k] == this->extents_[-k]) continue;
      fail<shape_error>(this->call_, ": the weights have shape ", given,
                        ", which does not broadcast to ", this->extents_);
    }
  }
};

template <class Executor, class X, class... Over>
auto statistic_of(const char* call, const Executor& on, X& x, const Over&... over) {
  return statistic(call, in_any_order(on), operand_for(x), detail::as_axes(over...));
}

}  // namespace STRATA_BUILD
}  // namespace detail

inline namespace STRATA_BUILD {

// These are called as the reductions of reduce/named.hpp are.

/// `name([executor,] x, [axes,] options)`. The functions whose names start with `nan` skip NaN.
#define STRATA_VARIANCE(name)                                                               \
  template <detail::executor Executor, detail::array_like X, detail::optional_axes Over>    \
  auto name(const Executor& on, X&& x, const Over& over, const variance_options& options) { \
    return detail::statistic_of(#name, on, x, over).name(options.ddof);                     \
  }                                                                                         \
  template <detail::executor Executor, detail::array_like X>                                \
  auto name(const Executor& on, X&& x, const variance_options& options) {                   \
    return detail::statistic_of(#name, on, x).name(options.ddof);                           \
  }                                                                                         \
  template <detail::array_like X, detail::optional_axes Over>                               \
  auto name(X&& x, const Over& over, const variance_options& options) {                     \
    return strata::name(detail::executor_for<X>{}, x, over, options);                       \
  }                                                                                         \
  template <detail::array_like X>                                                           \
  auto name(X&& x, const variance_options& options) {                                       \
    return strata::name(detail::executor_for<X>{}, x, options);                             \
  }

STRATA_DETAIL_REDUCTION(stddev)
STRATA_DETAIL_REDUCTION(nanvar)
STRATA_DETAIL_REDUCTION(nanstddev)
STRATA_VARIANCE(var)
STRATA_VARIANCE(stddev)
STRATA_VARIANCE(nanvar)
STRATA_VARIANCE(nanstddev)
#undef STRATA_VARIANCE

/// As `argmin` and `argmax`, but they skip NaN. They wait for their results, and throw shape_error
/// if one has nothing but NaN to choose from.
#define STRATA_POSITION(name)                                               \
  template <detail::executor Executor, detail::array_like X, class... Over> \
    requires detail::optional_axes<Over...>                                 \
  auto name(const Executor& on, X&& x, const Over&... over) {               \
    const auto reduction = detail::statistic_of(#name, on, x, over...);     \
    return reduction.checked(reduction.name());                             \
  }                                                                         \
  STRATA_DEFAULT_EXECUTOR_OVERLOAD(name, detail::array_like<First>&& detail::optional_axes<Rest...>)

STRATA_POSITION(nanargmin)
STRATA_POSITION(nanargmax)
#undef STRATA_POSITION

/// `name([executor,] x, [axes,] st::weights(w))`. A sum is that of `x * w`, and a mean is that sum
/// divided by the sum of the weights. Throws shape_error unless the weights broadcast to `x`.
#define STRATA_WEIGHTED(name, is_mean, skips_nan)                                                 \
  template <detail::executor Executor, detail::array_like X, detail::optional_axes Over, class W> \
  auto name(const Executor& on, X&& x, const Over& over, const detail::weighting<W>& w) {         \
    return detail::statistic_of(#name, on, x, over)                                               \
        .template weighted<is_mean, skips_nan>(w.weights);                                        \
  }                                                                                               \
  template <detail::executor Executor, detail::array_like X, class W>                             \
  auto name(const Executor& on, X&& x, const detail::weighting<W>& w) {                           \
    return detail::statistic_of(#name, on, x).template weighted<is_mean, skips_nan>(w.weights);   \
  }                                                                                               \
  template <detail::array_like X, detail::optional_axes Over, class W>                            \
  auto name(X&& x, const Over& over, const detail::weighting<W>& w) {                             \
    return strata::name(detail::executor_for<X, W>{}, x, over, w);                                \
  }                                                                                               \
  template <detail::array_like X, class W>                                                        \
  auto name(X&& x, const detail::weighting<W>& w) {                                               \
    return strata::name(detail::executor_for<X, W>{}, x, w);                                      \
  }

STRATA_WEIGHTED(sum, false, false)
STRATA_WEIGHTED(nansum, false, true)
STRATA_WEIGHTED(mean, true, false)
STRATA_WEIGHTED(nanmean, true, true)
#undef STRATA_WEIGHTED

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI
