// What the tests of grids share. They run in one process, and in the MPI tests on any number of
// ranks.
#pragma once

#include <strata/grid.hpp>

#include "../property/layouts.hpp"
#include "../support/matrix.hpp"

#ifdef GRID_ON_RANKS
#include "../mpi/support.hpp"

template <int N>
st::grid<N> make_grid(const st::shape<N>& cells, const st::grid_options& options) {
  return st::mpi::grid<N>(MPI_COMM_WORLD, cells, options);
}
#else
inline int own_rank() { return 0; }
inline int rank_count() { return 1; }

template <int N>
st::shape<N> random_grid(property::dice&) {
  st::shape<N> ranks;
  for (int k = 0; k != N; ++k) ranks[k] = 1;
  return ranks;
}

template <int N>
st::grid<N> make_grid(const st::shape<N>& cells, const st::grid_options& options) {
  return st::grid<N>(cells, options);
}
#endif

/// A number that differs for each point of a small grid, and is never zero.
template <int N>
STRATA_HD int code_of(const st::coords<N>& at) {
  index_t code = 0;
  for (int k = 0; k != N; ++k) code = 40 * code + at[k];
  return static_cast<int>(code + 1);
}

struct set_code {
  template <class T, int N>
  STRATA_HD void operator()(T& x, const st::coords<N>& at) const {
    x = static_cast<T>(code_of(at));
  }
};

struct set_number {
  template <class T>
  STRATA_HD void operator()(T& x) const {
    x = static_cast<T>(value);
  }
  int value;
};

/// The view of a field's own points and of `depth` ghosts around them.
template <class T, int N, class Space>
st::view<const T, N, Space> with_ghosts(const st::field<T, N, Space>& f,
                                        const st::shape<N>& depth) {
  const auto own = f.view();
  st::shape<N> extents = own.shape();
  const T* first = own.data();
  for (int k = 0; k != N; ++k) {
    extents[k] += 2 * depth[k];
    first -= depth[k] * own.strides()[k];
  }
  return {first, extents, own.strides()};
}
