// The cases of grids in strata-bench-mpi: walls, a loop over a region, an exchange of ten fields,
// and a reduction over the ranks.
#include <cstdio>

#include "harness/ranks.hpp"
#include "peers/ghosts.hpp"

namespace bench {
namespace {

namespace st = strata;
using field = st::field<double, 2, st::device>;
constexpr int count = handwritten_ghosts::count, depth = handwritten_ghosts::depth;

STRATA_HD double value_at(long y, long x) { return double(y * 4099 + x); }

struct set_values {
  STRATA_HD void operator()(double& value, st::coords<2> at) const {
    value = value_at(at[0], at[1]);
  }
};

/// Whether a point differs from its periodic or its mirrored image.
struct is_wrong {
  STRATA_HD long image(long i, long n) const {
    return wraps ? (i + n) % n : i < 0 ? -1 - i : i >= n ? 2 * n - 1 - i : i;
  }
  STRATA_HD int operator()(double value, st::coords<2> at) const {
    return value != value_at(image(at[0], cells[0]), image(at[1], cells[1])) ? 1 : 0;
  }
  st::shape<2> cells;
  bool wraps;
};

struct smooth {
  template <class Window>
  STRATA_HD void operator()(double& out, const Window& w, double source) const {
    out = source + 0.25 * (w(-1, 0) + w(1, 0) + w(0, -1) + w(0, 1));
  }
};

std::vector<field> ten_fields(const st::grid<2>& g) {
  std::vector<field> all;
  all.reserve(count);
  for (int k = 0; k != count; ++k) all.emplace_back(g);
  return all;
}

void check(std::vector<field>& all, bool wraps, const std::function<void()>& update) {
  const auto padded = all[0].points().grown(depth);
  for (field& f : all) {
    st::foreach(padded, f, STRATA_FN((double& value) { value = -1; }));
    st::foreach(f.points(), f, st::indices, set_values{});
  }
  update();
  for (const field& f : all) {
    if (st::reduce(0, st::plus, padded, f, st::indices, is_wrong{f.shape(), wraps}) != 0)
      throw std::runtime_error("the ghosts of a field are wrong");
  }
}

void measure_walls_and_loop(long n) {
  const st::grid<2> g({n, n}, {.ghosts = depth});
  std::vector<field> all = ten_fields(g);
  for (field& f : all) {
    for (const int axis : {0, 1}) f.set_wall(axis, st::side::both, st::wall::even);
  }
  const auto update = [&] { st::update_ghosts(depth, all); };
  check(all, false, update);
  const auto centres = all[1].view();
  const st::view<double, 2, st::device> padded(centres.data() - centres.strides()[0] - 1,
                                               {n + 2, n + 2}, centres.strides());
  const auto out = all[0].view();
  const auto source = all[2].view();
  const auto us = race_ranks(
      {update, launch_nothing,
       [&] {
         st::foreach(g.cells(), st::discard(all[0]), st::windows(all[1], 1), all[2], smooth{});
       },
       [&] { st::foreach(st::discard(out), st::windows(padded, 1), source, smooth{}); }},
      100);
  std::printf("the walls of ten fields of %ld^2 take %.2f us, and an empty launch %.2f\n", n, us[0],
              us[1]);
  std::printf("a loop over a region takes %.2f us, on slices %.2f, ratio %.3f\n", us[2], us[3],
              us[2] / us[3]);
}

}  // namespace

void measure_fields(long n, int rank, int ranks) {
  if (ranks == 1) measure_walls_and_loop(n);
  int counts[2] = {};
  const int wraps[] = {1, 1};
  MPI_Comm cartesian = MPI_COMM_NULL;
  MPI_Dims_create(ranks, 2, counts);
  MPI_Cart_create(MPI_COMM_WORLD, 2, counts, wraps, 0, &cartesian);
  const auto g =
      st::mpi::grid<2>(MPI_COMM_WORLD, {n * counts[0], n * counts[1]},
                       {.ghosts = depth, .periodic = true, .ranks = {counts[0], counts[1]}});
  std::vector<field> all = ten_fields(g);
  handwritten_ghosts::fields addresses{};
  for (int k = 0; k != count; ++k) addresses.of[k] = all[k].view().data();
  handwritten_ghosts peer(cartesian, n, all[0].view().strides()[0], addresses);
  const auto ours = [&] { st::update_ghosts(depth, all); };
  const auto theirs = [&] { peer.exchange(); };
  check(all, true, ours);
  check(all, true, theirs);
  const auto reduce = [] {
    st::mpi::reduce(st::serial, MPI_COMM_WORLD, 0.0, st::plus, 1.0, [](double x) { return x; });
  };
  const auto us = race_ranks({ours, theirs, reduce}, 20);
  MPI_Comm_free(&cartesian);
  if (rank != 0) return;
  std::printf(
      "%2d ranks (%d x %d) of %ld^2: ten fields exchange in %.1f us, by hand %.1f, ratio %.3f; a "
      "reduction takes %.1f us\n",
      ranks, counts[0], counts[1], n, us[0], us[1], us[0] / us[1], us[2]);
}

}  // namespace bench
