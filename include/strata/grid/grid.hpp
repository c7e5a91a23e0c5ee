// st::grid: a box of cells on which fields live, in one process or divided among MPI ranks.
#pragma once

#include "region.hpp"

namespace strata::inline STRATA_ABI {

/// Copies are the same grid. Its fields and regions may outlive it.
template <int N>
class grid {
  static_assert(N >= 1 && N <= 3, "A grid has 1, 2 or 3 axes.");

 public:
  /// A grid of that many cells in this process alone. Throws shape_error for bad options, and for
  /// an axis with no cells or with fewer cells than ghosts.
  explicit grid(const strata::shape<N>& cells, const grid_options& given = {})
      : own_(std::make_shared<detail::grid_state<N>>(detail::divide_grid("grid", cells, given, 1),
                                                     0)) {}
  /// Without this, `grid<1>({n})` could also mean a copy.
  template <detail::integer I>
    requires(N == 1)
  explicit grid(const I (&cells)[1]) : grid(strata::shape<1>{cells[0]}, grid_options()) {}
  grid(detail::unchecked, std::shared_ptr<detail::grid_state<N>> state) : own_(std::move(state)) {}

  // With no move constructor, a grid is never left empty.
  grid(const grid&) = default;
  grid& operator=(const grid&) = default;
  ~grid() = default;

  /// The cells of the whole grid along each axis.
  strata::shape<N> shape() const { return own_->partition.extents; }
  strata::shape<N> ghosts() const { return own_->partition.halo; }
  /// The ranks along each axis.
  strata::shape<N> ranks() const { return own_->partition.grid; }
  /// The index of the first point that this rank owns, in any field.
  coords<N> offset() const { return own_->partition.subdomain_at(own_->position).offset; }
  region<N> cells() const { return {detail::unchecked{}, own_, 0}; }

 private:
  friend struct detail::internals;

  std::shared_ptr<detail::grid_state<N>> own_;
};

}  // namespace strata::inline STRATA_ABI
