// How an array is cut into one block for each rank. Nothing here uses MPI.
#pragma once

#include <climits>
#include <cmath>

#include "../core/view.hpp"
#include "../tiered/options.hpp"

namespace strata::inline STRATA_ABI {
namespace mpi {

struct options {
  detail::extent_list halo{};      ///< One width for all axes, or one for each.
  detail::extent_list periodic{};  ///< Likewise.
  detail::extent_list grid{};      ///< The ranks along each axis; Strata chooses where it is 0.
};

/// A box of cells.
template <int N>
struct part {
  coords<N> offset;
  strata::shape<N> shape;
};

}  // namespace mpi

namespace detail {

template <int N>
index_t cells_in(const shape<N>& extents) {
  return layout<N>{extents, {}}.size();
}

template <int N>
mpi::part<N> common_part(const mpi::part<N>& a, const mpi::part<N>& b) {
  mpi::part<N> both;
  for (int k = 0; k != N; ++k) {
    both.offset[k] = greater(a.offset[k], b.offset[k]);
    const index_t end = lesser(a.offset[k] + a.shape[k], b.offset[k] + b.shape[k]);
    both.shape[k] = greater<index_t>(end - both.offset[k], 0);
  }
  return both;
}

/// A part of a view whose first element is at `origin`.
template <class T, int N, class Space>
view<T, N, Space> part_of(const view<T, N, Space>& v, const mpi::part<N>& p,
                          const coords<N>& origin = {}) {
  index_t start = 0;
  for (int k = 0; k != N; ++k) start += (p.offset[k] - origin[k]) * v.strides()[k];
  return {v.data() + (cells_in(p.shape) > 0 ? start : 0), p.shape, v.strides()};
}

template <int N>
class decomposition {
 public:
  decomposition() = default;

  /// Takes the `preferred` grid, unless that is all zeros or the options rule it out. Throws
  /// shape_error.
  decomposition(const char* call, const shape<N>& whole, const mpi::options& given, int ranks,
                const shape<N>& preferred = {})
      : extents(whole),
        halo(for_each_axis(call, ".halo", given.halo, true)),
        periodic(for_each_axis(call, ".periodic", given.periodic, true)) {
    checked_count(call, extents);
    const shape<N> wish = for_each_axis(call, ".grid", given.grid, false);
    bool fits = preferred[0] != 0 && cost_of(preferred) < HUGE_VAL;
    for (int k = 0; k != N; ++k) fits = fits && (wish[k] == 0 || wish[k] == preferred[k]);
    choose_grid(fits ? preferred : wish, 0, ranks);
    if (grid[0] == 0)
      fail<shape_error>(call, ": the grid ", wish, " cannot have ", ranks, " ranks");
    for (int k = 0; k != N; ++k) {
      if (halo[k] > extents[k] / grid[k]) {
        fail<shape_error>(call, ": the halo ", halo, " is wider than a block: shape ", extents,
                          " on the grid ", grid, " leaves ", extents[k] / grid[k], " along axis ",
                          k, cells_in(wish) == 0 ? ", and no other grid fits" : "");
      }
      if ((extents[k] - 1) / grid[k] >= INT_MAX) {
        fail<shape_error>(call, ": shape ", extents, " on the grid ", grid,
                          " exceeds the limit of ", INT_MAX, " for an extent of a block");
      }
    }
  }

  /// Ranks lie on the grid in C order, as in a Cartesian communicator.
  coords<N> place_of(index_t rank) const {
    coords<N> place;
    for (int k = N - 1; k >= 0; rank /= grid[k--]) place[k] = rank % grid[k];
    return place;
  }

  /// The first blocks of an axis take one cell of the remainder each.
  mpi::part<N> block_of(int rank) const {
    const coords<N> place = place_of(rank);
    mpi::part<N> block;
    for (int k = 0; k != N; ++k) {
      const index_t each = extents[k] / grid[k];
      const index_t rest = extents[k] % grid[k];
      block.offset[k] = place[k] * each + lesser(place[k], rest);
      block.shape[k] = each + (place[k] < rest ? 1 : 0);
    }
    return block;
  }

  /// The rank that lies `sign * step` away, or -1 beyond an edge.
  int neighbour(int rank, const coords<N>& step, int sign) const {
    const coords<N> place = place_of(rank);
    index_t other = 0;
    for (int k = 0; k != N; ++k) {
      const index_t at = place[k] + sign * step[k];
      if (periodic[k] == 0 && (at < 0 || at == grid[k])) return -1;
      other = other * grid[k] + (at + grid[k]) % grid[k];
    }
    return static_cast<int>(other);
  }

  shape<N> extents, halo, periodic, grid;

 private:
  static shape<N> for_each_axis(const char* call, const char* name, const extent_list& given,
                                bool one_will_do) {
    const tuple_text list{given.extents.data(), static_cast<int>(given.extents.size())};
    shape<N> result;
    for (int k = 0; k != N && list.count != 0; ++k) {
      result[k] = list.values[list.count == N ? k : 0];
      if ((list.count != N && (list.count != 1 || !one_will_do)) || result[k] < 0) {
        fail<shape_error>(call, ": ", name, " is ", list, ", but needs a number from 0 up for ",
                          one_will_do ? "all or " : "", "each of ", N, " axes");
      }
    }
    return result;
  }

  /// The cells of the largest block with what it gets from other ranks. Cuts across the last axis
  /// count double, as their faces are strided.
  double cost_of(const shape<N>& cuts) const {
    double cost = 1;
    for (int k = 0; k != N; ++k) {
      const double width = greater(double(halo[k]), 0.01);  // without a halo, it only breaks ties
      if (halo[k] > extents[k] / cuts[k]) return HUGE_VAL;
      cost *= std::ceil(double(extents[k]) / double(cuts[k])) +
              (cuts[k] == 1 ? 0 : (k == N - 1 ? 4 : 2) * width);
    }
    return cost;
  }

  /// Tries all ways to put the ranks on the axes from this one on.
  void choose_grid(const shape<N>& wish, int axis, index_t ranks) {  // NOLINT(misc-no-recursion)
    for (index_t count = ranks; count >= (axis == N - 1 ? ranks : 1); --count) {
      if (ranks % count != 0 || (wish[axis] != 0 && wish[axis] != count)) continue;
      shape<N> cuts = wish;
      cuts[axis] = count;
      if (axis < N - 1) {
        choose_grid(cuts, axis + 1, ranks / count);
      } else if (grid[0] == 0 || cost_of(cuts) < cost_of(grid)) {
        grid = cuts;
      }
    }
  }
};

}  // namespace detail
}  // namespace strata::inline STRATA_ABI
