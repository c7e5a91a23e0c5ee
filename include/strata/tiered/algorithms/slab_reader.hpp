// Brings an operand that reads tiered arrays into memory one slab at a time: `crop` restricts the
// operand to a box, `slab_reader` computes that box, and `slab_buffer` holds it.
#pragma once

#include "../../algorithms/common.hpp"
#include "../copy.hpp"
#include "slab_api.hpp"

namespace strata::inline STRATA_ABI::detail {

template <int N>
shape<N> shape_of(const dynamic_box& box) {
  shape<N> extents;
  for (int k = 0; k != N; ++k) extents[k] = box.shape[k];
  return extents;
}

// `crop(operand, box, rank)` restricts an operand to the elements that a box of that rank needs. An
// axis of extent 1 stays as it is, so that it still broadcasts. Windows and lanes cannot be
// cropped.

template <class T, int N, class Space>
void crop(view<T, N, Space>& v, const dynamic_box& box, int rank) {
  layout<N> inside{v.shape(), v.strides()};
  T* first = v.data();
  for (int k = 0; k != N; ++k) {
    if (inside.extents[k] == 1) continue;
    first += box.offset[rank - N + k] * inside.strides[k];
    inside.extents[k] = box.shape[rank - N + k];
  }
  v = {unchecked{}, first, inside};
}

template <class T, int N, class Space>
void crop(view_operand<T, N, Space, false>& operand, const dynamic_box& box, int rank) {
  crop(operand.elements, box, rank);
}

template <class T>
void crop(scalar_operand<T>&, const dynamic_box&, int) {}

template <int N>
void crop(box_operand<N, false>& operand, const dynamic_box& box, int rank) {
  for (int k = 0; k != N; ++k) {
    if (operand.box.shape[k] == 1) continue;
    operand.box.offset[k] += box.offset[rank - N + k];
    operand.box.shape[k] = box.shape[rank - N + k];
  }
}

template <class T, int N, class Space>
void crop(tiered_operand<T, N, Space, as_elements<false>>& operand, const dynamic_box& box,
          int rank) {
  selection inside = internals::of(operand.elements);
  for (int k = 0; k != N; ++k) {
    if (inside.extent[k] == 1) continue;
    inside.origin[inside.base[k]] += box.offset[rank - N + k] * inside.step[k];
    operand.size[k] = inside.extent[k] = box.shape[rank - N + k];
  }
  operand.elements = tiered_array<T, N, Space>(unchecked{}, std::move(inside));
}

template <class Operand>
inline constexpr bool can_crop = requires(Operand& o, const dynamic_box& box) { crop(o, box, 0); };
template <class T, class Function, class... Operands>
inline constexpr bool can_crop<expression<T, Function, Operands...>> = (can_crop<Operands> && ...);

template <int... I, class... Operands>
void crop(items<std::integer_sequence<int, I...>, Operands...>& list, const dynamic_box& box,
          int rank) {
  (crop(static_cast<item<I, Operands>&>(list).value, box, rank), ...);
}

template <class T, class Function, class... Operands>
void crop(expression<T, Function, Operands...>& e, const dynamic_box& box, int rank) {
  crop(e.operands, box, rank);
  constexpr int n = expression<T, Function, Operands...>::rank;
  for (int k = 0; k != n; ++k) {
    if (e.result_layout.extents[k] != 1) e.result_layout.extents[k] = box.shape[rank - n + k];
  }
}

/// A view or an operand, restricted to a box of its own rank.
template <class Operand>
Operand cropped(Operand operand, const dynamic_box& box) {
  crop(operand, box, Operand::rank);
  return operand;
}

template <class Operand>
void add_leaves([[maybe_unused]] tiered_leaves& all, [[maybe_unused]] const Operand& operand) {
  if constexpr (composite<Operand>) {
    add_leaves(all, operand.operands);
  } else if constexpr (Operand::is_tiered) {
    all.push_back(internals::of(operand.elements));
  }
}
template <int... I, class... Operands>
void add_leaves(tiered_leaves& all,
                const items<std::integer_sequence<int, I...>, Operands...>& list) {
  (add_leaves(all, item_at<I>(list)), ...);
}

template <class... Operands>
tiered_leaves leaves_of(const Operands&... operands) {
  tiered_leaves all;
  (add_leaves(all, operands), ...);
  return all;
}

template <class Operand>
cell_grid grid_for(const Operand& operand) {
  return grid_for(leaves_of(operand), listed(operand.extents()));
}

template <class Operand>
using operand_element = std::remove_const_t<typename Operand::template parameter<0>>;

template <class Executor>
inline constexpr tier working_tier = Executor::on_gpu ? tier::device : tier::host;

/// The memory for the one slab that an algorithm works on, reserved in the cache's budget.
template <class Executor, class T>
class slab_buffer {
 public:
  /// For an algorithm that needs `bytes_each` for each element of a slab, this buffer included.
  slab_buffer(const char* call, const tiered_leaves& leaves, index_t size, index_t bytes_each)
      : reserved_(reserve_memory(call, leaves, working_tier<Executor>,
                                 saturated_product(size, bytes_each))),
        memory_({clamped<index_t>(reserved_.bytes / bytes_each, 1, greater<index_t>(size, 1))},
                uninitialized) {}

