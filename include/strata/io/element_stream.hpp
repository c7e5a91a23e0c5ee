// Moves a view of any layout and space to or from a stream of elements in C order, in bounded
// pieces.
#pragma once

#include "../array/array.hpp"

namespace strata::inline STRATA_ABI {

namespace detail {

inline constexpr index_t file_piece_bytes = 32 << 20;

/// Calls `visit` with consecutive parts of a view, each of at most `most` elements.
template <class T, int N, class Space, class Visit>
void for_each_part(const view<T, N, Space>& whole, index_t most, const Visit& visit) {
  if (whole.empty()) return;
  if (whole.size() <= most) return visit(whole);
  int axis = 0;
  while (whole.shape()[axis] == 1) ++axis;
  const index_t extent = whole.shape()[axis];
  const index_t step = greater<index_t>(1, most / (whole.size() / extent));
  for (index_t first = 0; first < extent; first += step) {
    shape<N> part = whole.shape();
    part[axis] = lesser(step, extent - first);
    T* const data = whole.data() + first * whole.strides()[axis];
    for_each_part(view<T, N, Space>(data, part, whole.strides()), most, visit);
  }
}

inline namespace STRATA_BUILD {

/// Calls `move(elements, count)` with each piece in host memory: to be consumed if the view's
/// elements are const, and otherwise to be filled.
template <class T, int N, class Space, class Move>
void stream_elements(const view<T, N, Space>& whole, const Move& move) {
  using value = std::remove_const_t<T>;
  const index_t most = file_piece_bytes / index_t{sizeof(T)};
  const bool in_place = !std::is_same_v<Space, device> && whole.is_contiguous();
  const auto on = [] {
    if constexpr (std::is_same_v<Space, device>) {
      return current_executor();
    } else {
      return cpu;
    }
  }();
  array<value, 1> stage({in_place ? 0 : lesser(most, whole.size())}, uninitialized);
  for_each_part(whole, most, [&](const view<T, N, Space>& part) {
    if (in_place) return move(part.data(), part.size());
    const view<value, N> staged(stage.data(), part.shape());
    if constexpr (std::is_const_v<T>) strata::copy(on, staged, part);
    move(stage.data(), part.size());
    if constexpr (!std::is_const_v<T>) strata::copy(on, part, staged);
  });
}

}  // namespace STRATA_BUILD
}  // namespace detail
}  // namespace strata::inline STRATA_ABI
