// Loops whose tiles cut across the chunks must give the right values, with work that is
// proportional to the data.
#include <random>

#include "../support/tiered.hpp"

namespace {

/// The whole and partial chunks that a call looks for, and the bytes that it moves on disk.
template <class Call>
std::pair<index_t, index_t> work_of_call(const st::cache& cache, const Call& call) {
  const st::cache_stats before = cache.stats();
  call();
  const st::cache_stats after = cache.stats();
  CHECK(within_budgets(cache));
  return {after.host.hits + after.host.misses - before.host.hits - before.host.misses,
          after.bytes_read + after.bytes_written - before.bytes_read - before.bytes_written};
}

struct add_neighbours_across {
  template <class Window>
  STRATA_HD void operator()(int& out, const Window& w) const {
    out = w(-1, 0, 0) + 2 * w(0, 1, 0) + 3 * w(0, 0, -1);
  }
};

}  // namespace

TEST_CASE("ten times the chunks take about ten times the work") {
  for (const std::string& loop :
       std::array<std::string, 4>{"read lanes", "update lanes", "update Zarr", "transpose"}) {
    CAPTURE(loop);
    const auto work_for = [&](index_t n) {
      const workspace here;
      const st::cache cache = cache_of(64_KiB);
      const st::shape shape{n, 16, 16};
      const auto a =
          loop == "update Zarr"
              ? cache.create<int, 3>(here / "a", shape,
                                     {.chunks = {4, 16, 16}, .compression = st::codec::raw})
              : cache.temporary<int, 3>(shape, {.chunks = {1, 16, 16}});
      st::copy(a, counting(shape));
      return work_of_call(cache, [&] {
        st::array<int, 2> digests({16, 16});
        if (loop == "read lanes") {
          st::foreach(digests, st::lanes(a.as_const(), 0), lane_digest{});
        } else if (loop == "transpose") {
          st::copy(cache.temporary<int, 3>({16, 16, n}, {.chunks = {1, 1, n}}), a.transposed());
        } else {
          st::foreach(st::lanes(a, 0), running_sum{});
        }
      });
    };
    // Under so small a budget the larger array takes one more pass. In a single pass, each of its
    // 2000 steps would be fetched in more than 40 pieces.
    const index_t few_bytes = work_for(200).second;
    const auto [pieces, bytes] = work_for(2000);
    CHECK(pieces <= 20 * 2000);
    CHECK(bytes <= 20 * few_bytes);
  }
}

TEST_CASE_TEMPLATE("rechunked operands give what arrays in memory do", Space, TIERED_SPACES) {
  std::mt19937 random(7);
  const auto below = [&](index_t n) { return index_t(random() % n); };
  for (int round = 0; round < 8; ++round) {
    CAPTURE(round);
    const st::cache cache = cache_of(8_KiB << below(3));
    const st::shape shape{120 + below(60), 9 + below(8), 9 + below(8)};
    const auto whole = counting_in<Space>(cache, shape, {1 + below(2), 8 + below(8), 16});
    auto expected = counting(shape);
    const st::range times = below(2) == 0 ? st::range(below(5), shape[0] - below(5), 1 + below(2))
                                          : st::range(shape[0] - 1 - below(5), below(5), -1);
    const st::range rows(below(3), shape[1] - below(3));
    const auto t = whole.slice(times, rows);
    const auto v = expected.slice(times, rows);
    const auto series =
        cache.temporary<int, 3, Space>(t.shape(), {.chunks = {t.extent(0), 1, 1 + below(2)}});
    longs progress;
    cache.on_progress([&](index_t done, index_t) { progress.push_back(done); });
    st::copy(series, t);
    cache.on_progress(nullptr);
    CHECK((std::ranges::is_sorted(progress) && std::ranges::count(progress, t.size()) == 1));
    REQUIRE(elements(series) == elements(v));

    st::foreach(st::lanes(t, 0), running_sum{});
    for (index_t i = 0; i < v.extent(1) * v.extent(2); ++i)
      running_sum{}(v.slice(st::all, i / v.extent(2), i % v.extent(2)));
    REQUIRE(elements(whole) == elements(expected));

    st::foreach(st::discard(series), st::windows(t, 1, st::edge::wrap), add_neighbours_across{});
    ints wanted;
    index_t difference = 0;
    const st::shape n = v.shape();
    for (index_t at = 0; at < v.size(); ++at) {
      const index_t i = at / n[2] / n[1];
      const index_t j = at / n[2] % n[1];
      const index_t k = at % n[2];
      wanted.push_back(v((i + n[0] - 1) % n[0], j, k) + 2 * v(i, (j + 1) % n[1], k) +
                       3 * v(i, j, (k + n[2] - 1) % n[2]));
      difference += wanted.back() - v(i, j, k);
    }
    REQUIRE(elements(series) == wanted);
    CHECK(st::sum(series - t) == difference);
    CHECK(within_budgets(cache));
  }
}
