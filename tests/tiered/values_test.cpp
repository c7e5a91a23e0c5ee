// Scalars and statistics on tiered arrays: the same values as in memory, within the budget.
#include <malloc.h>

#include <cmath>

#include "../support/tiered.hpp"

TEST_CASE("a tiered array refuses a scalar that it cannot hold") {
  const auto a = cache_of(64_KiB).temporary<int, 2>({2, 2});
  st::fill(a, 2.0);
  CHECK_THROWS_AS(st::fill(a, no_number), st::error);
  CHECK_THROWS_AS(st::assign(a, 1L << 40), st::error);
  CHECK(a.at(1, 1) == 2);
}

TEST_CASE_TEMPLATE("the variance along an axis of a tiered array does not cancel", Space,
                   TIERED_SPACES) {
  const auto a = cache_of(64_KiB).temporary<double, 2, Space>({4, 3}, {.chunks = {2, 2}});
  st::copy(a, holding<st::host>(st::shape{4, 3}, doubles{1e15, 1e15 + 1, 1e15 + 1, 0, 3, 6, 1,
                                                         HUGE_VAL, 2, 1e300, 1e300, 1e300}));
  const doubles got = elements(st::var(a, 1));
  CHECK(got[0] == doctest::Approx(2.0 / 9).epsilon(1e-14));
  CHECK(got[1] == doctest::Approx(6).epsilon(1e-14));
  CHECK(std::isnan(got[2]));
  CHECK(got[3] == 0);
}

#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 33
TEST_CASE("a reduction along a short axis takes the budget and its result, and little more") {
  const auto allocated = [] {
    const struct mallinfo2 info = mallinfo2();
    return static_cast<index_t>(info.uordblks + info.hblkhd);
  };
  const index_t budget = 512_KiB;
  const index_t results = 400000;
  const index_t slack = 1_MiB;  // for the loop's plan and its threads' accumulators
  const st::cache cache = cache_of(budget);
  const auto a = cache.temporary<float, 2>({2, results}, {.chunks = {1, 20000}});
  st::fill(a, 1);
  const index_t before = allocated() - cache.stats().host.bytes;
  index_t most = 0;
  cache.on_progress([&](index_t, index_t) { most = std::max(most, allocated() - before); });
  CHECK(st::var(a, 0)(results - 1) == 0);
  CHECK(st::nanmean(a, 0)(results - 1) == 1);
  CHECK(most <= budget + results * 4 + slack);
  CHECK(st::argmin(a, 0)(results - 1) == 0);
  CHECK(most <= budget + results * 8 + 2 * slack);
}
#else
TEST_CASE("a reduction's memory is counted only with glibc" * doctest::skip()) {}
#endif
