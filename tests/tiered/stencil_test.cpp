// Windows on tiered arrays must check their offsets, shapes and constants as windows in memory do.
#include "../support/tiered.hpp"

namespace {

struct copy_from_row {
  int offset;
  template <class Window>
  STRATA_HD void operator()(int& out, const Window& w) const {
    out = w(offset);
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
