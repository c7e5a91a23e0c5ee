// strata-bench-mpi [N [M]]: a step of a stencil with N^3 cells on each rank, beside hand-written
// MPI. Then the cases of fields.cpp, with M^2 cells on each rank.
#include <cstdio>

#include "harness/ranks.hpp"
#include "peers/halo.hpp"

namespace st = strata;
using cube = st::mpi::array<double, 3, st::device>;

void step(cube& u, cube& next) {
  u.exchange();
  st::foreach(st::discard(next.local()), st::windows(u.padded(), 1),
              STRATA_FN((double& out, const auto& w) {
                out = 0.4 * w(0, 0, 0) + 0.1 * (w(-1, 0, 0) + w(1, 0, 0) + w(0, -1, 0) +
                                                w(0, 1, 0) + w(0, 0, -1) + w(0, 0, 1));
              }));
  std::swap(u, next);
}

void measure(long n, int rank, int ranks) {
  if (n < 1)
    throw std::runtime_error("Usage: strata-bench-mpi [CELLS_ALONG_A_CUBE [CELLS_ALONG_A_SQUARE]]");
#ifdef __CUDACC__
  if (!st::has_gpu()) throw std::runtime_error("this build needs a GPU");
#endif
  st::mpi::choose_device(MPI_COMM_WORLD);
  int grid[3] = {};
  MPI_Dims_create(ranks, 3, grid);
  const auto make = [&] {
    return cube(MPI_COMM_WORLD, {n * grid[0], n * grid[1], n * grid[2]},
                {.halo = 1, .periodic = true, .grid = {grid[0], grid[1], grid[2]}});
  };
  cube ours[] = {make(), make()};
  cube theirs[] = {make(), make()};
  st::foreach(ours[0].local(), st::indices, STRATA_FN((double& x, st::coords<3> at) {
                x = rank + double((at[0] * 7 + at[1] * 3 + at[2]) % 23);
              }));
  st::copy(theirs[0].padded(), ours[0].padded());
  const auto by_hand = [n](cube(&pair)[2]) {
    return bench::handwritten_heat(pair[0].communicator(), n, pair[0].padded().data(),
                                   pair[1].padded().data());
  };
  bench::handwritten_heat witness = by_hand(theirs);
  for (int i = 0; i != 10; ++i) {
    step(ours[0], ours[1]);
    witness.step();
  }
  const double difference =
      st::mpi::reduce(MPI_COMM_WORLD, 0.0, st::maximum, ours[0].padded(), theirs[0].padded(),
                      STRATA_FN((double a, double b) { return std::abs(a - b); }));
  if (!(difference < 1e-10)) throw std::runtime_error("the results differ");

  // On the same memory, so that neither has luckier pages.
  bench::handwritten_heat peer = by_hand(ours);
  const std::vector<double> us =
      bench::race_ranks({[&] { step(ours[0], ours[1]); }, [&] { peer.step(); },
                         [&] { ours[0].exchange(); }, [&] { peer.exchange(); }},
                        10);
  if (rank != 0) return;
  std::printf(
      "%2d ranks (%d x %d x %d) of %ld^3: a step takes %.0f us, by hand %.0f, ratio %.3f; its "
      "exchange %.0f us, by hand %.0f\n",
      ranks, grid[0], grid[1], grid[2], n, us[0], us[1], us[0] / us[1], us[2], us[3]);
}

int main(int argc, char** argv) {
  int level = 0;
  int rank = 0;
  int ranks = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#ifdef _OPENMP
  omp_set_num_threads(1);  // as the peer has
#endif
  try {
    measure(argc > 1 ? std::strtol(argv[1], nullptr, 10) : 128, rank, ranks);
    bench::measure_fields(argc > 2 ? std::strtol(argv[2], nullptr, 10) : 960, rank, ranks);
  } catch (const std::exception& e) {
    std::fprintf(stderr, "strata-bench-mpi: %s\n", e.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  return MPI_Finalize();
}
