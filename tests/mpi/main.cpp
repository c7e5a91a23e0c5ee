// Runs the tests on every rank.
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
  MPI_Finalize();
  return has(early, "between MPI_Init and MPI_Finalize") ? status : 1;
}