  /// The most elements that a slab may have.
  index_t capacity() const { return memory_.size(); }

  template <int N>
  view<T, N, working_space<Executor>> shaped(const shape<N>& extents) {
    return {memory_.data(), extents};
  }

 private:
  reserved_memory reserved_;
  working_array<Executor, T, 1> memory_;
};

template <class Space>
bool is_in_host_memory() {
  return !std::is_same_v<Space, device> || !gpu_in_use();
}

/// Throws memory_error if a result with the shape and the space of an operand does not fit.
template <class Operand>
void check_result_of(const Operand& operand, const char* call, index_t element_size) {
  if (is_in_host_memory<typename Operand::space>())
    check_result_fits(call, listed(operand.extents()), element_size);
}

inline namespace STRATA_BUILD {

/// Allocates an uninitialised result. Throws memory_error if it does not fit.
template <class T, class Space, int N>
array<T, N, Space> new_result(const char* call, const shape<N>& extents) {
  if (is_in_host_memory<Space>()) check_result_fits(call, listed(extents), sizeof(T));
  return array<T, N, Space>(extents, uninitialized);
}

/// Reads boxes of an operand as elements T, which `Convert` writes. If the operand cannot be
/// cropped, or the grid's cells do not match its chunks, the constructor first computes all of it
/// into a temporary tiered array. OwnGrid promises that the grid is `grid_for(operand)`.
template <class T, class Convert, class Executor, class Operand, bool OwnGrid = true>
class slab_reader {
 public:
  static constexpr int rank = Operand::rank;
  using space = working_space<Executor>;

  /// Any temporary goes in the same cache as `sibling`.
  slab_reader(const char* call, const Executor& on, const Operand& operand, const cell_grid& grid,
              const selection& sibling)
      : call_(call), on_(on), operand_(operand) {
    if constexpr (may_copy) {
      const bool is_empty = checked_count(call, operand.extents()) == 0;
      if (is_empty || (can_crop<Operand> && matches_chunks(grid, leaves_of(operand)))) return;
      copy_ = tiered_array<T, rank, space>(
          unchecked{}, temporary_with_cells(grid, sibling, request_for<T, space>()));
      loop_as(call, on, Convert{}, discard(copy_), operand);
    }
  }

  /// `to` has the shape of the box.
  void read(const dynamic_box& box, const view<T, rank, space>& to) const {
    if constexpr (may_copy) {
      if (internals::of(copy_).array) {
        const auto inside = cropped(as_operand(copy_), box);
        return copy_tiered(call_, on_, to, inside.elements);
      }
    }
    if constexpr (can_crop<Operand>)
      loop_as(call_, on_, Convert{}, discard(to), cropped(operand_, box));
  }

 private:
  static constexpr bool may_copy = !can_crop<Operand> ||
                                   tiered_leaf_count<Operand> > (OwnGrid ? 1 : 0);

  const char* call_;
  Executor on_;
  Operand operand_;
  tiered_array<T, rank, space> copy_;
};

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail
