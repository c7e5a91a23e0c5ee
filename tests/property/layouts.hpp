// Random loops: shapes, and for each operand a sliced, permuted or broadcast piece of a parent
// array.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <strata/strata.hpp>
#include <vector>

namespace property {

using strata::index_t;
using extents = std::vector<index_t>;

class dice {
 public:
  explicit dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }
  index_t between(index_t low, index_t high) {
    return low + static_cast<index_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool chance(int percent) { return between(0, 99) < percent; }
  index_t one_of(std::initializer_list<index_t> choices) {
    return choices.begin()[between(0, static_cast<index_t>(choices.size()) - 1)];
  }
  template <class T>
  void shuffle(std::vector<T>& items) {
    for (auto i = static_cast<index_t>(items.size()) - 1; i > 0; --i) {
      std::swap(items[i], items[between(0, i)]);
    }
  }

 private:
  std::mt19937_64 engine_;
};

/// Short, round and odd extents, small enough in all for a plain loop to check quickly.
inline extents random_shape(dice& d, int rank) {
  extents shape(rank, 1);
  index_t room = d.one_of({300, 6000, 6000, 30000});
  for (index_t k = 0, long_axes = d.between(1, std::max(rank, 2)); k < rank && k < long_axes; ++k) {
    const index_t most = std::min(room, k + 1 < long_axes && k + 1 < rank ? 200 : room);
    shape[k] = d.one_of({d.between(1, 5), 16 * d.between(1, std::max<index_t>(1, most / 16)),
                         d.between(1, most), d.between(1, most)});
    shape[k] = std::min(shape[k], room);
    room /= shape[k];
  }
  d.shuffle(shape);
  if (rank > 0 && d.chance(1)) shape[0] = 0;
  return shape;
}

/// An operand's place in its parent, in elements.
struct layout {
  extents shape, strides;
  index_t offset = 0;
  index_t parent_size = 1;

  index_t at(const extents& index) const {
    index_t position = offset;
    for (std::size_t k = 0; k < index.size(); ++k) {
      if (shape[k] != 1) position += index[k] * strides[k];
    }
    return position;
  }
};

/// `mess` is the chance, in percent, of each departure from a whole array in C order.
inline layout random_layout(dice& d, const extents& shape, int mess, bool may_broadcast) {
  layout result{shape, extents(shape.size())};
  std::vector<int> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (d.chance(2 * mess)) d.shuffle(order);
  index_t growth = 1;
  for (const int k : order) {
    if (may_broadcast && d.chance(mess / 2)) result.shape[k] = 1;
    const index_t extent = std::max<index_t>(result.shape[k], 1);
    const bool may_grow = growth < 8;
    const index_t step = may_grow && d.chance(mess / 2) ? d.one_of({2, 2, 3, 4, 7}) : 1;
    const index_t before = may_grow && d.chance(mess) ? d.one_of({1, 1, 2, 3, 16}) : 0;
    const index_t after = may_grow && d.chance(mess) ? d.one_of({1, 2, 16 - before}) : 0;
    const index_t parent_extent = before + (extent - 1) * step + 1 + after;
    const bool flipped = d.chance(mess / 2);
    result.strides[k] = (flipped ? -step : step) * result.parent_size;
    result.offset += (before + (flipped ? (extent - 1) * step : 0)) * result.parent_size;
    result.parent_size *= parent_extent;
    growth *= parent_extent / extent;
  }
  return result;
}

/// Calls `visit` with every index of a shape, in C order.
template <class Visit>
void for_each_index(const extents& shape, const Visit& visit) {
  if (std::count(shape.begin(), shape.end(), 0) > 0) return;
  extents index(shape.size());
  for (int k = 0; k >= 0;) {
    visit(index);
    for (k = static_cast<int>(shape.size()) - 1; k >= 0 && ++index[k] == shape[k]; --k)
      index[k] = 0;
  }
}

template <class T, int N, class Space>
strata::view<T, N, Space> view_in(void* parent, const layout& l) {
  strata::shape<N> shape;
  strata::coords<N> strides;
  for (int k = 0; k != N; ++k) {
    shape[k] = l.shape[k];
    strides[k] = l.strides[k];
  }
  return {static_cast<T*>(parent) + l.offset, shape, strides};
}

}  // namespace property
