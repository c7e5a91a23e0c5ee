// Decides at compile time which kernels a body gets, and the size of its packs. Each kernel costs
// compile time, so they are few. Needs no standard header.
#pragma once

#include "elementwise.hpp"
#include "stencil.hpp"
#include "subarrays.hpp"
#include "transpose.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Body, int Rank>
struct variants;

template <class Function, class... Slots, int Rank>
struct variants<body<Function, Slots...>, Rank> {
  static constexpr int rank = greater(Rank, 1);
  /// The size of the largest element among the arguments, or 0 if none is an element.
  static constexpr int widest = [] {
    int size = 0;
    ((size = greater(size, int{Slots::size})), ...);
    return size;
  }();

  /// Windows read neighbours, and so most likely does a function that has only its position.
  static constexpr bool is_stencil =
      body<Function, Slots...>::has_windows || (widest == 0 && ((Slots::tracks > 1) || ...));

  /// Elements in a pack: as many of the widest as fill one vector.
  static constexpr int pack = !is_stencil && widest > 0 && widest < pack_bytes &&
                                      (is_power_of_two(Slots::size) && ...)
                                  ? pack_bytes / widest
                                  : 1;
  /// Whether the transpose kernel is compiled. Elements of 32 bytes or more do without it: they
  /// fill sectors unaided, and may need more alignment than the copies in shared memory keep.
  static constexpr bool transposes =
      Rank > 1 && (0 + ... + int{is_element<Slots>}) > 1 && widest < 2 * pack_bytes;

  /// Elements for each thread of the general kernel: enough loads in flight for an H100. In the
  /// kernels with packs, more than one pack for each thread was slower.
  static constexpr int general_count = widest <= pack_bytes ? 4 : 1;
};

}  // namespace strata::inline STRATA_ABI::detail
