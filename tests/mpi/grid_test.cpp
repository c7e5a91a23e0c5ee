// The tests of grids on all ranks, and what only several ranks can show.
#define GRID_ON_RANKS
#include "../grid/checkpoint_test.cpp"  // NOLINT(bugprone-suspicious-include)
#include "../grid/ghosts_test.cpp"      // NOLINT(bugprone-suspicious-include)
#include "../grid/regions_test.cpp"     // NOLINT(bugprone-suspicious-include)

TEST_CASE("an update sends one message to each neighbour, however many fields it has") {
  const auto g = make_grid<2>({4 * rank_count(), 5},
                              {.ghosts = 2, .periodic = {true, false}, .ranks = {0, 1}});
  st::field<double, 2, st::device> p(g), u(g, {.faces = {1}});
  st::field<char, 2, st::device> mask(g, {.faces = {0}});
  u.set_wall(1, st::side::both, st::wall::odd);
  const int before = messages_sent;
  st::update_ghosts(2, p, u, mask);
  CHECK(messages_sent - before == std::min(rank_count() - 1, 2));
}

TEST_CASE("large messages of one step never reach the ghosts of another") {
  const auto g = make_grid<2>({2 * rank_count(), 20000},
                              {.ghosts = {1, 0}, .periodic = true, .ranks = {0, 1}});
  st::field<int, 2, st::device> u(g);
  for (int step = 1; step != 6; ++step) {
    st::fill(u.view(), step);
    auto under_way = st::begin_update_ghosts(g.ghosts(), u);
    st::fill(u.view(), -step);
    under_way.wait();
    CHECK(st::count_nonzero(with_ghosts(u, g.ghosts()) == step) == 2 * 20000);
  }
}
