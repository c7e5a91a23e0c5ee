// A random operand that can be placed in any space, for the tests of windows, lanes and reductions.
#pragma once

#include "probes.hpp"

namespace property {

namespace st = strata;

template <class T>
struct operand {
  operand(dice& d, const extents& shape, bool may_broadcast = false)
      : place(
            random_layout(d, shape, static_cast<int>(d.one_of({0, 0, 10, 25, 50})), may_broadcast)),
        parent(place.parent_size) {
    for (T& x : parent) x = static_cast<T>(d.bits());
  }
  T& operator[](const extents& index) { return parent[place.at(index)]; }
  const T& operator[](const extents& index) const { return parent[place.at(index)]; }

  layout place;
  std::vector<T> parent;
};

template <class T, int N, class Space>
struct placed {
  explicit placed(const operand<T>& from)
      : parent(st::to<Space>(st::view<const T, 1>(from.parent.data(), {from.parent.size()}))),
        view(view_in<T, N, Space>(parent.data(), from.place)) {}

  /// Compares the whole parent, so that stray stores show.
  bool equals(const operand<T>& wanted) const {
    return std::ranges::equal(st::to<st::host>(parent), wanted.parent);
  }

  st::array<T, 1, Space> parent;
  st::view<T, N, Space> view;
};

}  // namespace property
