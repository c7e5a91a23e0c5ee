// Fits a Gumbel distribution to each cell's yearly maxima by L-moments, and finds the levels that
// return every 10, 100 and 1000 years. One source for both back ends.
#include <cmath>
#include <iostream>
#include <numbers>
#include <random>
#include <strata/strata.hpp>
#include <vector>

namespace st = strata;

constexpr st::index_t years = 60, rows = 90, columns = 180, periods = 3;

/// The level of period number k, from the first two L-moments.
STRATA_HD inline double return_level(double l1, double l2, st::index_t k) {
  const double scale = l2 / std::numbers::ln2;
  const double location = l1 - std::numbers::egamma * scale;
  return location - scale * std::log(-std::log(1 - std::pow(10.0, double(-1 - k))));
}

/// `maxima` is (time, lat, lon), and `levels` is (period, lat, lon).
void fit(st::view<float, 3, st::device> levels, st::view<const float, 3, st::device> maxima) {
  st::foreach(st::lanes(levels, 0), st::lanes(maxima, 0), st::scratch<float>(maxima.extent(0)),
              STRATA_FN((auto out, auto series, auto sorted) {
                st::index_t n = 0;
                for (st::index_t t = 0; t < series.size(); ++t) {
                  if (!std::isnan(series(t))) sorted(n++) = series(t);
                }
                st::seq::sort(sorted.slice(st::range(0, n)));
                double b0 = 0;
                double b1 = 0;
                for (st::index_t i = 0; i < n; ++i) {
                  b0 += sorted(i) / double(n);
                  b1 += sorted(i) * double(i) / double(n * (n - 1));
                }
                for (st::index_t k = 0; k < out.size(); ++k) {
                  out(k) = n < 2 ? NAN : float(return_level(b0, 2 * b1 - b0, k));
                }
              }));
}

/// Wetter to the north, with NaN over the sea and in a few missing years.
st::array<float, 3> make_maxima() {
  st::array<float, 3> maxima({years, rows, columns});
  std::mt19937 random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp): the same data on every run
  st::foreach(st::serial, maxima, st::indices, [&](float& x, st::coords<3> at) {
    const auto lat = double(at[1]);
    const bool sea = std::sin(0.1 * lat) + std::cos(0.07 * double(at[2])) < 0.2;
    std::extreme_value_distribution<double> gumbel(40 + lat, 8 + lat / 10);
    x = sea || random() % 50 == 0 ? NAN : float(gumbel(random));
  });
  return maxima;
}

/// Compares with a serial loop, which takes l2 as half the mean difference of all pairs.
st::index_t count_wrong(const st::array<float, 3>& levels, const st::array<float, 3>& maxima) {
  st::index_t wrong = 0;
  for (st::index_t y = 0; y < rows; ++y) {
    for (st::index_t x = 0; x < columns; ++x) {
      std::vector<double> known;
      for (const float value : maxima.slice(st::all, y, x)) {
        if (!std::isnan(value)) known.push_back(value);
      }
      const auto n = double(known.size());
      double l1 = 0;
      double l2 = 0;
      for (const double a : known) {
        l1 += a / n;
        for (const double b : known) l2 += std::abs(a - b) / (2 * n * (n - 1));
      }
      for (st::index_t k = 0; k < periods; ++k) {
        const double got = levels(k, y, x);
        const bool right =
            n < 2 ? std::isnan(got) : std::abs(got / return_level(l1, l2, k) - 1) < 1e-6;
        wrong += right ? 0 : 1;
      }
    }
  }
  return wrong;
}

int main() try {
  const auto maxima = make_maxima();
  const auto on_device = st::to<st::device>(maxima);
  st::array<float, 3, st::device> levels({periods, rows, columns});
  fit(levels, on_device);
  const st::index_t wrong = count_wrong(st::to<st::host>(levels), maxima);
  std::cout << "Mean levels of " << st::count_nonzero(!st::isnan(levels.slice(0)))
            << " land cells, computed on the " << (st::has_gpu() ? "GPU" : "CPU") << ": "
            << st::nanmean(levels, st::axes{1, 2}) << ": " << (wrong == 0 ? "right" : "WRONG")
            << '\n';
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << "return_periods: " << e.what() << '\n';
  return 1;
}
