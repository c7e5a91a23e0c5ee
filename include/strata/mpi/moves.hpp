// Copies a list of small boxes, such as a halo's faces, edges and corners. On the GPU, the whole
// list takes one launch.
#pragma once

#include <algorithm>
#include <array>

#include "../array/array.hpp"
#include "../operands/indices.hpp"
#include "decomposition.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The copy of one box. `to`, `from` and the strides count elements.
template <int N>
struct box_move {
  index_t end;  // the number of elements in this box and all before it in the list
  shape<N> extents;
  index_t to, from;
  coords<N> to_strides, from_strides;
};

/// Copies one element, given its number among the elements of all boxes. A binary search finds its
/// box.
template <class B, int N>
struct move_element {
  STRATA_HD void operator()(coords<1> at) const {
    const box_move<N>* box = boxes;
    for (int left = count; left > 1; left -= left / 2)
      box += box[left / 2 - 1].end <= at[0] ? left / 2 : 0;
    index_t rest = at[0] - (box == boxes ? 0 : box[-1].end);
    index_t i = box->to;
    index_t j = box->from;
    for (int k = N - 1; k >= 0; rest /= box->extents[k--]) {
      i += rest % box->extents[k] * box->to_strides[k];
      j += rest % box->extents[k] * box->from_strides[k];
    }
    to[i] = from[j];
  }

  const box_move<N>* boxes;
  int count;
  B* to;
  const B* from;
};

template <class B>
struct move_pair {
  void operator()(B& a, const B& new_a, B& b, const B& new_b) const {
    a = new_a;
    b = new_b;
  }
};

template <int N>
struct box_moves {
  index_t size() const { return boxes.empty() ? 0 : boxes.back().end; }

  void add(const shape<N>& extents, index_t to, const coords<N>& to_strides, index_t from,
           const coords<N>& from_strides) {
    boxes.push_back({size() + cells_in(extents), extents, to, from, to_strides, from_strides});
  }

  /// Puts boxes of the same shape next to each other, which is the fastest order to copy them in.
  void sort() {
    std::ranges::sort(boxes, {}, [](const box_move<N>& m) {
      return std::pair(std::to_array(m.extents.values), m.end);
    });
    index_t end = 0;
    for (box_move<N>& m : boxes) m.end = end += cells_in(m.extents);
  }

  std::vector<box_move<N>> boxes;
  array<box_move<N>, 1, device> on_device;  // a copy of `boxes`, if the GPU runs the moves
};

inline namespace STRATA_BUILD {

/// Copies all the boxes. On the GPU, this does not wait.
template <class Executor, class B, int N>
void run_moves(const Executor& on, const box_moves<N>& moves, B* to, const B* from) {
  if (moves.boxes.empty()) return;
  if constexpr (Executor::on_gpu) {
    const auto count = static_cast<int>(moves.boxes.size());
    strata::foreach(on, box(shape{moves.size()}),
                    move_element<B, N>{moves.on_device.data(), count, to, from});
  } else {
    const auto target = [&](auto m) { return view<B, N>(to + m->to, m->extents, m->to_strides); };
    const auto source = [&](auto m) {
      return view<const B, N>(from + m->from, m->extents, m->from_strides);
    };
    for (auto m = moves.boxes.begin(); m != moves.boxes.end(); ++m) {
      // Opposite faces across the last axis share cache lines, so one pass moves both.
      const auto next = m + 1;
      const bool narrow = m->extents[N - 1] * sizeof(B) < cache_line;
      if (narrow && next != moves.boxes.end() && next->extents == m->extents) {
        strata::foreach(on, target(m), source(m), target(next), source(next), move_pair<B>{});
        m = next;
      } else {
        strata::copy(on, target(m), source(m));
      }
    }
  }
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail
