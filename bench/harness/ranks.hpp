// Times contenders that all MPI ranks run together.
#pragma once

#include <algorithm>
#include <functional>
#include <strata/mpi.hpp>

namespace bench {

/// For each contender, the median of the slowest rank's microseconds a call.
inline std::vector<double> race_ranks(const std::vector<std::function<void()>>& all, int calls) {
  const int rounds = 21;
  std::vector<std::vector<double>> times(all.size());
  for (int round = 0; round != rounds; ++round) {
    for (std::size_t k = 0; k != all.size(); ++k) {
      for (int i = 0; i != 2; ++i) all[k]();  // or the caches would favour who follows whom
      strata::sync();
      MPI_Barrier(MPI_COMM_WORLD);
      const double start = MPI_Wtime();
      for (int i = 0; i != calls; ++i) all[k]();
      strata::sync();
      double& spent = times[k].emplace_back((MPI_Wtime() - start) * 1e6 / calls);
      MPI_Allreduce(MPI_IN_PLACE, &spent, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& t : times) {
    std::ranges::sort(t);
    medians.push_back(t[rounds / 2]);
  }
  return medians;
}

/// The cases of grids, with `n` by `n` cells on each rank.
void measure_fields(long n, int rank, int ranks);

}  // namespace bench
