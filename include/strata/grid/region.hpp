// st::region: the points of a grid that a loop runs over.
#pragma once

#include "../operands/windows.hpp"
#include "wall.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// A region is a box of the whole grid, which may go beyond its ends. Each rank takes the points of
/// it that it owns, and those that are within `overlap` of them.
template <int N>
struct region_state {
  /// The indices that the ranks at a position take on axis k, as their first and their end. The
  /// last ranks own the extra point of a face axis.
  std::pair<index_t, index_t> span_at(int k, index_t position) const {
    const decomposition<N>& d = grid->partition;
    return {greater(box.offset[k], d.start_of(k, position) - overlap.before[k]),
            lesser(end_on(box, k), d.end_of(k, position, ~0U) + overlap.after[k])};
  }

  /// This rank's points.
  index_box<N> part() const {
    index_box<N> taken;
    for (int k = 0; k != N; ++k) {
      const auto [first, end] = span_at(k, grid->position[k]);
      set_on(taken, k, first, end);
    }
    return window ? intersection(taken, *window) : taken;
  }

  std::shared_ptr<grid_state<N>> grid;
  index_box<N> box;
  reach<shape<N>, shape<N>> overlap{};
  std::optional<index_box<N>> window{};  // what `interior` or `border` has left to this rank
};

/// A box with more indices all around, unless it is empty.
template <int N>
index_box<N> widened(index_box<N> box, const reach<shape<N>, shape<N>>& more) {
  if (cells_in(box.shape) == 0) return box;
  for (int k = 0; k != N; ++k)
    set_on(box, k, box.offset[k] - more.before[k], end_on(box, k) + more.after[k]);
  return box;
}

/// Throws shape_error for a width that is negative or absurd.
template <int N, class Radius>
reach<shape<N>, shape<N>> checked_widths(const char* call, const Radius& radius) {
  const auto widths = reach_of<N>(radius);
  for (int k = 0; k != N; ++k) {
    if (lesser(widths.before[k], widths.after[k]) >= 0 &&
        greater(widths.before[k], widths.after[k]) <= INT_MAX)
      continue;
    fail<shape_error>(call, ": ", widths.before[k], " before and ", widths.after[k],
                      " after on axis ", k, " are not both from 0 to ", INT_MAX);
  }
  return widths;
}

}  // namespace detail

/// An operand of `foreach`, `reduce` and `reduce_into` that has no parameter, and gives the loop
/// its points. The widths that its members take have the forms of a window's radius, and throw
/// shape_error if they are negative.
template <int N>
class region {
 public:
  /// The points of a grid's cells or faces. `faces` is as for a decomposition.
  region(detail::unchecked, const std::shared_ptr<detail::grid_state<N>>& of, unsigned faces)
      : own_{of, {{}, of->partition.whole(faces)}} {}

  /// The extents of the region in the whole grid. `interior` and `border` do not change them.
  strata::shape<N> shape() const { return own_.box.shape; }

  /// This region, less that many points at each wall. A periodic axis has no walls.
  template <class Radius = strata::shape<N>>
  region inner(const Radius& width) const {
    const auto less = detail::checked_widths<N>("region.inner", width);
    region r = *this;
    for (int k = 0; k != N; ++k) {
      if (own_.grid->partition.periodic[k] != 0) continue;
      detail::set_on(r.own_.box, k, own_.box.offset[k] + less.before[k],
                     detail::end_on(own_.box, k) - less.after[k]);
    }
    return r;
  }

  /// This region, and that many points around it. Each rank also goes that far into its ghosts,
  /// so neighbouring parts overlap.
  template <class Radius = strata::shape<N>>
  region grown(const Radius& width) const {
    const auto more = detail::checked_widths<N>("region.grown", width);
    region r = *this;
    r.own_.box = detail::widened(own_.box, more);
    if (own_.window) r.own_.window = detail::widened(*own_.window, more);
    for (int k = 0; k != N; ++k) {
      r.own_.overlap.before[k] += more.before[k];
      r.own_.overlap.after[k] += more.after[k];
    }
    return r;
  }

  /// The outermost layer of this region at one wall. Throws index_error for a bad axis, and
  /// shape_error for a periodic one and for `side::both`, since a region is one box.
  template <detail::integer I>
  region wall(I axis, side which) const {
    const int k =
        detail::axis_with_walls("region.wall", own_.grid->partition, detail::saturated(axis));
    if (which == side::both)
      detail::fail<shape_error>(
          "region.wall: a region is one box, so take side::low and side::high in turn");
    if (own_.box.shape[k] == 0) return *this;
    region r = *this;
    if (which == side::high) r.own_.box.offset[k] += own_.box.shape[k] - 1;
    r.own_.box.shape[k] = 1;
    return r;
  }

  /// The points of this rank's part at which windows of that radius reach no ghost of any field.
  template <class Radius = strata::shape<N>>
  region interior(const Radius& radius) const {
    const auto reach = detail::checked_widths<N>("region.interior", radius);
    detail::index_box<N> safe = own_.grid->partition.subdomain_at(own_.grid->position);
    for (int k = 0; k != N; ++k)
      detail::set_on(safe, k, safe.offset[k] + reach.before[k],
                     detail::end_on(safe, k) - reach.after[k]);
    region r = *this;
    r.own_.window = detail::intersection(own_.part(), safe);
    return r;
  }

  /// The rest of this rank's part, as two regions for each axis. Some may be empty.
  template <class Radius = strata::shape<N>>
  std::vector<region> border(const Radius& radius) const {
    std::vector<region> parts;
    for (const auto& box : detail::boxes_around(interior(radius).own_.part(), own_.part()))
      parts.emplace_back(*this).own_.window = box;
    return parts;
  }

 private:
  friend struct detail::internals;

  detail::region_state<N> own_;
};

namespace detail {
template <int N>
inline constexpr bool is_grid_operand<strata::region<N>> = true;
}

}  // namespace strata::inline STRATA_ABI
