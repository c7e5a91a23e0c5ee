// Divides an array into one subdomain for each rank, and chooses the grid of ranks. Nothing here
// calls MPI.
#pragma once

#include <climits>
#include <cmath>

#include "../core/index_box.hpp"
#include "../core/view.hpp"
#include "../support/option_values.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The elements of a view that lie in a box. The first element of the view has the index `origin`.
template <class T, int N, class Space>
view<T, N, Space> cropped(const view<T, N, Space>& v, const index_box<N>& p,
                          const coords<N>& origin = {}) {
  index_t start = 0;
  for (int k = 0; k != N; ++k) start += (p.offset[k] - origin[k]) * v.strides()[k];
  return {v.data() + (cells_in(p.shape) > 0 ? start : 0), p.shape, v.strides()};
}

/// What is left of a box without an `inner` one, as two boxes for each axis. Some may be empty.
template <int N>
std::vector<index_box<N>> boxes_around(const index_box<N>& inner, index_box<N> rest) {
  std::vector<index_box<N>> boxes;
  for (int k = 0; k != N; ++k) {
    const index_t first = clamped(inner.offset[k], rest.offset[k], end_on(rest, k));
    const index_t end = first + inner.shape[k];
    set_on(boxes.emplace_back(rest), k, rest.offset[k], first);
    set_on(boxes.emplace_back(rest), k, end, end_on(rest, k));
    set_on(rest, k, first, end);
  }
  return boxes;
}

/// The user's options for a decomposition, and what messages call them.
struct decomposition_options {
  const extent_list &halo, &periodic, &grid;
  bool avoids_empty_subdomains = false;
  const char* halo_option = ".halo";
  const char* grid_option = ".grid";
  const char* halo_words = "the halo ";
  const char* grid_words = "the grid ";
};

/// The division of one array among the ranks. Every rank computes the same one.
template <int N>
class decomposition {
 public:
  decomposition() = default;

  /// Uses the `preferred` grid, unless that is all zeros or the options rule it out. Throws
  /// shape_error if the options are invalid or no grid fits.
  decomposition(const char* call, const shape<N>& whole, const decomposition_options& given,
                int ranks, const shape<N>& preferred = {})
      : extents(whole),
        halo(for_each_axis(call, given.halo_option, given.halo, true)),
        periodic(for_each_axis(call, ".periodic", given.periodic, true)),
        least_extent_(given.avoids_empty_subdomains ? 1 : 0) {
    checked_count(call, extents);
    const shape<N> requested = for_each_axis(call, given.grid_option, given.grid, false);
    bool fits = preferred[0] != 0 && cost_of(preferred) < HUGE_VAL;
    for (int k = 0; k != N; ++k) fits = fits && (requested[k] == 0 || requested[k] == preferred[k]);
    choose_grid(fits ? preferred : requested, 0, ranks);
    if (grid[0] == 0)
      fail<shape_error>(call, ": ", given.grid_words, requested, " cannot have ", ranks, " ranks");
    for (int k = 0; k != N; ++k) {
      if (halo[k] > extents[k] / grid[k]) {
        fail<shape_error>(call, ": ", given.halo_words, halo, " is wider than a subdomain: shape ",
                          extents, " on ", given.grid_words, grid, " leaves ", extents[k] / grid[k],
                          " along axis ", k, cells_in(requested) == 0 ? ", and no other fits" : "");
      }
      if ((extents[k] - 1) / grid[k] >= INT_MAX) {
        fail<shape_error>(call, ": shape ", extents, " on ", given.grid_words, grid,
                          " exceeds the limit of ", INT_MAX, " for an extent of a subdomain");
      }
    }
  }

  /// Ranks lie on the grid in C order, as in a Cartesian communicator.
  coords<N> grid_position(index_t rank) const {
    coords<N> position;
    for (int k = N - 1; k >= 0; rank /= grid[k--]) position[k] = rank % grid[k];
    return position;
  }

