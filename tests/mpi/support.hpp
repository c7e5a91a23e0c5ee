// What the tests of MPI share. They run alike on any number of ranks.
#pragma once

#include <strata/mpi.hpp>

#include "../property/layouts.hpp"
#include "../support/matrix.hpp"

inline int own_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

inline int rank_count() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

/// Counted by the tests' own MPI_Isend. MPI lets a program stand in for any of its functions.
inline int messages_sent = 0;

inline bool is_last() { return own_rank() == rank_count() - 1; }

/// Spreads the prime factors of the number of ranks over the axes.
template <int N>
st::shape<N> random_grid(property::dice& d) {
  st::shape<N> grid;
  for (int k = 0; k != N; ++k) grid[k] = 1;
  for (int left = rank_count(), factor = 2; left > 1; factor += left % factor != 0 ? 1 : 0) {
    if (left % factor != 0) continue;
    grid[d.between(0, N - 1)] *= factor;
    left /= factor;
  }
  return grid;
}

/// Gives each rank its subdomain of an array that all have.
template <class T, int N, class Space>
void scatter(st::mpi::array<T, N, Space>& u, const st::array<T, N>& whole) {
  index_t start = 0;
  for (int k = 0; k != N; ++k) start += u.offset()[k] * whole.strides()[k];
  if (u.local().empty()) return;
  st::copy(u.local(),
           st::view<const T, N>(whole.data() + start, u.local().shape(), whole.strides()));
}

/// Whether the whole array is as wanted; all ranks get the answer.
template <class T, int N, class Space>
bool equals(const st::mpi::array<T, N, Space>& u, const st::array<T, N>& wanted) {
  const auto whole = st::mpi::gather(u, rank_count() - 1);
  int same = is_last() ? whole.shape() == wanted.shape() && elements(whole) == elements(wanted)
                       : whole.empty();
  MPI_Allreduce(MPI_IN_PLACE, &same, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  return same != 0;
}
