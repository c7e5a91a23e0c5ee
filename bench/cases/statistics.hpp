// The cases of statistics.hpp, on thirty years of days over a grid of one degree. A Runner gives
// the space, the stopwatch and the baseline. scripts/statistics_peers.py times the peers.
#pragma once

#include <algorithm>
#include <strata/statistics.hpp>

#include "../harness/backend.hpp"
#include "workbench.hpp"

namespace bench {

/// Makes about one element in a hundred NaN.
struct punch_holes {
  STRATA_HD void operator()(float& x) const {
    x = static_cast<int>(x * 65536) % 101 == 0 ? __builtin_nanf("") : x;
  }
};

template <class Runner>
class statistics_cases {
  using space = typename Runner::space;
  static constexpr index_t rows = 180, columns = 360, cells = rows * columns;
  static constexpr int regions = 250;

 public:
  explicit statistics_cases(Runner& runner) : runner_(runner) {}

  void all() {
    if (wants("mean_by_month")) by_month();
    if (wants("mean_by_region")) by_region("mean_by_region", false);
    if (runner_.given.sweep && wants("mean_by_region/random"))
      by_region("mean_by_region/random", true);
    if (wants("quantile_time")) quantile();
  }

 private:
  bool wants(const std::string& name) {
    if (!runner_.given.wants(name)) return false;
    if (!tas_.empty()) return true;
    tas_ = st::array<float, 3, space>({days_, rows, columns}, st::uninitialized);
    st::foreach(st::discard(tas_.reshaped(st::shape{tas_.size()})), st::indices,
                randomise<float>{1, {.least = 1}});
    st::foreach(tas_, punch_holes{});
    return true;
  }

  /// Checks a sample of the results with `is_right(results, k)`, and then times the case.
  template <class Compute, class Check>
  void measure(const std::string& name, const Compute& compute, const Check& is_right) {
    const auto result = st::to<st::host>(compute());
    for (index_t k = 0; k < 97; ++k) {
      if (!is_right(result, k)) throw std::runtime_error(name + ": Strata got a wrong result");
    }
    runner_.measure(
        name, [&] { compute(); }, double(tas_.size() + result.size()) * sizeof(float), tas_);
  }

  static bool is_close(double found, double wanted) { return std::abs(found - wanted) < 1e-6; }

  /// Cell number k of those that are checked.
  static st::coords<2> cell(index_t k) { return {k * 67 % rows, k * 359 % columns}; }
  st::array<float, 1> lane(index_t k) const {
    return st::to<st::host>(tas_.slice(st::all, cell(k)[0], cell(k)[1]));
  }

  void by_month() {
    constexpr int month_ends[] = {31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    std::vector<int> month(days_);
    for (index_t day = 0; day < days_; ++day)
      month[day] = static_cast<int>(std::ranges::upper_bound(month_ends, day % 365) - month_ends);
    measure(
        "mean_by_month", [&] { return st::nanmean(tas_, st::by(month, 12, st::axes{0})); },
        [&](const auto& means, index_t k) {
          const auto values = lane(k);
          double total = 0, count = 0;
          for (index_t day = 0; day < days_; ++day) {
            if (month[day] != k % 12 || std::isnan(values(day))) continue;
            total += values(day);
            ++count;
          }
          return is_close(means(k % 12, cell(k)[0], cell(k)[1]), total / count);
        });
  }

  /// The regions are slanted patches of about 18 by 15 cells, unless each cell's is random.
  void by_region(const std::string& name, bool is_random) {
    st::array<int, 2> region({rows, columns});
    st::array<float, 2> area({rows, columns});
    st::foreach(region.reshaped(st::shape{cells}), st::indices,
                randomise<int>{2, {.count = regions}});
    for (index_t j = 0; j < rows; ++j) {
      for (index_t i = 0; i < columns; ++i) {
        if (!is_random)
          region(j, i) = static_cast<int>(((j + i / 5) / 15 * 19 + (i + j / 3) / 18) % regions);
        area(j, i) = std::cos((float(j) - 89.5F) * 0.017453F);
      }
    }
    const auto weights = st::to<space>(area);
    measure(
        name,
        [&] {
          return st::nanmean(tas_, st::by(region, regions, st::axes{1, 2}), st::weights(weights));
        },
        [&](const auto& means, index_t k) {
          const index_t day = days_ - 1 - k * 7;
          const auto values = st::to<st::host>(tas_.slice(day));
          const int own = region(cell(k));
          double total = 0, weight = 0;
          for (index_t i = 0; i < cells; ++i) {
            if (region.data()[i] != own || std::isnan(values.data()[i])) continue;
            total += double(values.data()[i]) * area.data()[i];
            weight += area.data()[i];
          }
          return is_close(means(day, own), total / weight);
        });
  }

  void quantile() {
    measure(
        "quantile_time", [&] { return st::nanquantile(tas_, 0.9, 0); },
        [&](const auto& found, index_t k) {
          const auto values = lane(k);
          std::vector<double> sorted(values.begin(), values.end());
          std::erase_if(sorted, [](double x) { return std::isnan(x); });
          std::ranges::sort(sorted);
          const double position = 0.9 * double(sorted.size() - 1);
          const auto lower = static_cast<std::size_t>(position);
          return is_close(found(cell(k)),
                          std::lerp(sorted[lower], sorted[lower + 1], position - double(lower)));
        });
  }

  Runner& runner_;
  index_t days_ = runner_.given.quick ? 730 : 10950;
  st::array<float, 3, space> tas_;
};

}  // namespace bench
