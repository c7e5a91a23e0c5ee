// Loops and reductions over regions, against plain loops over the whole grid.
#include "support.hpp"

namespace {

/// The least and the greatest index on each axis, and the number of points, of all ranks together.
template <int N>
ints extent_of(const st::region<N>& r) {
  std::array<long, 2 * N> highest;
  highest.fill(-99);
  highest = st::reduce(st::cpu, highest, st::maximum, r, st::indices, [](const st::coords<N>& at) {
    std::array<long, 2 * N> own{};
    for (int k = 0; k != 2 * N; ++k) own[k] = k % 2 == 0 ? -at[k / 2] : at[k / 2];
    return own;
  });
  ints found;
  for (int k = 0; k != 2 * N; ++k)
    found.push_back(static_cast<int>(k % 2 == 0 ? -highest[k] : highest[k]));
  found.push_back(
      st::reduce(st::cpu, 0, st::plus, st::indices, r, [](st::coords<N>) { return 1; }));
  return found;
}

struct add_divergence {
  template <class U, class V>
  STRATA_HD void operator()(double& p, const U& u, const V& v, double scale) const {
    p = scale * (u(0, 1) - u(0, 0) + v(1) - v(0));
  }
};

struct three_sums {
  STRATA_HD std::array<float, 3> operator()(double x, const st::coords<2>& at) const {
    return {static_cast<float>(x), 1, at[0] == 0 && at[1] == 0 ? 1e8F : 0.5F};
  }
};

}  // namespace

TEST_CASE("regions have the same points on any number of ranks") {
  const auto g = make_grid<2>({12, 14}, {.ghosts = 2, .periodic = {true, false}});
  const st::field<char, 2> corners(g, {.faces = {0, 1}});
  const auto nodes = corners.points();
  CHECK(corners.shape() == st::shape{12, 15});
  CHECK(extent_of(g.cells()) == ints{0, 11, 0, 13, 12 * 14});
  CHECK(extent_of(nodes) == ints{0, 11, 0, 14, 12 * 15});
  CHECK(extent_of(nodes.inner(1).inner(st::reach{0, 5})) == ints{0, 11, 1, 8, 12 * 8});
  CHECK(extent_of(nodes.inner(8)).back() == 0);
  CHECK(extent_of(nodes.wall(1, st::side::high)) == ints{0, 11, 14, 14, 12});
  CHECK(extent_of(nodes.inner(1).wall(-1, st::side::low)) == ints{0, 11, 1, 1, 12});
  CHECK(extent_of(g.cells().grown(st::shape{0, 2}).wall(1, st::side::low)) ==
        ints{0, 11, -2, -2, 12});
  CHECK(extent_of(g.cells().grown(st::shape{0, 1}).wall(1, st::side::high)) ==
        ints{0, 11, 14, 14, 12});
  const auto grown = static_cast<int>((12 + 2 * g.ranks()[0]) * (14 + 2 * g.ranks()[1]));
  CHECK(extent_of(g.cells().grown(1)) == ints{-1, 12, -1, 14, grown});
  CHECK(g.cells().grown(1).inner(2).shape() == st::shape{14, 12});
  CHECK_THROWS_AS(nodes.wall(0, st::side::low), st::shape_error);
  CHECK_THROWS_AS(nodes.wall(1, st::side::both), st::shape_error);
  CHECK_THROWS_AS(nodes.grown(-1), st::shape_error);
}

TEST_CASE("a grown region reaches the owner of each point, and every ghost of it") {
  const index_t n = 2L * rank_count() + 4;
  st::field<int, 1> p(make_grid<1>({n}, {.ghosts = 1}));
  for (index_t less = 0; 2 * less < n; ++less) {
    st::foreach(p.points().grown(1), p, set_number{0});
    st::foreach(p.points().inner(less).grown(1), p, increment{});
    CHECK(
        st::reduce(0, st::plus, p.points().grown(1), p, st::indices, [&](int x, st::coords<1> at) {
          return x == (at[0] >= less - 1 && at[0] <= n - less ? 1 : 0) ? 0 : 1;
        }) == 0);
  }
  CHECK(make_grid<2>({1, 2 * rank_count()}, {.ghosts = {0, 2}}).ranks()[0] == 1);
}

