// update_ghosts against the meanings of numpy.pad, which pads one axis after the other.
#include <optional>
#include <thread>

#include "support.hpp"

namespace {

enum class pad_mode { keep, even, odd, nearest, constant };
constexpr int untouched = -77;

/// A field with random faces and walls, and a plain model of it.
template <class T, int N, class Space>
struct modelled_field {
  modelled_field(const st::grid<N>& g, const st::shape<N>& wraps, property::dice& d)
      : periodic(wraps), faces(random_faces(d)), f(g, {.faces = faces}) {
    st::foreach(f.points().grown(g.ghosts()), f, set_number{untouched});
    st::foreach(f.points(), f, st::indices, set_code{});
    for (int k = 0; k != N; ++k) {
      for (int side = 0; side != 2 && periodic[k] == 0; ++side) {
        const st::wall rules[] = {st::wall::keep, st::wall::even, st::wall::odd, st::wall::nearest,
                                  st::wall::constant(constant_at(k, side))};
        const auto choice = d.between(0, 4);
        modes[k][side] = static_cast<pad_mode>(choice);
        f.set_wall(k, side == 0 ? st::side::low : st::side::high, rules[choice]);
      }
    }
  }

  static std::vector<int> random_faces(property::dice& d) {
    std::vector<int> axes;
    for (int k = 0; k != N; ++k) {
      if (d.between(0, 1) == 1) axes.push_back(k);
    }
    return axes;
  }
  static int constant_at(int k, int side) { return -3 - 2 * k - side; }

  /// The value at a point once the axes up to k are padded. It is empty beyond a wall that keeps.
  std::optional<int> padded(st::coords<N> at, int k) const {  // NOLINT(misc-no-recursion)
    if (k < 0) return code_of(at);
    const index_t n = f.shape()[k];
    const index_t i = at[k];
    if (periodic[k] != 0) at[k] = (i + n) % n;  // "wrap"
    if (at[k] >= 0 && at[k] < n) return padded(at, k - 1);
    const int side = i < 0 ? 0 : 1;
    const pad_mode mode = modes[k][side];
    const index_t reflected = i < 0 ? -i : 2 * n - 2 - i;      // "reflect"
    const index_t symmetric = i < 0 ? -1 - i : 2 * n - 1 - i;  // "symmetric"
    at[k] = mode == pad_mode::nearest          ? std::clamp<index_t>(i, 0, n - 1)
            : std::ranges::count(faces, k) > 0 ? reflected
                                               : symmetric;
    const std::optional<int> image = padded(at, k - 1);
    if (!image || mode == pad_mode::keep) return std::nullopt;
    return mode == pad_mode::constant ? constant_at(k, side)
           : mode == pad_mode::odd    ? -*image
                                      : *image;
  }

  index_t count_wrong(const st::shape<N>& depth) const {
    const st::shape<N> ghosts = f.grid().ghosts();
    const auto found = st::to<st::host>(with_ghosts(f, ghosts));
    index_t wrong = 0;
    st::foreach(st::serial, found, st::indices, [&](const T& value, st::coords<N> at) {
      bool is_deeper = false;
      for (int k = 0; k != N; ++k) {
        at[k] -= ghosts[k];
        is_deeper = is_deeper || at[k] < -depth[k] || at[k] >= f.view().extent(k) + depth[k];
        at[k] += f.grid().offset()[k];
      }
      wrong +=
          value == static_cast<T>(is_deeper ? untouched : padded(at, N - 1).value_or(untouched))
              ? 0
              : 1;
    });
    return wrong;
  }

