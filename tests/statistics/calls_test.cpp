// The statistics as users call them: their arguments, their result types and their errors.
#include "reference.hpp"

namespace statistics {

TEST_CASE_TEMPLATE("variances and standard deviations", On, on_gpu, on_cpu) {
  const auto on = On::executor;
  const auto a = holding<typename On::space>(st::shape{2, 3}, floats{1, 3, 8, 2, no_number, 6});
  CHECK(are_close(elements(st::var(on, a, 1, {.ddof = 1})), {13, NAN}));
  CHECK(are_close(elements(st::nanvar(on, a, 1, {.ddof = 1})), {13, 8}));
  CHECK(are_close(elements(st::nanstddev(a, 0)), {0.5, 0, 1}));
  CHECK(st::stddev(a.slice(0), {.ddof = 1}) == doctest::Approx(std::sqrt(13.0)));
  CHECK(are_close(elements(st::nanvar(a, 1, {.ddof = 2})), {26, NAN}));
  CHECK(st::var(a.slice(0), {.ddof = 3}) == infinite);
  CHECK(are_close(elements(st::nanstddev(a, st::by(ints{0, 2, 0}, 3, 1), {.ddof = 1})),
                  {std::sqrt(24.5), NAN, NAN, std::sqrt(8.0), NAN, NAN}));
}

TEST_CASE_TEMPLATE("nanargmin and nanargmax skip NaN, and need a number", On, on_gpu, on_cpu) {
  const auto on = On::executor;
  const auto a = holding<typename On::space>(
      st::shape{2, 3}, floats{no_number, infinite, infinite, no_number, 4, -1});
  CHECK(elements(st::nanargmin(on, a, 1)) == longs{1, 2});
  CHECK(st::nanargmax(a) == 1);
  CHECK(message_of<st::shape_error>([&] { st::nanargmin(on, a, 0); }) ==
        "nanargmin: a slice of shape (2, 3) is all NaN, so it has no element to choose");
  CHECK_THROWS_AS(st::nanargmax(a.slice(st::all, 0)), st::shape_error);
}

TEST_CASE_TEMPLATE("empty groups, skipped labels and bad labels", On, on_gpu, on_cpu) {
  using space = typename On::space;
  const auto a = counting<space>(st::shape{4, 2});
  const auto labels = holding<space, unsigned char>({2, 200, 0, 2});
  const auto by = st::by(labels, 3, st::axes{0});
  static_assert(std::is_same_v<decltype(st::sum(a, by)), st::array<long, 2, space>>);
  CHECK(elements(st::sum(a, by)) == longs{4, 5, 0, 0, 6, 8});
  CHECK(elements(st::sum(a, st::by(labels > 1, 2, 0))) == longs{4, 5, 8, 11});
  CHECK(are_close(elements(st::mean(a, by)), {4, 5, NAN, NAN, 3, 4}));
  CHECK(elements(st::count_nonzero(a > 0, by)) == longs{1, 1, 0, 0, 1, 2});
  CHECK(message_of<st::shape_error>([&] { st::min(a, by); }) ==
        "min: group 1 has no element to choose");
  CHECK(elements(st::min(a, st::by(ints{1, 1, 0, -1}, 2, 0))) == ints{4, 5, 0, 1});
  CHECK(message_of<st::shape_error>([&] { st::sum(a, st::by(labels, 3, -1)); }) ==
        "sum: the labels have shape (4,), but axes (-1,) of shape (4, 2) have the extents (2,)");
  CHECK_THROWS_AS(st::sum(a, st::by(labels, 3, 2)), st::index_error);
  CHECK_THROWS_AS(st::by(labels, -1, 0), st::shape_error);
}

struct central_difference {
  template <class Window>
  STRATA_HD int operator()(const Window& w) const {
    return w(1) - w(-1);
  }
};

TEST_CASE_TEMPLATE("an expression with windows has groups and quantiles", On, on_gpu, on_cpu) {
  const auto a = holding<typename On::space>({0, 1, 4, 9, 16, 25});
  const auto slope = st::map(st::windows(a, 1), central_difference{});
  CHECK(elements(st::sum(slope, st::by(ints{0, 1, 1, 0}, 2, 0))) == longs{20, 20});
  CHECK(st::median(slope) == 10);
}

TEST_CASE_TEMPLATE("weights broadcast, and may be in host memory", On, on_gpu, on_cpu) {
  const auto a = holding<typename On::space>(st::shape{2, 2}, floats{1, 3, no_number, 5});
  const doubles w{1, 3};
  static_assert(std::is_same_v<decltype(st::sum(a, st::weights(w))), double>);
  CHECK(st::nansum(a, st::weights(w)) == 25);
  CHECK(are_close(elements(st::mean(a, 1, st::weights(w))), {2.5, NAN}));
  CHECK(are_close(elements(st::nanmean(a, 1, st::weights(doubles{2, 0}))), {1, NAN}));
  CHECK(message_of<st::shape_error>([&] {
          st::nansum(a.slice(st::all, st::range(0, 1)), st::weights(w));
        }) == "nansum: the weights have shape (2,), which does not broadcast to (2, 1)");
}

TEST_CASE_TEMPLATE("quantiles of integers, infinities and nothing", On, on_gpu, on_cpu) {
  using space = typename On::space;
  const auto bytes = holding<space, signed char>({-128, 127, 3, 4});
  static_assert(std::is_same_v<decltype(st::median(bytes)), double>);
  CHECK(st::median(bytes) == 3.5);
  CHECK(st::quantile(bytes, 1) == 127);
  const auto wide = holding<space>({-infinite, 1.0F, infinite});
  CHECK(st::median(wide) == 1);
  CHECK(st::quantile(wide, 0.25) == -infinite);
  CHECK(std::isnan(st::nanmedian(wide.slice(st::range(0, 0)))));
  CHECK(message_of<st::index_error>([&] { st::quantile(wide, 90); }) ==
        "quantile: q is 90.000000, but must be from 0 to 1");
  CHECK_THROWS_AS(st::quantile(wide, NAN), st::index_error);
}

TEST_CASE_TEMPLATE("long lanes are counted in passes", On, on_gpu, on_cpu) {
  constexpr index_t length = 140'001;
  dice d(1);
  doubles values(2 * length);
  members lanes[2];
  for (index_t i = 0; i < 2 * length; ++i) {
    values[i] = i % 1001 == 0 ? NAN : double(d.between(-1'000'000, 1'000'000)) / 7;
    lanes[i % 2].push_back({values[i], 1});
  }
  const auto a = holding<typename On::space>(st::shape{length, 2}, values);
  CHECK(are_close(elements(st::nanquantile(On::executor, a, 0.37, 0)),
                  {quantile_of(lanes[0], 0.37, true), quantile_of(lanes[1], 0.37, true)}));
}

TEST_CASE_TEMPLATE("taken is take as an expression", On, on_gpu, on_cpu) {
  using space = typename On::space;
  auto a = counting<space>(st::shape{3, 2});
  CHECK(elements(st::eval(st::taken(a, ints{2, -3}, 0) + 1)) == ints{5, 6, 1, 2});
  const auto square = holding<space>(st::shape{2, 2}, ints{1, 0, 0, 0});
  const auto picked = st::eval(st::taken(a.flipped(0), square, 1));
  CHECK(picked.shape() == st::shape{3, 2, 2});
  CHECK(elements(picked) == ints{5, 4, 4, 4, 3, 2, 2, 2, 1, 0, 0, 0});
  CHECK(message_of<st::index_error>([&] { st::taken(a, ints{3}, 0); }) ==
        "taken: index 3 is out of range for axis 0 of shape (3, 2)");

  // As with any expression, all elements are read before any is written.
  st::assign(a, st::taken(a.flipped(1), ints{2, 0, 1}, 0));
  CHECK(elements(a) == ints{5, 4, 1, 0, 3, 2});
}

TEST_CASE("results have the same bits with any number of threads") {
  dice d(2);
  doubles values(40 * 3000);
  for (double& x : values) x = 1 / double(d.between(1, 1000));
  const auto a = holding<st::host>(st::shape{40, 3000}, values);
  for (const int axis : {0, 1}) {
    const auto by = st::by(random_labels(d, a.extent(axis), 5), 5, axis);
    CHECK(same_numbers(elements(st::mean(st::serial, a, by)),
                       elements(st::mean(st::cpu.threads(5), a, by))));
  }
}

TEST_CASE("a reduction by groups waits its turn in a stream") {
  st::stream s;
  auto a = counting<st::device>(st::shape{4});
  st::foreach(s, a, increment{});
  const auto sums = st::sum(s, a, st::by(ints{0, 1, 1, 0}, 2, 0));
  s.sync();
  CHECK(elements(sums) == longs{5, 5});
}

}  // namespace statistics
