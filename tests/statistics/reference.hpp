// Plain loops that give the answers to the statistics, and random operands to try them on.
#pragma once

#include <cmath>
#include <map>
#include <strata/statistics.hpp>

#include "../property/probes.hpp"
#include "../support/matrix.hpp"

namespace statistics {

using property::dice;
using property::extents;

/// Whether two lists are equal to a relative 1e-6, with NaN equal to itself.
template <class T>
bool are_close(const std::vector<T>& found, const doubles& wanted) {
  return std::ranges::equal(found, wanted, [](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y)) ||
           std::abs(x - y) <= 1e-6 * std::max(1.0, std::abs(y));
  });
}

/// A random slice of a random array. Its elements are quarters, so that all sums are exact.
struct random_operand {
  random_operand(dice& d, const extents& shape, int nan_percent, bool may_broadcast)
      : place(property::random_layout(d, shape, int(d.one_of({0, 10, 30})), may_broadcast)),
        parent(place.parent_size) {
    for (float& x : parent) x = d.chance(nan_percent) ? no_number : float(d.between(-40, 200)) / 4;
  }

  float at(const extents& index) const { return parent[place.at(index)]; }

  template <int N, class Space>
  struct in_space {
    st::array<float, 1, Space> memory;
    st::view<const float, N, Space> elements;
  };
  template <int N, class Space>
  in_space<N, Space> in() const {
    auto memory = holding<Space>(st::shape{parent.size()}, parent);
    const auto elements = property::view_in<const float, N, Space>(memory.data(), place);
    return {std::move(memory), elements};
  }

  property::layout place;
  floats parent;
};

/// Labels in runs, of which some are out of range.
inline ints random_labels(dice& d, index_t size, int groups) {
  ints labels(size);
  const index_t longest = d.one_of({1, 3, 40, 1000});
  for (index_t i = 0; i < size;) {
    const auto label = int(d.between(-1, groups));
    for (index_t end = std::min(size, i + d.between(1, longest)); i < end; ++i) labels[i] = label;
  }
  return labels;
}

struct weighted_value {
  double x, weight;
};
using members = std::vector<weighted_value>;

/// The members of each result of a reduction by groups, in the C order of the results.
template <class Value>
std::vector<members> grouped(const extents& shape, const ints& axes, const ints& labels, int groups,
                             const Value& value_at) {
  const auto place_of = [&](const extents& index, index_t group) {
    index_t place = 0;
    for (int k = 0; k < std::ssize(shape); ++k) {
      if (k == axes[0]) place = place * groups + group;
      if (std::ranges::count(axes, k) == 0) place = place * shape[k] + index[k];
    }
    return place;
  };
  index_t count = groups;
  for (int k = 0; k < std::ssize(shape); ++k)
    count *= std::ranges::count(axes, k) == 0 ? shape[k] : 1;
  std::vector<members> all(count);
  property::for_each_index(shape, [&](const extents& index) {
    index_t position = 0;
    for (const int k : axes) position = position * shape[k] + index[k];
    const int label = labels[position];
    if (label >= 0 && label < groups) all[place_of(index, label)].push_back(value_at(index));
  });
  return all;
}

template <class Statistic>
doubles each(const std::vector<members>& all, const Statistic& statistic) {
  doubles results;
  for (const members& group : all) results.push_back(statistic(group));
  return results;
}

inline double weighted_nanmean(const members& group) {
  double total = 0;
  double weight = 0;
  for (const auto& [x, w] : group) {
    if (std::isnan(x)) continue;
    total += x * w;
    weight += w;
  }
  return weight == 0 ? NAN : total / weight;
}

inline double greatest(const members& group) {
  double most = group.empty() ? NAN : -HUGE_VAL;
  for (const auto& [x, w] : group) most = std::isnan(x) || x > most ? x : most;
  return most;
}

/// The quantile of sorted values, by NumPy's definition.
inline double quantile_of(const members& lane, double q, bool skips_nan) {
  doubles numbers;
  for (const auto& [x, w] : lane) {
    if (!std::isnan(x)) numbers.push_back(x);
  }
  if (numbers.empty() || (!skips_nan && numbers.size() < lane.size())) return NAN;
  std::ranges::sort(numbers);
  const double position = q * double(numbers.size() - 1);
  const double lower = numbers[std::size_t(std::floor(position))];
  const double upper = numbers[std::size_t(std::ceil(position))];
  return lower + (upper - lower) * (position - std::floor(position));
}

/// Executors whose back ends have low limits, so that small loops are cut as large ones are.
struct small_cpu : st::detail::executor_base {
  struct limited : st::detail::cpu_backend<false> {
    const st::detail::cpu_group_tuning* group_limits;
  };
  template <int>
  limited backend() const {
    static constexpr st::detail::cpu_group_tuning limits{.least_width = 16,
                                                         .most_width = 48,
                                                         .transposed_width = 16,
                                                         .panel_elements = 100,
                                                         .least_terms = 2,
                                                         .least_run = 2,
                                                         .long_run = 24,
                                                         .single_call_cost = 6};
    return {{3}, &limits};
  }
};

struct small_gpu : st::detail::executor_base {
  static constexpr bool on_gpu = true;

  template <int Rank>
  struct limited : st::detail::gpu_backend<Rank, property::real_launcher> {
    const st::detail::gpu_group_tuning* group_limits;
  };
  template <int Rank>
  limited<Rank> backend() const {
    static constexpr st::detail::gpu_group_tuning limits{.least_chain = 3,
                                                         .longest_chain = 3,
                                                         .least_share = 1,
                                                         .span_bytes = 8 << 10,
                                                         .least_span = 64,
                                                         .enough_bundles = 8,
                                                         .most_threads = 1 << 13};
    return {{}, &limits};
  }
};

inline int threads_of(small_cpu) { return 3; }

/// Runs `check(executor, space)` on the small back ends, and on one of the real executors.
template <class Check>
void on_every_back_end(int seed, const Check& check) {
  check(small_cpu{}, st::host{});
  if (property::probes_gpu()) check(small_gpu{}, st::device{});
  seed % 2 == 0 ? check(st::cpu, st::host{}) : check(st::gpu, st::device{});
}

}  // namespace statistics