  st::shape<N> periodic;
  std::vector<int> faces;
  pad_mode modes[N][2] = {};
  st::field<T, N, Space> f;
};

/// Subdomains are often no thicker than the ghosts, so that images lie on other ranks.
template <class A, class B, int N, class Space>
void check_random_ghosts(int seed) {
  CAPTURE(seed);
  property::dice d(seed);
  const st::shape<N> ranks = random_grid<N>(d);
  st::shape<N> cells, ghosts, depth, periodic;
  for (int k = 0; k != N; ++k) {
    ghosts[k] = d.between(0, 3);
    depth[k] = std::min<index_t>(d.between(0, 5), ghosts[k]);
    periodic[k] = d.between(0, 2) / 2;
    cells[k] = std::max<index_t>(ghosts[k], 1) * ranks[k] + d.between(0, 1) * d.between(0, 20);
  }
  const auto g = make_grid(cells, {.ghosts = ghosts, .periodic = periodic, .ranks = ranks});
  modelled_field<A, N, Space> a(g, periodic, d);
  modelled_field<B, N, Space> b(g, periodic, d);
  modelled_field<A, N, Space> c(g, periodic, d);
  if (seed % 2 == 0) {
    st::update_ghosts(depth, a.f, b.f, c.f);
  } else {
    auto first = st::begin_update_ghosts(depth, a.f, b.f);
    auto second = st::begin_update_ghosts(depth, c.f);
    (own_rank() % 2 == 0 ? first : second).wait();
  }
  CHECK(a.count_wrong(depth) + b.count_wrong(depth) + c.count_wrong(depth) == 0);
}

}  // namespace

TEST_CASE_TEMPLATE("random staggerings, walls and depths", Space, st::host, st::device) {
  for (int seed = 0; seed != 30; ++seed) {
    check_random_ghosts<std::int8_t, st::complex<double>, 1, Space>(seed);
    check_random_ghosts<std::int16_t, st::complex<float>, 2, Space>(seed);
    check_random_ghosts<float, double, 3, Space>(seed);
  }
}

TEST_CASE("ghosts in pinned and managed memory") {
  for (int seed = 0; seed != 4; ++seed) {
    check_random_ghosts<long, long, 2, st::pinned>(seed);
    check_random_ghosts<long, long, 2, st::managed>(seed);
  }
}

TEST_CASE("a corner has what numpy.pad gives") {
  // np.pad(np.pad([[1, 2, 3], [41, 42, 43]], ((1, 1), (0, 0)), constant_values=9), ((0, 0), (1,
  // 1)), "reflect"), with the sign changed in the first column.
  st::field<int, 2> u(st::grid<2>({2, 2}, {.ghosts = 1}), {.faces = {1}});
  st::foreach(u.points(), u, st::indices, set_code{});
  u.set_wall(0, st::side::both, st::wall::constant(9));
  u.set_wall(1, st::side::both, st::wall::even);
  u.set_wall(-1, st::side::low, st::wall::odd);
  st::update_ghosts(st::cpu.threads(2), 1, u);
  CHECK(elements(with_ghosts(u, {1, 1})) ==
        ints{-9, 9, 9, 9, 9, -2, 1, 2, 3, 2, -42, 41, 42, 43, 42, -9, 9, 9, 9, 9});
}

TEST_CASE("many fields take one call, which follows swapped values and new constants") {
  const auto g = make_grid<1>({rank_count()}, {.ghosts = 1});
  std::vector<st::field<int, 1, st::device>> all;
  for (int k = 0; k != 127; ++k) {
    all.emplace_back(g, st::field_options{.name = std::to_string(k)});
    st::fill(all[k].view(), k);
  }
  for (int step = 0; step != 2; ++step) {
    all[5].set_wall(0, st::side::both, st::wall::constant(200 + step));
    all[5].swap_values(all[126]);
    st::update_ghosts(1, all);
    const int own = step == 0 ? 126 : 5;
    CHECK(elements(with_ghosts(all[5], {1})) ==
          ints{own_rank() == 0 ? 200 + step : own, own,
               own_rank() == rank_count() - 1 ? 200 + step : own});
  }
  CHECK(all[5].name() == "5");
  all.emplace_back(g);
  CHECK(has(message_of<st::shape_error>([&] { st::update_ghosts(1, all); }),
            "the limit for one update is 127"));
  all.clear();
  st::update_ghosts(1, all);
}

TEST_CASE("an update sends the points as they were, and a loop that reaches a ghost completes it") {
  const auto g = make_grid<1>({3 * rank_count()}, {.ghosts = 1, .periodic = true});
  std::optional<st::field<int, 1, st::device>> u(g);
  const st::stream s;
  st::fill(s, u->view(), 1);
  auto under_way = st::begin_update_ghosts(s, 1, *u);
  st::foreach(s, g.cells(), *u, set_number{0});
  CHECK(has(message_of<st::error>([&] { st::update_ghosts(1, *u); }), "has not been waited for"));
  CHECK(st::reduce(s, 0, st::plus, g.cells().grown(1), *u, STRATA_FN((int x) { return x; })) ==
        2 * rank_count());
  CHECK(under_way.ready());
  under_way.wait();
  under_way = st::begin_update_ghosts(s, 1, *u);
  u.reset();
}

