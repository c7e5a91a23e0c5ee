// Tiered arrays in each kind of call.
#include <random>

#include "../support/tiered.hpp"

TEST_CASE("a tiered array slices as a view does") {
  const st::cache cache = cache_of(4_KiB);
  const auto t = counting_in<st::device>(cache, st::shape{5, 6}, {2, 4});
  const auto a = counting(st::shape{5, 6});
  CHECK(t.transposed().chunks() == st::shape{4, 2});
  CHECK(elements(t.flipped(0).transposed()) == elements(a.flipped(0).transposed()));
  CHECK(elements(t.slice(st::newaxis, -2, st::range(5, 0, -2))) == ints{23, 21, 19});
  CHECK(elements(t.slice(st::range(1, 2), st::range(3, 5)).broadcast_to(st::shape{2, 2})) ==
        ints{9, 10, 9, 10});
  CHECK(t.at(4, 5) == 29);
  CHECK((std::ostringstream() << t.slice(1)).str() == "[ 6  7  8  9 10 11]");
  CHECK(elements(t.slice(st::range(2, 2))).empty());
  CHECK_THROWS_AS(t.at(5, 0), st::index_error);
  CHECK_THROWS_AS(t.slice(0, 6), st::index_error);
  CHECK_THROWS_AS(st::copy(t, t.transposed()), st::shape_error);
  CHECK_THROWS_AS((cache.temporary<int, 2>({3, -1})), st::shape_error);
  CHECK_THROWS_AS((cache.temporary<int, 2>({3, 3}, {.chunks = {3}})), st::shape_error);
  CHECK_THROWS_AS((cache.temporary<int, 2>({3, 3}, {.chunks = {3U, 0L}})), st::shape_error);
}

TEST_CASE("tiered operands may be the same or disjoint, but may not overlap") {
  const auto t = counting_in<st::device>(cache_of(4_KiB), st::shape{2, 4}, {2, 3});
  const auto left = t.slice(st::all, st::range(0, 3));
  CHECK(message_of<st::overlap_error>([&] { st::copy(left, t.slice(st::all, st::range(1, 4))); }) ==
        "copy: operand 2 is tiered and may overlap a written one; copy it to a temporary first");
  st::copy(t, t);
  CHECK(elements(t) == ints{0, 1, 2, 3, 4, 5, 6, 7});
  st::copy(t.slice(st::all, st::range(0, 4, 2)), t.slice(st::all, st::range(1, 4, 2)));
  t += t;
  CHECK(elements(t) == ints{2, 2, 6, 6, 10, 10, 14, 14});
}

TEST_CASE("expressions and reductions take tiered arrays, on a stream too") {
  const st::cache cache = cache_of(2_KiB);
  const auto t = counting_in<st::device>(cache, st::shape{30, 40}, {7, 9});
  const auto u = cache.temporary<int, 2, st::device>({30, 40}, {.chunks = {4, 16}});
  const auto row = counting<st::device>(st::shape{40});
  const st::stream s;
  st::assign(s, u, 2 * t - row);
  longs sums(40);
  for (int i = 0; i < 1200; ++i) sums[i % 40] += 2 * i - i % 40;
  CHECK(elements(st::sum(u, 0)) == sums);
  st::fill(s, u.slice(st::range(20, 22), st::range(3, 5)), 9999);
  CHECK(st::argmax(s, u) == 803);
  CHECK(elements(st::sum(u.slice(st::range(0, 0)), 0)) == longs(40));
  CHECK(within_budgets(cache));
}

TEST_CASE("a sum has the same bits whatever is in the cache") {
  st::array<double, 2> values({64, 100});
  std::mt19937 random(1);
  for (double& x : values) x = std::ldexp(double(random()) - 2e9, int(random() % 40));
  doubles sums;
  for (const index_t budget : {4_KiB, 20_KiB, 1_MiB}) {
    const auto t =
        cache_of(budget).temporary<double, 2, st::device>({64, 100}, {.chunks = {8, 30}});
    st::copy(t, values);
    for (const int first : {0, 40, 16}) {
      st::sum(t.slice(st::range(first, first + 16)));
      sums.push_back(st::sum(t));
    }
  }
  CHECK(sums == doubles(9, sums[0]));
  CHECK(sums[0] ==
        doctest::Approx(std::accumulate(values.begin(), values.end(), 0.0)).epsilon(1e-10));
}

TEST_CASE("copies go between tiers, caches and every space") {
  const auto on_device = counting_in<st::device>(cache_of(1_KiB), st::shape{20, 20}, {3, 8});
  const auto on_host = cache_of(1_KiB).temporary<int, 2>({20, 20}, {.chunks = {5, 5}});
  const auto pinned = cache_of(1_KiB).temporary<int, 2, st::pinned>({20, 20}, {.chunks = {20, 2}});
  st::copy(on_host, on_device.transposed());
  st::copy(pinned, on_host);
  st::foreach(st::gpu, pinned, on_device, add_to{});
  ints wanted(400);
  for (int i = 0; i < 400; ++i) wanted[i] = i + i % 20 * 20 + i / 20;
  CHECK(elements(st::to<st::device>(pinned)) == wanted);
}

#ifndef __CUDACC__
TEST_CASE("serial goes in C order, and may stop") {
  const auto t = counting_in<st::host>(cache_of(1_KiB), st::shape{4, 6}, {3, 4});
  int next = 0;
  CHECK(!st::foreach(st::serial, t, [&](int& x) {
    const int wanted = next++;
    return std::exchange(x, -1) == wanted && next < 15;
  }));
  CHECK(next == 15);
  CHECK(st::count_nonzero(t == -1) == 15);
}

TEST_CASE("operands in memory keep their rules beside tiered ones") {
  const auto t = counting_in<st::host>(cache_of(1_KiB), st::shape{5}, {2});
  auto a = counting(st::shape{6});
  st::foreach(a.slice(st::range(1, 6)), st::windows(a.slice(st::range(0, 5)), 1, st::edge::wrap), t,
              st::box(st::coords{10}, st::coords{15}), st::scratch<int>(1),
              [](int& y, const auto& w, int x, index_t i, auto s) {
                y = s(0) = w(-1) + 10 * x + 100 * int(i);
              });
  CHECK(elements(a) == ints{0, 1004, 1110, 1221, 1332, 1443});
  const auto m = counting_in<st::host>(cache_of(1_KiB), st::shape{3, 2, 2}, {2, 1, 2});
  const auto corner = st::map(st::subviews(m, st::axes{2, 0}), [](auto v) { return v(1, 2); });
  CHECK(elements(st::eval(corner)) == ints{9, 11});
  CHECK(st::var(t) == 2);
}

TEST_CASE("a function that throws leaves the chunks that it discarded") {
  const st::cache cache = cache_of(64);
  const auto t = counting_in<st::host>(cache, st::shape{64}, {8});
  CHECK_THROWS_AS(st::foreach(st::discard(t.slice(st::range(0, 16))),
                              [](int&) { throw std::range_error("no"); }),
                  std::range_error);
  CHECK(elements(t) == elements(counting(st::shape{64})));
}
#endif
