// Which kernels a body gets. Each one costs compile time, so they are few. Needs no standard header.
#pragma once

#include "tile.hpp"

#ifndef STRATA_U_FLAT
#define STRATA_U_FLAT 1
#endif
#ifndef STRATA_U_ROWS
#define STRATA_U_ROWS 1
#endif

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

  /// Elements in a pack: the widest argument fills one load.
  static constexpr int pack =
      widest > 0 && widest < pack_bytes && (is_power_of_two(Slots::size) && ...) ? pack_bytes / widest
                                                                                 : 1;
  /// Shared memory keeps alignment only up to a chunk, and larger elements fill sectors unaided.
  static constexpr bool tiles =
      Rank > 1 && (0 + ... + int{is_element<Slots>}) > 1 && widest < 2 * pack_bytes;

  // Packs for each thread: enough bytes in flight to reach an H100's bandwidth.
  static constexpr int flat_per_thread = STRATA_U_FLAT;
  static constexpr int rows_per_thread = STRATA_U_ROWS;
  static constexpr int general_per_thread = widest <= pack_bytes ? 4 : 1;
};

}  // namespace strata::inline STRATA_ABI::detail