TEST_CASE("threads update their own fields of one grid at once") {
  const st::grid<1> g({2}, {.ghosts = 1, .periodic = true});
  const auto count_wrong = [&](int& wrong, int sign) {
    st::field<int, 1> u(g);
    for (int step = 0; step != 500; ++step) {
      st::fill(u.view(), sign * step);
      st::begin_update_ghosts(1, u).wait();
      wrong += with_ghosts(u, {1})(0) == sign * step ? 0 : 1;
    }
  };
  int wrong[2] = {};
  std::thread other(count_wrong, std::ref(wrong[0]), 1);
  count_wrong(wrong[1], -1);
  other.join();
  CHECK(wrong[0] + wrong[1] == 0);
}

TEST_CASE("a graph can record the first update of a grid in one process") {
  std::optional<st::field<int, 1, st::device>> u(st::grid<1>({3}, {.ghosts = 1}));
  u->set_wall(0, st::side::both, st::wall::odd);
  const st::graph step([&](st::stream& s) {
    st::foreach(s, u->points(), *u, increment{});
    st::update_ghosts(s, 1, *u);
  });
  step.launch();
  step.launch();
  CHECK(elements(with_ghosts(*u, {1})) == ints{-2, 2, 2, 2, -2});
  u.reset();
  CHECK_THROWS_AS(step.launch(), st::error);
}

TEST_CASE("bad grids, fields, walls and updates are refused, and name the field") {
  using st::index_error, st::shape_error;
  const int ranks = rank_count();
  CHECK(has(message_of<shape_error>([&] { make_grid<1>({3 * ranks - 1}, {.ghosts = 3}); }),
            "ghosts (3,) is wider than a subdomain"));
  CHECK(
      has(message_of<shape_error>([&] { make_grid<1>({ranks - 1}, {}); }), "a rank with no cells"));
  CHECK(has(message_of<shape_error>([&] { make_grid<2>({9, 9}, {.ranks = {7, 1}}); }),
            "(7, 1) cannot have"));

  const auto g = make_grid<2>({12, 12}, {.ghosts = 1, .periodic = {true, false}});
  CHECK(has(message_of<index_error>([&] { st::field<int, 2>(g, {.name = "w", .faces = {2}}); }),
            "\"w\""));
  CHECK(has(message_of<index_error>([&] { st::field<int, 2>(g, {.faces = {1, -1}}); }), "twice"));
  st::field<unsigned, 2> p(g, {.name = "p"});
  st::field<unsigned, 2> stranger(make_grid<2>({12, 12}, {.ghosts = 1}), {.name = "q"});
  st::fill(p.view(), 1);
  CHECK(message_of<shape_error>([&] { p.set_wall(0, st::side::low, st::wall::even); }) ==
        "set_wall: field \"p\": axis 0 is periodic, so it has no walls");
  CHECK(has(message_of<st::error>([&] { p.set_wall(1, st::side::low, st::wall::odd); }),
            "sign of uint32"));
  for (const double bad : {-1.0, 0.5})
    CHECK(has(message_of<st::error>([&] { p.set_wall(1, st::side::low, st::wall::constant(bad)); }),
              "does not fit"));
  CHECK(has(message_of<index_error>([&] { st::update_ghosts(2, p); }),
            "field \"p\" has the ghosts (1, 1)"));
  CHECK(has(message_of<shape_error>([&] { st::update_ghosts(1, p, stranger); }),
            "field \"q\" is on another grid than field \"p\""));
  CHECK(has(message_of<shape_error>([&] { st::update_ghosts(1, p, p); }), "twice"));
  CHECK_THROWS_AS(p.swap_values(stranger), shape_error);
  CHECK(st::sum(with_ghosts(p, {1, 1})) == p.view().size());
  if (ranks == 1) return;
  CHECK(has(message_of<st::error>([&] { st::update_ghosts(own_rank() % 2, p); }),
            "the ranks disagree"));
  CHECK_THROWS_AS((st::field<int, 2>(g, {.faces = {own_rank() % 2}})), shape_error);
}
