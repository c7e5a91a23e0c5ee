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

TEST_CASE("only the ranks at a wall need to set it, and fields in another order are noticed") {
  const auto g = make_grid<1>({rank_count()}, {.ghosts = 1});
  st::field<int, 1> a(g), b(g);
  st::fill(a.view(), 3);
  st::update_ghosts(1, a, b);
  if (own_rank() == 0) a.set_wall(0, st::side::low, st::wall::odd);
  st::update_ghosts(1, a, b);
  CHECK(with_ghosts(a, {1})(0) == (own_rank() == 0 ? -3 : 3));
  if (rank_count() == 1) return;
  const std::vector listed = own_rank() % 2 == 0 ? std::vector{&a, &b} : std::vector{&b, &a};
  CHECK(has(message_of<st::error>([&] { st::update_ghosts(1, listed); }), "in another order"));
}