  index_box<N> subdomain_of(int rank, unsigned faces = 0) const {
    return subdomain_at(grid_position(rank), faces);
  }

  index_box<N> subdomain_at(const coords<N>& position, unsigned faces = 0) const {
    index_box<N> subdomain;
    for (int k = 0; k != N; ++k)
      set_on(subdomain, k, start_of(k, position[k]), end_of(k, position[k], faces));
    return subdomain;
  }

  // Bit k of `faces` asks for the points on the cells' low faces along axis k, not for the cells.
  // Unless that axis is periodic, it has one point more, which the last rank owns.

  index_t points_along(int k, unsigned faces) const {
    return extents[k] + ((faces >> k & 1U) != 0 && periodic[k] == 0 ? 1 : 0);
  }

  shape<N> whole(unsigned faces) const {
    shape<N> points;
    for (int k = 0; k != N; ++k) points[k] = points_along(k, faces);
    return points;
  }

  /// Where the ranks do not divide an extent, the first subdomains have one cell more.
  index_t start_of(int k, index_t position) const {
    return position * (extents[k] / grid[k]) + lesser(position, extents[k] % grid[k]);
  }
  index_t end_of(int k, index_t position, unsigned faces) const {
    return position == grid[k] - 1 ? points_along(k, faces) : start_of(k, position + 1);
  }

  /// The position on axis k of the ranks that own an index. No subdomain may be empty on that axis.
  index_t owner_of(int k, index_t index) const {
    const index_t each = extents[k] / grid[k];
    const index_t longer = extents[k] % grid[k];
    return lesser(index < longer * (each + 1) ? index / (each + 1) : (index - longer) / each,
                  grid[k] - 1);
  }

  shape<N> extents, halo, periodic, grid;

 private:
  /// Expands an option to one value for each axis. Throws shape_error.
  static shape<N> for_each_axis(const char* call, const char* name, const extent_list& given,
                                bool one_may_serve_all) {
    const tuple_text list = given.text();
    shape<N> result;
    for (int k = 0; k != N && list.count != 0; ++k) {
      result[k] = list.values[list.count == N ? k : 0];
      if ((list.count != N && (list.count != 1 || !one_may_serve_all)) || result[k] < 0) {
        fail<shape_error>(call, ": ", name, " is ", list, ", but needs a number from 0 up for ",
                          one_may_serve_all ? "all or " : "", "each of ", N, " axes");
      }
    }
    return result;
  }

  /// The cost of a grid: the cells of its largest subdomain, with the halo that comes from other
  /// ranks. Faces across the last axis count double, since they are strided. The cost is HUGE_VAL
  /// if the halo is wider than a subdomain.
  double cost_of(const shape<N>& candidate) const {
    double cost = 1;
    for (int k = 0; k != N; ++k) {
      const double width = greater(double(halo[k]), 0.01);  // without a halo, it only breaks ties
      if (greater(halo[k], least_extent_) > extents[k] / candidate[k]) return HUGE_VAL;
      cost *= std::ceil(double(extents[k]) / double(candidate[k])) +
              (candidate[k] == 1 ? 0 : (k == N - 1 ? 4 : 2) * width);
    }
    return cost;
  }

  /// Tries every way to spread `ranks` over the axes from this one on, and keeps the cheapest in
  /// `grid`.
  void choose_grid(const shape<N>& requested, int axis,
                   index_t ranks) {  // NOLINT(misc-no-recursion)
    for (index_t count = ranks; count >= (axis == N - 1 ? ranks : 1); --count) {
      if (ranks % count != 0 || (requested[axis] != 0 && requested[axis] != count)) continue;
      shape<N> candidate = requested;
      candidate[axis] = count;
      if (axis < N - 1) {
        choose_grid(candidate, axis + 1, ranks / count);
      } else if (grid[0] == 0 || cost_of(candidate) < cost_of(grid)) {
        grid = candidate;
      }
    }
  }

  index_t least_extent_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail
