// st::region: the points of a grid that a loop runs over.
#pragma once

#include "../operands/windows.hpp"
#include "wall.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// A region is a box of the whole grid. Each rank takes the points of it that it owns, and then
/// goes `growth` further, which may be negative.
template <int N>
struct region_state {
  /// The indices that the ranks at a position take on axis k, as their first and their end. The
  /// last ranks own the extra point of a face axis.
  std::pair<index_t, index_t> span_at(int k, index_t position) const {
    const decomposition<N>& d = grid->partition;
    const index_t first = greater(box.offset[k], d.start_of(k, position));
    const index_t end = lesser(end_on(box, k), d.end_of(k, position, ~0U));
    return first < end ? std::pair(first - growth.before[k], end + growth.after[k])
                       : std::pair(first, first);
  }

  /// Narrows this rank's part to what the box and the growth leave of it.
  void update_part() {
    index_box<N> taken;
    for (int k = 0; k != N; ++k) {
      const auto [first, end] = span_at(k, grid->position[k]);
      set_on(taken, k, first, end);
    }
    part = intersection(part, taken);
  }

  /// The box around the parts of all ranks.
  index_box<N> whole() const {
    index_box<N> all = box;
    for (int k = 0; k != N; ++k) {
      if (box.shape[k] > 0)
        set_on(all, k, box.offset[k] - growth.before[k], end_on(box, k) + growth.after[k]);
    }
    return all;
  }

  std::shared_ptr<grid_state<N>> grid;
  index_box<N> box;
  reach<shape<N>, shape<N>> growth;
  index_box<N> part;  // this rank's points; `interior` and `border` narrow only this
};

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
      : own_{of,
             {{}, of->partition.whole(faces)},
             {},
             of->partition.subdomain_at(of->position, faces)} {}

  /// The extents of the region in the whole grid.
  strata::shape<N> shape() const { return own_.whole().shape; }

  /// This region, less that many points at each wall. A periodic axis has no walls.
  template <class Radius>
  region inner(const Radius& width) const {
    const auto less = detail::checked_widths<N>("region.inner", width);
    region r = *this;
    for (int k = 0; k != N; ++k) {
      if (own_.grid->partition.periodic[k] != 0) continue;
      detail::set_on(r.own_.box, k, own_.box.offset[k] + less.before[k],
                     detail::end_on(own_.box, k) - less.after[k]);
    }
    r.own_.update_part();
    return r;
  }

  /// Each rank's part, and that many points around it. So neighbouring parts overlap.
  template <class Radius>
  region grown(const Radius& width) const {
    const auto more = detail::checked_widths<N>("region.grown", width);
    region r = *this;
    for (int k = 0; k != N; ++k) {
      r.own_.growth.before[k] += more.before[k];
      r.own_.growth.after[k] += more.after[k];
      if (detail::cells_in(own_.part.shape) == 0) continue;
      detail::set_on(r.own_.part, k, own_.part.offset[k] - more.before[k],
                     detail::end_on(own_.part, k) + more.after[k]);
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
    auto& [before, after] = r.own_.growth;
    if (which == side::high) r.own_.box.offset[k] += own_.box.shape[k] - 1;
    r.own_.box.shape[k] = 1;
    which == side::low ? after[k] = -before[k] : before[k] = -after[k];
    r.own_.update_part();
    return r;
  }

  /// The points of this rank's part at which windows of that radius reach no ghost of any field.
  template <class Radius>
  region interior(const Radius& radius) const {
    const auto reach = detail::checked_widths<N>("region.interior", radius);
    detail::index_box<N> safe = own_.grid->partition.subdomain_at(own_.grid->position);
    for (int k = 0; k != N; ++k)
      detail::set_on(safe, k, safe.offset[k] + reach.before[k],
                     detail::end_on(safe, k) - reach.after[k]);
    region r = *this;
    r.own_.part = detail::intersection(own_.part, safe);
    return r;
  }

  /// The rest of this rank's part, as two regions for each axis. Some may be empty.
  template <class Radius>
  std::vector<region> border(const Radius& radius) const {
    const detail::index_box<N> inside = interior(radius).own_.part;
    std::vector<region> parts(2 * N, *this);
    detail::index_box<N> rest = own_.part;
    for (int k = 0; k != N; ++k) {
      const index_t first = detail::lesser(inside.offset[k], detail::end_on(rest, k));
      const index_t end = first + inside.shape[k];
      detail::set_on(parts[2 * k].own_.part = rest, k, rest.offset[k], first);
      detail::set_on(parts[2 * k + 1].own_.part = rest, k, end, detail::end_on(rest, k));
      detail::set_on(rest, k, first, end);
    }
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
