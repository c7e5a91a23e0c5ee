// Windows on tiered arrays must follow their edge rules, and check their offsets, shapes and
// constants, as windows in memory do.
#include "../support/tiered.hpp"
// This comes second, so that the shared helpers see the functions on tiered arrays.
#include "../support/padding.hpp"

namespace {

struct copy_from_row {
  int offset;
  template <class Window>
  STRATA_HD void operator()(int& out, const Window& w) const {
    out = w(offset);
  }
};

struct centre_of_cube {
  template <class Window>
  STRATA_HD int operator()(const Window& w) const {
    return w(0, 0, 0);
  }
};

}  // namespace

TEST_CASE_TEMPLATE("windows of tiered arrays are checked", Space, TIERED_SPACES) {
  const auto p = counting_in<Space>(cache_of(1_MiB), st::shape{3, 4}, {2, 2});
  st::array<int, 2, Space> out({3, 4});
  const auto padded = st::windows(p, st::axes{0}, 1, st::edge::nearest);
  CHECK_THROWS_AS(st::foreach(out, padded, copy_from_row{2}), st::index_error);
  st::foreach(out, padded, copy_from_row{1});
  CHECK(elements(out) == ints{4, 5, 6, 7, 8, 9, 10, 11, 8, 9, 10, 11});

  const auto shrunk = st::windows(p, st::axes{0}, 1);
  CHECK_THROWS_AS(st::foreach(out, shrunk, copy_from_row{0}), st::shape_error);
  CHECK_THROWS_AS(st::map(shrunk, [](const auto& w) { return w(0); }) + out, st::shape_error);
  CHECK_THROWS_AS(st::windows(p, 1, st::edge::constant(no_number)), st::error);
}

TEST_CASE_TEMPLATE("tiered windows take a rule for each axis, and any radius", Space,
                   TIERED_SPACES) {
  const st::cache cache = cache_of(1_MiB);
  index_t turn = 0;
  padding::for_each_mix(40, 12, [&](const padding::trial& t, const auto& rules) {
    ++turn;
    const auto p = counting_in<Space>(cache, t.extents, {1 + turn % 5, 1 + turn % 7});
    const auto digests =
        st::map(st::windows(p, t.along, st::reach{t.f.before, t.f.after}, rules), t.f);
    const auto out = cache.temporary<int, 2, Space>(t.centres, {.chunks = st::shape{3, 2}});
    st::assign(out, digests);
    const ints wanted = t.wanted();
    REQUIRE(elements(out) == wanted);
    REQUIRE(st::sum(digests) == std::accumulate(wanted.begin(), wanted.end(), 0));
  });
}

TEST_CASE_TEMPLATE("a tiered window must fit its budget", Space, TIERED_SPACES) {
  const st::cache cache = cache_of(8_MiB);
  const auto p = counting_in<Space>(cache, st::shape{3, 1}, {2, 1});
  st::array<int, 2, Space> out({3, 1});
  st::foreach(out, st::windows(p, st::axes{0}, 300'001, st::edge::wrap), copy_from_row{-300'001});
  CHECK(elements(out) == ints{2, 0, 1});
  CHECK(within_budgets(cache));

  const auto cube = counting_in<Space>(cache, st::shape{2, 2, 2}, {1, 1, 1});
  for (const index_t radius : {1 << 10, 1 << 20}) {
    const auto windows = st::windows(cube, radius, st::edge::symmetric);
    CHECK_THROWS_AS(st::sum(st::map(windows, centre_of_cube{})), st::memory_error);
  }
}
