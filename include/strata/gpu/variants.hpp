// Which kernels a body gets. Each one costs compile time, so they are few. Needs no standard
// header.
#pragma once

#include "stencil.hpp"
#include "subarrays.hpp"
#include "transpose.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Body, int Rank>
struct variants;

template <class Function, class... Slots, int Rank>
struct variants<body<Function, Slots...>, Rank> {
  static constexpr int rank = greater(Rank, 1);
  static constexpr int widest = [] {
    int size = 0;
    ((size = greater(size, int{Slots::size})), ...);
    return size;
  }();

  /// Windows read neighbours, and so most likely does a function that has only its position.
  static constexpr bool is_stencil =
      body<Function, Slots...>::has_windows || (widest == 0 && ((Slots::tracks > 1) || ...));

  /// Elements in a pack: the widest argument fills one load.
  static constexpr int pack = !is_stencil && widest > 0 && widest < pack_bytes &&
                                      (is_power_of_two(Slots::size) && ...)
                                  ? pack_bytes / widest
                                  : 1;
  /// Shared memory keeps alignment only up to a chunk, and larger elements fill sectors unaided.
  static constexpr bool transposes =
      Rank > 1 && (0 + ... + int{is_element<Slots>}) > 1 && widest < 2 * pack_bytes;

  /// Elements for each thread of the general kernel: enough loads in flight for an H100. With
  /// packs, more than one a thread was slower.
  static constexpr int general_count = widest <= pack_bytes ? 4 : 1;
};

}  // namespace strata::inline STRATA_ABI::detail
