// `st::taken`: the expression whose elements are those that `take` would copy.
#pragma once

#include "../algorithms/take_indices.hpp"
#include "arguments.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// A *table* is a view that the function reads at any offset. Its parameter is the address of the
/// element at index zero. No track describes its elements, so `protect_tables` stands in for the
/// loop's own check of overlap.
template <class T, int N, class Space>
struct table_operand : operand_base {
  static constexpr bool is_table = true;
  using space = Space;
  template <int>
  using parameter = const T* const;

  template <int, bool>
  scalar<const T*> bind(track*) const {
    return {{}, whole.elements.data()};
  }

  owning_view_operand<T, N, Space> whole;
};

struct look_up {
  template <class T>
  STRATA_HD T operator()(index_t along, index_t across, const T* table) const {
    return table[along + across];
  }
};

struct look_up_in_lane {
  template <class Lane>
  STRATA_HD auto operator()(index_t index, const Lane& lane) const {
    return lane(index);
  }
};

/// Turns a valid index, which may be negative, into a multiple of `stride`.
struct index_to_offset {
  index_t extent, stride;
  template <class I>
  STRATA_HD void operator()(index_t& offset, const I& index) const {
    const auto i = static_cast<index_t>(index);
    offset = (i < 0 ? i + extent : i) * stride;
  }
};

inline namespace STRATA_BUILD {

/// If the loop writes memory among the table's, points the slot at a copy and returns that.
template <class Executor, class Slot, int Number, bool Writes, class Operand>
keep_alive protect_table([[maybe_unused]] const Executor& on, [[maybe_unused]] const loop& l,
                         [[maybe_unused]] const leaf<Number, Writes, Operand>& one,
                         [[maybe_unused]] Slot& slot) {
  if constexpr (leaf<Number, Writes, Operand>::is_table) {
    const auto table = one.operand.whole.elements;
    using T = typename decltype(table)::value_type;
    using space = typename Operand::space;
    const footprint shape = footprint_of(table);
    const region read{reinterpret_cast<index_t>(table.data()), sizeof(T), shape.rank, shape.extent,
                      shape.stride};
    for (const track& t : l) {
      if (!t.is_written() || !spans_meet(read, memory_of(l, t))) continue;
      if (overlap_between(read, memory_of(l, t)) == overlap::no) continue;
      const index_t low = span_of(read).low / index_t{sizeof(T)};
      const index_t count = span_of(read).length() / index_t{sizeof(T)};
      auto copy = strata::to<space>(on, view<const T, 1, space>(table.data() + low, {count}));
      slot.value = copy.data() - low;
      return keep_alive::of(std::move(copy));
    }
  }
  return {};
}

/// The offsets that checked indices stand for, as an operand of rank Rank whose axes from `axis` on
/// are those of the indices.
template <int Rank, class Space, class Executor, class Indices, int N>
auto offsets_for(const Executor& on, const Indices& indices, const shape<N>& extents, int axis,
                 index_t stride) {
  using index_space = typename Indices::space;
  const auto where = [&] {
    if constexpr (std::is_same_v<index_space, host> && Executor::on_gpu) {
      return cpu;
    } else {
      return on;
    }
  }();
  check_indices("taken", where, indices, extents, axis);
  shape<Rank> padded;
  for (int k = 0; k != Rank; ++k)
    padded[k] = k >= axis && k < axis + Indices::rank ? indices.extents()[k - axis] : 1;
  array<index_t, Rank, index_space> offsets(padded, uninitialized);
  loop_as("taken", where, index_to_offset{extents[axis], stride},
          discard(offsets.reshaped(indices.extents())), indices);
  if constexpr (std::is_same_v<index_space, Space>) {
    return read_only_operand(std::move(offsets));
  } else {
    return read_only_operand(strata::to<Space>(on, offsets));
  }
}

template <class Executor, class T, int N, class Space, class Indices>
auto taken_from(const Executor& on, const owning_view_operand<T, N, Space>& x,
                const Indices& indices, int axis) {
  constexpr int m = Indices::rank;
  const auto extents = taken_shape(x.extents(), indices.extents(), axis);
  constexpr int rank = decltype(extents)::size();
  offsets_operand<rank> across{{}, {extents, {}}};
  for (int k = 0; k != rank; ++k) {
    if (k < axis || k >= axis + m)
      across.of.strides[k] = x.elements.strides()[k < axis ? k : k - m + 1];
  }
  checked_count("taken", extents);
  return make_expression(
      "taken", look_up{},
      offsets_for<rank, Space>(on, indices, x.extents(), axis, x.elements.strides()[axis]), across,
      table_operand<T, N, Space>{{}, x});
}

template <class Executor, int... K, class... Leaves, class... Slots>
  requires has_tables<items<std::integer_sequence<int, K...>, Leaves...>>
auto protect_tables(const Executor& on, const loop& l,
                    const items<std::integer_sequence<int, K...>, Leaves...>& leaves,
                    arguments<Slots...>& slots) {
  struct copies {
    keep_alive of_leaves[sizeof...(K)];
  };
  return copies{{protect_table(on, l, item_at<K>(leaves),
                               static_cast<slot_holder<Slots>&>(slots).argument)...}};
}

}  // namespace STRATA_BUILD
}  // namespace detail

inline namespace STRATA_BUILD {

/// `taken([executor,] x, which, axis)` is the expression with the elements of `take(x, which,
/// axis)`. `x` is an array, a view or a tiered array, and is read when the expression is used.
/// `which` is an array or a view, in host memory or the space of `x`, or a vector. It is checked
/// and copied at once. Throws index_error for a bad axis or index.
template <detail::executor Executor, detail::stored X, detail::viewable Indices, detail::integer I>
auto taken(const Executor& on, X&& x, Indices&& which, I axis) {
  const int along = detail::checked_axis("taken", detail::saturated(axis), detail::rank_of<X>);
  const detail::call_scope scope("taken", on);
  if constexpr (detail::check_index_type<detail::value_t<Indices>>()) {
    return taken_from(detail::in_any_order(on), detail::read_only_operand(static_cast<X&&>(x)),
                      detail::operand_for(which), along);
  }
}

template <detail::executor Executor, detail::stored X, class T, class Allocator, detail::integer I>
auto taken(const Executor& on, X&& x, const std::vector<T, Allocator>& which, I axis) {
  return strata::taken(on, static_cast<X&&>(x), detail::array_from(which), axis);
}

template <detail::stored X, class Indices, detail::integer I>
auto taken(X&& x, const Indices& which, I axis) {
  return strata::taken(detail::executor_for<X>{}, static_cast<X&&>(x), which, axis);
}

template <class E, class... Rest>
  requires detail::composite<std::remove_cvref_t<E>>
void taken(E&&, Rest&&...) {
  static_assert(detail::never<E>,
                "This needs elements in memory: compute the expression with st::eval.");
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI
