// slab_reader: brings an operand with tiered leaves into memory, one box of indices at a time.
#pragma once

#include "../../algorithms/common.hpp"
#include "../copy.hpp"
#include "slab_api.hpp"

namespace strata::inline STRATA_ABI::detail {

template <int N>
shape<N> shape_of(const slab& box) {
  shape<N> extents;
  for (int k = 0; k != N; ++k) extents[k] = box.extent[k];
  return extents;
}

// `narrow(operand, box, rank)` reduces an operand to what a box of that rank needs of it. An axis
// of extent 1 is left to broadcast. Windows and lanes cannot be narrowed.

template <class T, int N, class Space>
void narrow(view<T, N, Space>& v, const slab& box, int rank) {
  layout<N> part{v.shape(), v.strides()};
  T* first = v.data();
  for (int k = 0; k != N; ++k) {
    if (part.extents[k] == 1) continue;
    first += box.first[rank - N + k] * part.strides[k];
    part.extents[k] = box.extent[rank - N + k];
  }
  v = {unchecked{}, first, part};
}

template <class T, int N, class Space>
void narrow(view_operand<T, N, Space, false>& operand, const slab& box, int rank) {
  narrow(operand.elements, box, rank);
}

template <class T>
void narrow(scalar_operand<T>&, const slab&, int) {}

template <int N>
void narrow(box_operand<N, false>& operand, const slab& box, int rank) {
  for (int k = 0; k != N; ++k) {
    if (operand.size[k] == 1) continue;
    operand.first[k] += box.first[rank - N + k];
    operand.size[k] = box.extent[rank - N + k];
  }
}

template <class T, int N, class Space>
void narrow(tiered_operand<T, N, Space, as_elements<false>>& operand, const slab& box, int rank) {
  selection part = internals::of(operand.elements);
  for (int k = 0; k != N; ++k) {
    if (part.extent[k] == 1) continue;
    part.origin[part.base[k]] += box.first[rank - N + k] * part.step[k];
    operand.size[k] = part.extent[k] = box.extent[rank - N + k];
  }
  operand.elements = tiered_array<T, N, Space>(unchecked{}, std::move(part));
}

template <class Operand>
inline constexpr bool can_narrow = requires(Operand& o, const slab& box) { narrow(o, box, 0); };
template <class T, class Function, class... Operands>
inline constexpr bool can_narrow<expression<T, Function, Operands...>> =
    (can_narrow<Operands> && ...);

template <int... I, class... Operands>
void narrow(items<std::integer_sequence<int, I...>, Operands...>& list, const slab& box, int rank) {
  (narrow(static_cast<item<I, Operands>&>(list).value, box, rank), ...);
}

template <class T, class Function, class... Operands>
void narrow(expression<T, Function, Operands...>& e, const slab& box, int rank) {
  narrow(e.operands, box, rank);
  constexpr int n = expression<T, Function, Operands...>::rank;
  for (int k = 0; k != n; ++k) {
    if (e.own.extents[k] != 1) e.own.extents[k] = box.extent[rank - n + k];
  }
}

/// The part of a view or an operand that lies in a box of its own rank.
template <class Operand>
Operand part_in(const slab& box, Operand operand) {
  narrow(operand, box, Operand::rank);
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

/// The memory of the one slab that an algorithm works on, with the room for it in the budget.
template <class Executor, class T>
class slab_buffer {
 public:
  /// For an algorithm that needs `bytes_each` for each element of a slab, this buffer included.
  slab_buffer(const char* call, const tiered_leaves& leaves, index_t size, index_t bytes_each)
      : room_(reserve_room(call, leaves, working_tier<Executor>,
                           saturated_product(size, bytes_each))),
        memory_({clamped<index_t>(room_.bytes / bytes_each, 1, greater<index_t>(size, 1))},
                uninitialized) {}

  /// The most elements that a slab may have.
  index_t capacity() const { return memory_.size(); }

  template <int N>
  view<T, N, working_space<Executor>> shaped(const shape<N>& extents) {
    return {memory_.data(), extents};
  }

 private:
  working_room room_;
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

/// An uninitialised result, or memory_error.
template <class T, class Space, int N>
array<T, N, Space> new_result(const char* call, const shape<N>& extents) {
  if (is_in_host_memory<Space>()) check_result_fits(call, listed(extents), sizeof(T));
  return array<T, N, Space>(extents, uninitialized);
}

/// Reads boxes of an operand as elements T, which `Convert` makes. An operand that cannot be
/// narrowed, or whose chunks the cells would cut up, is first computed into a tiered temporary.
/// With OwnGrid, the cells are the operand's own.
template <class T, class Convert, class Executor, class Operand, bool OwnGrid = true>
class slab_reader {
 public:
  static constexpr int rank = Operand::rank;
  using space = working_space<Executor>;

  /// A temporary goes in the cache of `beside`.
  slab_reader(const char* call, const Executor& on, const Operand& operand, const cell_grid& grid,
              const selection& beside)
      : call_(call), on_(on), operand_(operand) {
    if constexpr (may_copy) {
      const bool is_empty = checked_count(call, operand.extents()) == 0;
      if (is_empty || (can_narrow<Operand> && suits(grid, leaves_of(operand)))) return;
      copy_ = tiered_array<T, rank, space>(unchecked{},
                                           temporary_on(grid, beside, request_for<T, space>()));
      loop_as(call, on, Convert{}, discard(copy_), operand);
    }
  }

  /// `to` has the shape of the box.
  void read(const slab& box, const view<T, rank, space>& to) const {
    if constexpr (may_copy) {
      if (internals::of(copy_).array) {
        const auto part = part_in(box, as_operand(copy_));
        return copy_tiered(call_, on_, to, part.elements);
      }
    }
    if constexpr (can_narrow<Operand>)
      loop_as(call_, on_, Convert{}, discard(to), part_in(box, operand_));
  }

 private:
  static constexpr bool may_copy = !can_narrow<Operand> ||
                                   tiered_leaf_count<Operand> > (OwnGrid ? 1 : 0);

  const char* call_;
  Executor on_;
  Operand operand_;
  tiered_array<T, rank, space> copy_;
};

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail
