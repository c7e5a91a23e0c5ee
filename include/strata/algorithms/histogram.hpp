// histogram: finds the edges of equal bins on the host, and then runs bincount on the bin that each
// element falls in.
#pragma once

#include <cstdio>

#include "bincount.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// Gives the bin of a number, or -1 outside the range. It estimates the bin by arithmetic and then
/// corrects the estimate against the edges, so that rounding has the same outcome as in NumPy.
template <class Edge>
struct find_bin {
  using real = std::conditional_t<std::is_integral_v<Edge>, double, Edge>;

  const Edge* edges;  // the least value of each bin
  index_t count;
  Edge low, high;
  real bins_per_unit;
  real bins_below_low = 0;  // for integer edges, where `low` may lie inside the range

  template <class T>
  STRATA_HD index_t operator()(const T& number) const {
    const auto x = static_cast<Edge>(number);
    if (!(x >= low && x <= high)) return -1;
    const real guess = guess_for(x);
    index_t bin = guess < static_cast<real>(count) ? lesser(static_cast<index_t>(guess), count - 1)
                                                   : count - 1;
    while (x < edges[bin]) --bin;
    while (bin < count - 1 && x >= edges[bin + 1]) ++bin;
    return bin;
  }

  STRATA_HD real guess_for(Edge x) const {
    if constexpr (std::is_integral_v<Edge>) {
      const auto above_low = static_cast<unsigned long>(x) - static_cast<unsigned long>(low);
      return static_cast<real>(above_low) * bins_per_unit + bins_below_low;
    } else {
      return (x - low) * bins_per_unit;
    }
  }
};

/// `count` equal bins from `low` to `high`. A long double holds any double and any 64-bit integer
/// exactly. Keep long doubles out of STRATA_HD functions such as `lesser` and `saturating_cast`:
/// nvcc warns about them there, even if only the host makes the call.
struct even_bins {
  index_t count;
  long double low, high;

  [[noreturn]] void throw_bad_range() const {
    char range[64];
    std::snprintf(range, sizeof range, "%.15Lg to %.15Lg", low, high);
    fail<error>("histogram: the range from ", range, " cannot be cut into ", count,
                " bins of finite, positive width");
  }

  /// Element i of `numpy.linspace(low, high, count + 1)`.
  double numpy_edge(index_t i) const {
    const auto first = static_cast<double>(low);
    const auto last = static_cast<double>(high);
    const double step = (last - first) / static_cast<double>(count);
    const volatile double offset = static_cast<double>(i) * step;  // never fused with the sum
    return i == count ? last : offset + first;
  }

  /// Writes `count + 1` edges, and returns the function that uses them. Throws error unless the
  /// edges are finite and strictly increasing.
  template <class Edge>
  find_bin<Edge> set_edges(Edge* edges) const {
    for (index_t i = 0; i <= count; ++i) {
      edges[i] = static_cast<Edge>(numpy_edge(i));
      if (!is_finite(edges[i]) || (i > 0 && edges[i - 1] >= edges[i])) throw_bad_range();
    }
    return {edges, count, edges[0], edges[count], static_cast<Edge>(bins_per_unit())};
  }

  /// The same for integers that a double would round. Each edge becomes the first integer in its
  /// bin. Edges are NumPy's as long as doubles can tell all integers in the range apart.
  template <whole_number Edge>
  find_bin<Edge> set_edges(Edge* edges) const {
    constexpr auto exact_doubles = static_cast<long double>(1L << real_digits<double>);
    const bool is_wide = low < -exact_doubles || high > exact_doubles;
    if (!(low < high) || !is_finite(static_cast<double>(high - low))) throw_bad_range();
    const long double whole_low = __builtin_floorl(low);
    const long double last = __builtin_fminl(high, highest_integer<Edge>());
    index_t bins_in_range = 0;  // the bins that start within the type's range
    for (index_t i = 0; i < count; ++i) {
      if (!is_wide && numpy_edge(i) >= numpy_edge(i + 1)) throw_bad_range();
      const long double offset = (high - low) * i / count + (low - whole_low);
      const long double edge =
          is_wide ? whole_low + __builtin_ceill(offset) : __builtin_ceill(numpy_edge(i));
      edges[i] = nearest_value<Edge>(edge);
      if (edge <= last) bins_in_range = i + 1;
    }
    edges[count] = nearest_value<Edge>(__builtin_floorl(high));
    if (bins_in_range == 0 || high < lowest_integer<Edge>()) return {edges, count, 1, 0, 0};
    const auto below = static_cast<double>(__builtin_fmaxl(edges[0] - low, 0) * bins_per_unit());
    return {edges, bins_in_range, edges[0], edges[count], static_cast<double>(bins_per_unit()),
            below};
  }

  /// A whole number as an Edge, or the limit of Edge that it lies beyond.
  template <whole_number Edge>
  static Edge nearest_value(long double whole) {
    return static_cast<Edge>(
        __builtin_fminl(__builtin_fmaxl(whole, lowest_integer<Edge>()), highest_integer<Edge>()));
  }

  long double bins_per_unit() const { return count / (high - low); }
};

/// The type in which elements T are compared with the edges.
template <class T>
using edge_t =
    std::conditional_t<std::is_floating_point_v<T> || (std::is_integral_v<T> && sizeof(T) == 8), T,
                       double>;

}  // namespace detail

inline namespace STRATA_BUILD {

/// The counts in `bins` equal bins from `low` to `high`; the last bin includes `high`. Throws
/// shape_error if `bins` is less than 1, and error for a range that is reversed or not finite.
template <detail::executor Executor, detail::array_like X, detail::integer I>
auto histogram(const Executor& on, X&& x, I bins, long double low, long double high) {
  using edge = detail::edge_t<detail::value_t<X>>;
  const index_t count = detail::saturated(bins);
  if (count < 1 || count == detail::max_index) {
    detail::fail<shape_error>("histogram: there cannot be ", count, " bins");
  }
  const long double margin = low == high ? 0.5 : 0;
  const detail::call_scope scope("histogram", on);
  array<edge, 1> on_host({count + 1}, uninitialized);
  auto find = detail::even_bins{count, low - margin, high + margin}.set_edges(on_host.data());
  const auto edges = strata::to<detail::working_space<Executor>>(on, on_host);
  on_host = {};
  find.edges = edges.data();
  auto labels = strata::map(x, find);
  return detail::sum_into_bins<index_t>("histogram", on, labels, 1, count);
}
STRATA_DEFAULT_EXECUTOR_OVERLOAD(histogram, detail::array_like<First>)

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI
