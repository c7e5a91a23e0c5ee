// Runs nvector's loops on the CPU. Their functions get references to the elements themselves, never
// to copies in a buffer. So elements may be of any type, and views may overlap or repeat elements.
#pragma once

#include <iterator>
#include <memory>
#include <tuple>

#include "../cudatools.h"
#include "slices.hpp"

namespace strata::inline STRATA_ABI::detail::compat {

/// The argument that gives the function an iterator, or a pointer, to its element.
template <class Iterator>
struct pointer_argument : computed {
  static constexpr int tracks = 1;
  static constexpr index_t dense_step(int) { return 1; }
  Iterator make(char*, const index_t* at, bool) const { return first + *at; }
  Iterator first;
};

template <class T>
struct pointer_argument<T*> : computed {
  static constexpr int tracks = 1;
  static constexpr index_t dense_step(int) { return sizeof(T); }
  T* make(char* data, const index_t* at, bool) const { return reinterpret_cast<T*>(data + *at); }
};

/// Tells the planner that the memory is only read, even if the function writes through the pointer.
/// So the planner orders the loop by the strides, but makes no alias copy and refuses no overlap.
template <class Iterator, int N>
struct pointer_operand : offsets_operand<N> {
  template <int>
  using parameter = const Iterator;

  template <int Rank, bool>
  pointer_argument<Iterator> bind(track* tracks) const {
    offsets_operand<N>::template bind<Rank, false>(tracks);
    if constexpr (std::is_pointer_v<Iterator>) {
      tracks->data = const_cast<char*>(reinterpret_cast<const char*>(first));
      tracks->size = sizeof *first;
      tracks->mode = access::read;
      for (index_t& stride : tracks->stride) stride *= tracks->size;
      return {};
    } else {
      return {{}, first};
    }
  }

  Iterator first;
};

/// The space of a Vector's storage, or void for a View, which may point anywhere.
template <class V>
auto find_space(V& v) {
  if constexpr (requires { v.data().view(); }) {
    return std::type_identity<typename decltype(v.data().view())::space>();
  } else if constexpr (std::is_pointer_v<typename V::iterator_type>) {
    return std::type_identity<void>();
  } else {
    return std::type_identity<host>();
  }
}

template <class V>
using space_of = typename decltype(compat::find_space(std::declval<V&>()))::type;

template <class V>
void check_host_reaches([[maybe_unused]] const char* call, [[maybe_unused]] const V& v) {
  if (std::is_same_v<space_of<const V>, device> && gpu_in_use() && v.total_size() > 0)
    fail<device_error>(call, ": a vector is only on the device, so it needs foreach_aligned_gpu");
}

template <class V>
auto pointer_operand_for(const V& v) {
  constexpr int n = V::dimensions;
  const sublayout<n> strided = layout_of(v.slices());
  auto first = v.as_view().data();
  if (strided.offset != 0) first = first + strided.offset;
  if constexpr (std::contiguous_iterator<decltype(first)>) {
    return pointer_operand<decltype(std::to_address(first)), n>{{{}, strided},
                                                                std::to_address(first)};
  } else {
    return pointer_operand<decltype(first), n>{{{}, strided}, first};
  }
}

/// The shape that all the views have. Throws shape_error if they differ: these loops do not
/// broadcast.
template <class First, class... Rest>
shape<First::dimensions> common_shape(const char* call, const First& first, const Rest&... rest) {
  static_assert(((Rest::dimensions == First::dimensions) && ...),
                "The views of a loop must have the same number of axes.");
  const auto extents = layout_of(first.slices()).extents;
  [[maybe_unused]] int number = 1;
  [[maybe_unused]] const auto compare = [&](const auto& other) {
    ++number;
    if (other != extents)
      fail<shape_error>(call, ": view ", number, " has shape ", other, ", but view 1 has ",
                        extents);
  };
  (compare(layout_of(rest.slices()).extents), ...);
  return extents;
}

/// Calls a function with an index for each axis, or one flat index, and then the elements. Returns
/// false if the function asks to end the loop.
template <class Function>
struct element_caller {
  template <class Position, class... Pointer>
  auto operator()(const Position& at, const Pointer&... to) const {
    if constexpr (std::is_integral_v<Position>) {
      return visit(coords<1>(at), std::index_sequence<0>(), *to...);
    } else {
      return visit(at, std::make_index_sequence<Position::size()>(), *to...);
    }
  }

  template <int N, std::size_t... K, class... Element>
  bool visit([[maybe_unused]] const coords<N>& at, std::index_sequence<K...>,
             Element&&... elements) const {
    const auto call = [&] { return function(static_cast<std::size_t>(at[K])..., elements...); };
    if constexpr (std::is_void_v<decltype(call())>) {
      return call(), true;
    } else {
      return static_cast<bool>(call());
    }
  }

  Function& function;
};

template <class Function>
struct ignoring_result {
  template <class... Args>
  void operator()(const Args&... args) const {
    inner(args...);
  }
  element_caller<Function> inner;
};

template <class... Views, class Function>
bool loop_in_order(const char* call, Function& function, const Views&... views) {
  const auto extents = compat::common_shape(call, views...);
  (compat::check_host_reaches(call, views), ...);
  return loop_as(call, serial, element_caller<Function>{function}, box(extents),
                 compat::pointer_operand_for(views)...);
}

/// Uses all threads however small the loop is, since each call may be a long one. With Flat, the
/// function gets one index in C order.
template <bool Flat, class... Views, class Function>
void loop_in_parallel(const char* call, Function& function, const Views&... views) {
  const auto extents = compat::common_shape(call, views...);
  (compat::check_host_reaches(call, views), ...);
  // Elements of a std::vector<bool> share words of memory, so only one thread may write them.
  constexpr bool packs_bits = ((std::is_same_v<typename Views::type, bool> &&
                                !std::is_reference_v<typename Views::reference_type>) ||
                               ...);
  const auto run = [&](const auto& position) {
    loop_as(call, cpu.threads(packs_bits ? 1 : team_size(max_index)),
            ignoring_result<Function>{{function}}, position, compat::pointer_operand_for(views)...);
  };
  if constexpr (Flat) {
    run(offsets_operand<extents.size()>{{}, c_order(call, extents)});
  } else {
    run(box(extents));
  }
}

}  // namespace strata::inline STRATA_ABI::detail::compat
