// The algorithms against NumPy's answers and plain loops.
#include <cmath>
#include <random>
#include <strata/algorithm.hpp>

#include "../support/matrix.hpp"

namespace {

/// Small whole numbers, so that there are ties, among both zeros, infinities and NaNs.
floats awkward_numbers(index_t count) {
  std::mt19937 random(count);
  const float rare[] = {no_number, -no_number, infinite, -infinite, -0.0f, 1e-40f, -3e38f};
  floats values(count);
  for (float& x : values) x = random() % 20 == 0 ? rare[random() % 7] : float(random() % 999) - 500;
  return values;
}

bool nan_last(float a, float b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

}  // namespace

TEST_CASE_TEMPLATE("cumsum widens small integers", On, EVERY_EXECUTOR) {
  const st::array<std::uint8_t, 2, typename On::space> a({100, 3}, 255);
  CHECK(st::cumsum(On::executor, a).at(299) == 76500);
  CHECK(st::cumsum(On::executor, a, 0).at(99, 2) == 25500);
  CHECK(st::cumsum(On::executor, a.slice(st::range(0, 0)), 0).shape() == st::shape{0, 3});
  CHECK_THROWS_AS(st::cumsum(On::executor, a, 2), st::index_error);
}

TEST_CASE_TEMPLATE("cumsum runs along any axis, of any length", On, on_gpu, on_cpu) {
  for (const st::shape<3> shape :
       std::vector<st::shape<3>>{{3, 129, 5}, {1, 40000, 2}, {2, 3, 70000}}) {
    const auto a = counting<typename On::space, float>(shape);
    const auto v = a.flipped(1);
    const floats values = elements(v);
    for (int axis = 0; axis < 3; ++axis) {
      doubles sums(values.begin(), values.end());
      const index_t step = a.strides()[axis];
      for (index_t i = 0; i < a.size(); ++i) {
        if (i / step % shape[axis] != 0) sums[i] += sums[i - step];
      }
      CHECK(elements(st::cumsum(On::executor, v, axis)) == floats(sums.begin(), sums.end()));
    }
  }
}

TEST_CASE_TEMPLATE("cumsum of terms of one sign never turns back", On, on_gpu, on_cpu) {
  doubles weights(100000);
  for (std::size_t i = 0; i < weights.size(); ++i)
    weights[i] = i % 128 < 2 ? 0 : 0.7 + double(i % 11) / 3;
  auto w = holding<typename On::space>(st::shape{weights.size()}, weights);
  const doubles rising = elements(st::cumsum(w));
  CHECK(std::ranges::is_sorted(rising));
  CHECK(rising.back() ==
        doctest::Approx(std::accumulate(weights.begin(), weights.end(), 0.0)).epsilon(1e-11));
  w *= -1;
  CHECK(std::ranges::is_sorted(elements(st::cumsum(w)), std::greater()));
}

TEST_CASE_TEMPLATE("argsort is stable, with NaN last", On, EVERY_EXECUTOR) {
  using space = typename On::space;
  floats values{1, -no_number, -infinite, no_number, 0, -0.0f};
  CHECK(elements(st::argsort(On::executor, holding<space>(st::shape{6}, values))) ==
        longs{2, 4, 5, 0, 1, 3});
  values.resize(200, no_number);
  longs wanted{2, 4, 5, 0, 1, 3};
  while (wanted.size() < 200) wanted.push_back(index_t(wanted.size()));
  CHECK(elements(st::argsort(On::executor, holding<space>(st::shape{200}, values), 0)) == wanted);
}

TEST_CASE_TEMPLATE("sort leaves what is between the elements", On, EVERY_EXECUTOR) {
  auto a = holding<typename On::space>({4, 0, 3, 9, 1});
  st::sort(On::executor, a.slice(st::range(0, st::none, 2)), 0);
  CHECK(elements(a) == ints{1, 0, 3, 9, 4});
  CHECK_THROWS_AS(st::sort(On::executor, a, 1), st::index_error);
}

TEST_CASE_TEMPLATE("rows of every number and length are sorted", On, on_gpu, on_cpu) {
  for (const auto [rows, length] :
       std::vector<st::shape<2>>{{1, 50000}, {2, 20000}, {70, 900}, {3000, 7}, {5, 1}, {0, 4}}) {
    floats values = awkward_numbers(rows * length);
    auto a = st::to<typename On::space>(
        st::view<const float, 2>(values.data(), {rows, length}).transposed());
    const auto order = st::argsort(On::executor, a, 0);
    st::sort(On::executor, a, 0);
    longs wanted(values.size());
    for (index_t at = 0; at < rows * length; at += length) {
      const auto indices = wanted.begin() + at;
      std::iota(indices, indices + length, 0);
      std::sort(indices, indices + length, [&](index_t i, index_t j) {
        return nan_last(values[at + i], values[at + j]) ||
               (!nan_last(values[at + j], values[at + i]) && i < j);
      });
      std::sort(values.begin() + at, values.begin() + at + length, nan_last);
    }
    CHECK(elements(order.transposed()) == wanted);
    CHECK(same_numbers(elements(a.transposed()), values));
  }
}

TEST_CASE_TEMPLATE("the ends of each type sort as numbers", T, std::int8_t, std::uint16_t, long,
                   double) {
  using limits = std::numeric_limits<T>;
  auto a = holding<st::host, T>({limits::max(), 1, limits::lowest(), 2});
  st::sort(a);
  CHECK(elements(a) == std::vector<T>{limits::lowest(), 1, 2, limits::max()});
}

TEST_CASE_TEMPLATE("take replaces an axis by the indices' axes", On, EVERY_EXECUTOR) {
  using space = typename On::space;
  const auto a = counting<space>(st::shape{3, 2});
  const auto which = holding<space>(st::shape{2, 2}, ints{2, -3, 1, -1});
  const auto taken = st::take(On::executor, a.transposed(), which, 1);
  CHECK(taken.shape() == st::shape{2, 2, 2});
  CHECK(elements(taken) == ints{4, 0, 2, 4, 5, 1, 3, 5});
  CHECK(elements(st::take(On::executor, a.transposed(), which)) == ints{4, 1, 2, 5});
  CHECK(message_of<st::index_error>([&] { st::take(On::executor, a, which.flipped(0), 1); }) ==
        "take: index 2 is out of range for axis 1 of shape (3, 2)");
  CHECK_THROWS_AS(st::take(On::executor, a.slice(st::range(0, 0)), a, 0), st::index_error);
}

TEST_CASE_TEMPLATE("extract, unique and searchsorted agree with loops", On, on_gpu, on_cpu) {
  const auto a = holding<typename On::space>(st::shape{300, 100}, awkward_numbers(30000));
  const auto v = a.transposed();
  const floats values = elements(v);
  floats positive;
  std::ranges::copy_if(values, std::back_inserter(positive), [](float x) { return x > 0; });
  CHECK(elements(st::extract(On::executor, v > 0.0f, v)) == positive);
  CHECK(st::extract(On::executor, v > infinite, v).empty());
  CHECK_THROWS_AS(st::extract(On::executor, v.slice(st::range(0, 1)) > 0.0f, v), st::shape_error);

  floats distinct = values;
  std::ranges::sort(distinct, nan_last);
  distinct.erase(std::unique(distinct.begin(), distinct.end(),
                             [](float x, float y) { return !nan_last(x, y); }),
                 distinct.end());
  const auto found = st::unique(On::executor, v);
  CHECK(same_numbers(elements(found), distinct));
  CHECK(st::unique(On::executor, v.slice(st::range(0, 0))).empty());

  longs places;
  for (const float x : values) {
    places.push_back(std::ranges::lower_bound(distinct, x, nan_last) - distinct.begin());
  }
  CHECK(elements(st::searchsorted(On::executor, found, v)) == places);
  CHECK(st::searchsorted(On::executor, found, infinite) == found.size() - 2);
}

TEST_CASE_TEMPLATE("bincount skips strangers, in patches of any size", On, EVERY_EXECUTOR) {
  using space = typename On::space;
  std::mt19937 random(1);
  for (const int patch : {1, 7, 1000}) {
    for (const int count : {5, 250, 2048, 4097, 40000}) {
      ints labels(301 * 200);
      for (std::size_t i = 0; i < labels.size(); ++i) {
        labels[i] = i % patch == 0 ? int(random() % (count + 4)) - 2 : labels[i - 1];
      }
      longs counts(count);
      doubles sums(count);
      for (std::size_t i = 0; i < labels.size(); ++i) {
        if (labels[i] < 0 || labels[i] >= count || i % 200 == 0) continue;
        ++counts[labels[i]];
        sums[labels[i]] += double(i);
      }
      const auto all = holding<space>(st::shape{301, 200}, labels);
      const auto weights = counting<space, float>(all.shape());
      const st::range rest(1, st::none);
      CHECK(elements(st::bincount(On::executor, all.slice(st::all, rest), count)) == counts);
      CHECK(elements(st::bincount(On::executor, all.slice(st::all, rest),
                                  weights.slice(st::all, rest), count)) == sums);
      CHECK_THROWS_AS(st::bincount(On::executor, all, weights.transposed(), 3), st::shape_error);
      CHECK_THROWS_AS(st::bincount(On::executor, all, -1), st::shape_error);
    }
  }
}

TEST_CASE_TEMPLATE("histogram has NumPy's edges", On, on_gpu, on_cpu) {
  const auto on = On::executor;
  const auto a = holding<typename On::space>(
      {0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.01, -0.01, double{no_number}});
  CHECK(elements(st::histogram(on, a, 10, 0, 1)) == longs{1, 1, 2, 0, 1, 2, 1, 0, 1, 2});
  CHECK(elements(st::histogram(on, a, 2, 1, 1)) == longs{5, 2});
  CHECK_THROWS_AS(st::histogram(on, a, 0, 0, 1), st::shape_error);
  CHECK(message_of<st::error>([&] { st::histogram(on, a, 4, 2, 1); }) ==
        "histogram: the range from 2 to 1 cannot be cut into 4 bins of finite, positive width");
  CHECK_THROWS_AS(st::histogram(on, a, 4, 0, infinite), st::error);
}

TEST_CASE_TEMPLATE("searchsorted compares mixed types by value", On, on_gpu, on_cpu) {
  using space = typename On::space;
  const auto whole = holding<space>({16777216, 16777217, 16777218, 16777219, 16777220, 16777221});
  CHECK(st::searchsorted(On::executor, whole, 16777220.0f) == 4);
}

TEST_CASE("searchsorted is exact for 64-bit and unsigned numbers") {
  const long big = 1L << 53;
  CHECK(st::searchsorted(holding<st::host>({big + 3, big + 4}), double(big + 4)) == 1);
  CHECK(st::searchsorted(holding<st::host>({double(big), 1e19}), big + 1) == 1);
  CHECK(st::searchsorted(holding<st::host>({-1L, 5L}), ~0UL) == 2);
  CHECK(st::searchsorted(holding<st::host>({0.1f}), 0.1000000016) == 1);
}

TEST_CASE_TEMPLATE("histogram does not round 64-bit integers", On, on_gpu, on_cpu) {
  using space = typename On::space;
  const auto on = On::executor;
  const long t = 1700000000000000000;  // doubles are 256 apart here
  const auto times = holding<space>({t, t + 1, t + 2, t + 3, t + 5, t + 7, t + 8});
  CHECK(elements(st::histogram(on, times, 3, t + 1, t + 7)) == longs{2, 1, 2});
  CHECK(elements(st::histogram(on, times, 2, 0, double(t))) == longs{0, 1});
  CHECK(elements(st::histogram(on, times, 2, t, t)) == longs{0, 1});
  CHECK_THROWS_AS(st::histogram(on, times, 2, t + 1, t), st::error);
  CHECK_THROWS_AS(st::histogram(on, times, 2, 0, infinite), st::error);

  using limits = std::numeric_limits<long>;
  const auto ends = holding<space>({limits::min(), -1L, 0L, 3L, 4L, limits::max()});
  CHECK(elements(st::histogram(on, ends, 2, limits::min(), limits::max())) == longs{2, 4});
  CHECK(elements(st::histogram(on, ends, 4, -2e19, 2e19)) == longs{0, 2, 4, 0});
  CHECK(elements(st::histogram(on, ends, 1, 1e19, 2e19)) == longs{0});
  CHECK(elements(st::histogram(on, ends, 1, -2e19, -1e19)) == longs{0});
  CHECK(elements(st::histogram(on, ends, 3, -0.5, 10)) == longs{1, 2, 0});
  CHECK(elements(st::histogram(on, ends, 2, 0.25, 0.75)) == longs{0, 0});
}

TEST_CASE("wide labels and indices are not cut short") {
  const auto wide = holding<st::host>({1UL, (1UL << 32) + 1, ~0UL});
  CHECK(elements(st::bincount(wide, 2)) == longs{0, 1});
  CHECK_THROWS_AS(st::take(wide, wide.slice(st::range(1, 2)), 0), st::index_error);
  CHECK_THROWS_AS(st::take(wide, wide.slice(st::range(2, 3)), 0), st::index_error);
}

TEST_CASE("results are in the input's space, and ready for the host") {
  const auto a = holding<st::managed>({3, 1, 2});
  const st::array<index_t, 1, st::managed> order = st::argsort(a);
  CHECK((order(0) == 1 && order(2) == 0));
  CHECK(st::cumsum(a, 0)(2) == 6);
}

#ifdef __CUDACC__
TEST_CASE("CUB's algorithms run in pieces, as they must beyond the range of int" *
          doctest::skip(!st::has_gpu())) {
  namespace sd = st::detail;
  constexpr index_t most = 7;
  const auto x = counting<st::device>(st::shape{30});
  st::array<unsigned long, 1, st::device> sums({30});
  sd::cumsum_on_gpu("test", sums.data(), x.data(), 30, most);
  for (int k = 0; k != 30; ++k) CHECK(sums.at(k) == static_cast<unsigned long>(k * (k + 1) / 2));

  const auto flags = st::eval(x % 4 == 1);
  st::array<unsigned, 1, st::device> chosen({8});
  sd::select_on_gpu("test", chosen.data(), reinterpret_cast<const unsigned*>(x.data()),
                    flags.data(), 30, most);
  CHECK(elements(chosen) == std::vector<unsigned>{1, 5, 9, 13, 17, 21, 25, 29});

  auto keys = holding<st::device>({3U, 1U, 2U, 9U, 8U, 7U, 5U, 6U, 4U});
  auto order = holding<st::device>({0L, 1L, 2L, 0L, 1L, 2L, 0L, 1L, 2L});
  auto spent = st::to<st::device>(keys);
  sd::sort_rows_on_gpu<true>("test", spent.data(), order.data(), 3, 3, most);
  CHECK(elements(order) == std::vector<long>{1, 2, 0, 2, 1, 0, 2, 0, 1});
  sd::sort_rows_on_gpu<false>("test", keys.data(), nullptr, 3, 3, most);
  CHECK(elements(keys) == std::vector<unsigned>{1, 2, 3, 7, 8, 9, 4, 5, 6});
}
#endif
