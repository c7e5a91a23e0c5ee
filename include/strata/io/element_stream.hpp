// Passes the elements of any view to or from a file in C order. A strided or device view goes
// through a host buffer of bounded size.
#pragma once

#include "../array/array.hpp"

namespace strata::inline STRATA_ABI {

namespace detail {

inline constexpr index_t file_piece_bytes = 32 << 20;

/// Cuts a view into pieces of at most `most` elements, and calls `visit` with each in C order.
template <class T, int N, class Space, class Visit>
void for_each_piece(const view<T, N, Space>& whole, index_t most, const Visit& visit) {
  if (whole.empty()) return;
  if (whole.size() <= most) return visit(whole);
  int axis = 0;
  while (whole.shape()[axis] == 1) ++axis;
  const index_t extent = whole.shape()[axis];
  const index_t step = greater<index_t>(1, most / (whole.size() / extent));
  for (index_t first = 0; first < extent; first += step) {
    shape<N> extents = whole.shape();
    extents[axis] = lesser(step, extent - first);
    T* const data = whole.data() + first * whole.strides()[axis];
    for_each_piece(view<T, N, Space>(data, extents, whole.strides()), most, visit);
  }
}

inline namespace STRATA_BUILD {

/// Calls `move(elements, count)` for each piece of a view, with `elements` dense in host memory. If
/// T is const, `move` reads the elements. Otherwise `move` fills them, and they go into the view.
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
  array<value, 1> buffer({in_place ? 0 : lesser(most, whole.size())}, uninitialized);
  for_each_piece(whole, most, [&](const view<T, N, Space>& piece) {
    if (in_place) return move(piece.data(), piece.size());
    const view<value, N> buffered(buffer.data(), piece.shape());
    if constexpr (std::is_const_v<T>) strata::copy(on, buffered, piece);
    move(buffer.data(), piece.size());
    if constexpr (!std::is_const_v<T>) strata::copy(on, piece, buffered);
  });
}

}  // namespace STRATA_BUILD
}  // namespace detail
}  // namespace strata::inline STRATA_ABI