TEST_CASE("the interior and the border cover a region once") {
  for (const index_t n : {2, 3, 9}) {
    const auto g = make_grid<2>({n * rank_count(), 7}, {.ghosts = 2});
    st::field<int, 2> u(g, {.faces = {1}});
    for (const auto& r : {u.points(), u.points().inner(1), u.points().wall(0, st::side::high)}) {
      st::fill(u.view(), 0);
      st::foreach(r.interior(2), u, increment{});
      for (const auto& part : r.border(2)) st::foreach(part, u, increment{});
      st::foreach(r, u, [](int& x) { --x; });
      CHECK(st::count_nonzero(with_ghosts(u, {2, 2})) == 0);
    }
  }
}

TEST_CASE_TEMPLATE("staggered stencils and their sums are those of plain loops", Space, st::host,
                   st::device) {
  const index_t ny = 13, nx = 17;
  const auto g = make_grid<2>({ny, nx}, {.ghosts = 1, .periodic = {true, false}});
  st::field<double, 2, Space> p(g), u(g, {.faces = {1}}), v(g, {.faces = {0}});
  st::foreach(u.points(), u, st::indices, set_code{});
  st::foreach(v, v.points(), st::indices, set_code{});
  auto under_way = st::begin_update_ghosts(1, u, v);
  const auto diverge = [&](const st::region<2>& r) {
    st::foreach(r, st::discard(p), st::windows(u, 1), st::windows(v, st::axes{0}, st::reach{0, 1}),
                2.0, add_divergence{});
  };
  diverge(g.cells().interior(1));
  under_way.wait();
  for (const auto& part : g.cells().border(1)) diverge(part);

  st::array<double, 2> wanted({ny, nx}, 82);
  st::fill(wanted.slice(-1), 2 - 80 * (ny - 1));
  if (const auto found = p.gather(); own_rank() == 0) CHECK(elements(found) == elements(wanted));
  const auto sums = st::reduce(std::array<float, 3>{}, st::plus, g.cells(), std::as_const(p),
                               st::indices, three_sums{});
  CHECK(sums == std::array{static_cast<float>(st::sum(wanted)), float{ny * nx},
                           static_cast<float>(1e8 + 0.5 * (ny * nx - 1))});

  const auto itself = STRATA_FN((double x) { return x; });
  st::array<double, 0, Space> total;
  st::array<double, 2, Space> rows({ny, 1});
  st::reduce_into(total, 0.0, st::plus, g.cells(), p, itself);
  st::reduce_into(rows, 0.0, st::plus, g.cells().inner(2), p, itself);
  CHECK(total.at() == st::sum(wanted));
  CHECK(elements(rows) == elements(st::sum(wanted.slice(st::all, st::range(2, -2)), 1)));
  CHECK_THROWS_AS(st::reduce_into(rows.slice(st::range(0, 2)), 0.0, st::plus, g.cells(), p, itself),
                  st::shape_error);
}

TEST_CASE("a point that a field lacks on any rank is an error on all, and nothing is written") {
  const auto g = make_grid<1>({4 * rank_count()}, {.ghosts = 1});
  st::field<int, 1> p(g, {.name = "p"}), u(g, {.name = "u", .faces = {0}});
  const auto copy_next = [](int& x, const auto& w) { x = 1 + w(0); };
  const auto problem = [&](const st::region<1>& r, const auto& windows) {
    return message_of<st::index_error>([&] { st::foreach(r, u, windows, copy_next); });
  };
  CHECK(has(problem(u.points(), st::windows(p, 1)), "foreach: field \"p\" lacks points"));
  CHECK(has(problem(g.cells(), st::windows(p, 2)), "it needs -2 to 5 where the field has -1 to 4"));
  CHECK(has(problem(g.cells().grown(2), st::windows(p, 0)), " lacks points"));
  CHECK(has(problem(g.cells().wall(0, st::side::high), st::windows(p, st::reach{0, 2})), "\"p\""));
  const st::field<int, 1> stranger(make_grid<1>(g.shape(), {.ghosts = 1}));
  CHECK(message_of<st::shape_error>([&] {
          st::foreach(g.cells(), u, st::windows(stranger, 1), copy_next);
        }) == "foreach: unnamed field number 1 is on another grid than the loop's region");
  CHECK(st::count_nonzero(with_ghosts(u, {1})) == 0);
  st::foreach(u.points(), u, st::windows(p, st::reach{1, 0}), copy_next);
  CHECK(st::all_of(u.view() == 1));
}
