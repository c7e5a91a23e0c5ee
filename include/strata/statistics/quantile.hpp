// quantile and median, and their forms that skip NaN.
#pragma once

#include "quantile_passes.hpp"
#include "quantile_work.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// Whether lanes are better counted in passes, where all threads share each lane.
inline bool needs_passes(index_t lanes, index_t length) {
  constexpr index_t longest_lane = 1 << 20;
  constexpr index_t long_lane = 1 << 17;
  constexpr index_t few_lanes = 8;
  return length > longest_lane || (length > long_lane && lanes < few_lanes);
}

inline namespace STRATA_BUILD {

template <class Executor, class X, class Over>
class quantile_call : named_reduction<Executor, X, Over> {
  using base = named_reduction<Executor, X, Over>;
  using T = typename base::T;
  static_assert(!by_groups<Over>,
                "Quantiles cannot be found by groups: select a group with st::take.");

 public:
  quantile_call(const char* call, const Executor& on, const X& x, const Over& over)
      : base(call, on, x, over) {}

  auto find(double q, bool skips_nan) const {
    if (!(q >= 0 && q <= 1)) {
      fail<index_error>(this->call_, ": q is ", std::to_string(q).c_str(),
                        ", but must be from 0 to 1");
    }
    if constexpr (by_groups<Over>) {
    } else if constexpr (base::gives_value) {
      const auto result = find_all<base::rank>({q, skips_nan});
      if (Executor::on_gpu) wait_for_gpu(this->call_);
      return mean_t<T>{result.at()};
    } else {
      return find_all<Over::size()>({q, skips_nan});
    }
  }

 private:
  template <int Reduced>
  auto find_all(const quantile_rule<T>& rule) const {
    auto result = this->template new_results<mean_t<T>, Reduced>();
    const auto results = this->with_reduced_axes(result.view());
    const index_t length = this->terms_;
    if (result.empty() || length == 0) {
      fill_view(this->call_, this->on_, results, rule.undefined());
    } else if (needs_passes(result.size(), length) || !find_in_lanes(rule, results)) {
      if constexpr (Executor::on_gpu) {
        quantile_in_passes(this->call_, current_executor(), rule, results, length, this->x_);
      } else {
        const cpu_executor on{{}, threads_of(this->on_)};
        quantile_in_passes(this->call_, on, rule, results, length, this->x_);
      }
    }
    return result;
  }

  /// Returns false if the operand is tiered, and a lane does not fit in its budget.
  template <class Space>
  bool find_in_lanes(const quantile_rule<T>& rule,
                     const view<mean_t<T>, base::rank, Space>& results) const {
    using S = signature<key_of<T>, indices_for<X>, X>;
    if constexpr (S::template check<Executor>()) {
      auto shaped = prepare_loop<1>(this->call_, S{}, this->x_);
      track& t = result_track(shaped.l) = count_from(0);
      for (int k = 0; k != base::rank; ++k) t.stride[base::rank - 1 - k] = results.strides()[k];
      const unsigned reduced = this->reduced_ & ((1U << base::rank) - 1);
      const quantile_work<T> work{{}, rule, results.data(), this->terms_, reduced};
      try {
        run_loop<S, Space>(shaped, this->on_, work, key_of<T>{}, this->x_);
      } catch (const memory_error&) {
        if (tiered_leaf_count<X> == 0) throw;
        return false;
      }
    }
    return true;
  }
};

template <class Executor, class X, class... Over>
auto quantile_of(const char* call, const Executor& on, X& x, double q, bool skips_nan,
                 const Over&... over) {
  return quantile_call(call, in_any_order(on), operand_for(x), detail::as_axes(over...))
      .find(q, skips_nan);
}

}  // namespace STRATA_BUILD
}  // namespace detail

inline namespace STRATA_BUILD {

// `quantile([executor,] x, q, [axes])` is the value below which the share `q` of the elements lie.
// It interpolates linearly between the two nearest, as NumPy does by default. `median` takes 0.5
// for `q`. Both give a value or an array as the named reductions do, of `double` for integers. A
// NaN among the elements makes the result NaN, unless the name starts with `nan`; so does having no
// elements. They throw index_error for a bad axis, and unless `q` is from 0 to 1.
#define STRATA_QUANTILE(quantile_name, median_name, skips_nan)                   \
  template <detail::executor Executor, detail::array_like X, class... Over>      \
    requires detail::optional_axes<Over...>                                      \
  auto quantile_name(const Executor& on, X&& x, double q, const Over&... over) { \
    return detail::quantile_of(#quantile_name, on, x, q, skips_nan, over...);    \
  }                                                                              \
  template <detail::array_like X, class... Over>                                 \
    requires detail::optional_axes<Over...>                                      \
  auto quantile_name(X&& x, double q, const Over&... over) {                     \
    return strata::quantile_name(detail::executor_for<X>{}, x, q, over...);      \
  }                                                                              \
  template <detail::executor Executor, detail::array_like X, class... Over>      \
    requires detail::optional_axes<Over...>                                      \
  auto median_name(const Executor& on, X&& x, const Over&... over) {             \
    return detail::quantile_of(#median_name, on, x, 0.5, skips_nan, over...);    \
  }                                                                              \
  STRATA_DEFAULT_EXECUTOR_OVERLOAD(median_name,                                  \
                                   detail::array_like<First>&& detail::optional_axes<Rest...>)

STRATA_QUANTILE(quantile, median, false)
STRATA_QUANTILE(nanquantile, nanmedian, true)
#undef STRATA_QUANTILE

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI
