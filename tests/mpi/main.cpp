// Runs the tests on every rank. This file is built without CUDA, even if the tests have it, so the
// end of `main` also checks that both kinds of file compare their calls with each other.
#define DOCTEST_CONFIG_IMPLEMENT
#include "support.hpp"

int main(int argc, char** argv) {
  const auto early = message_of<st::error>([] { st::mpi::array<int, 1>(MPI_COMM_WORLD, {1}); });
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  doctest::Context tests(argc, argv);
  tests.setOption("minimal", own_rank() != 0);
  const st::mpi::array<int, 1> outlives_mpi(MPI_COMM_WORLD, {1});
  const int status = tests.run();
  const bool calls_alone = rank_count() > 1 && is_last();
  const auto alone = message_of<st::error>([&] {
    if (calls_alone) st::mpi::gather(outlives_mpi);
  });
  MPI_Finalize();
  if (calls_alone && !has(alone, "but rank 0 called MPI_Finalize")) return 1;
  return has(early, "between MPI_Init and MPI_Finalize") ? status : 1;
}
