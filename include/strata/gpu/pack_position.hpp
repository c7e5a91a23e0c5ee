// Finds where a GPU thread works: turns the number of an item of the grid into an offset in each
// track, and a mask of the elements that lie within the loop. Needs no standard header.
#pragma once

#include "../plan/gpu/kernel_params.hpp"

namespace strata::inline STRATA_ABI::detail {

/// What a kernel may assume about its packs.
enum class pack_kind {
  whole,    // every pack is complete and aligned
  masked,   // a pack may be misaligned, strided, or partly outside the loop
  in_patch  // like `masked`, and some tracks are in shared memory
};

/// Where one thread's packs are, in each track.
template <int Tracks>
struct pack_position {
  unsigned at[Tracks];  // each track's offset at element 0, which may lie outside the loop
  unsigned mask;        // bit j is set if element j lies within the loop

  // Only for pack_kind::in_patch.
  char* shared;
  int shared_at[Tracks];  // each track's offset in `shared` at element 0
  int first_skewed;       // from this element on, add one more `shared_layout::skew`

  STRATA_DEVICE bool has(int j) const { return (mask >> j & 1U) != 0; }
  /// The value of count track k at element j.
  STRATA_DEVICE index_t count_at(const auto* tracks, int k, int j) const {
    return tracks[k].start + static_cast<int>(at[k] + j * tracks[k].along);
  }
};

/// The mask of a pack of P whose element 0 has index `first` on an axis of `length` elements.
template <int P>
STRATA_DEVICE unsigned mask_of(int first, int length) {
  const int begin = greater(0, lesser(-first, P));
  const int end = greater(0, lesser(length - first, P));
  return ((1U << end) - 1) & ~((1U << begin) - 1);
}

/// The low 32 bits of an address, which are enough to tell its alignment.
STRATA_DEVICE unsigned low_bits(const char* address) {
  return static_cast<unsigned>(reinterpret_cast<unsigned long>(address));
}

/// The number and element size of the lead track, on which packs are aligned. `lead_slot_of` finds
/// at compile time the same track that `lead_track` finds for the planner.
struct lead_slot {
  int track = 0, size = 0;
};

template <class Function, class... Slots>
STRATA_HD constexpr lead_slot lead_slot_of(const body<Function, Slots...>*) {
  lead_slot lead;
  ((lead = lead.size == 0 && is_written<Slots> ? lead_slot{Slots::track, Slots::size} : lead), ...);
  ((lead = lead.size == 0 && is_element<Slots> ? lead_slot{Slots::track, Slots::size} : lead), ...);
  return lead;
}

/// The phase of a row whose tracks start at the offsets `at`: the number of elements by which the
/// lead track is past an aligned address.
template <class Body>
STRATA_DEVICE int phase_at(const auto& launch, const unsigned* at) {
  constexpr lead_slot lead = lead_slot_of(static_cast<const Body*>(nullptr));
  const unsigned address = low_bits(launch.tracks[lead.track].data) + at[lead.track];
  return static_cast<int>((address & launch.grid.align_mask) / lead.size);
}

/// Splits the number `item` into an index for each axis of the grid, and passes each axis and its
/// index to `on_axis`. Sets `at` to the tracks' offsets at those indices.
template <int Rank, int Tracks, class OnAxis>
STRATA_DEVICE void locate(const auto& launch, unsigned item, unsigned (&at)[Tracks],
                          const OnAxis& on_axis) {
  STRATA_UNROLL
  for (int k = 0; k < Tracks; ++k) at[k] = 0;
  STRATA_UNROLL
  for (int d = 0; d < Rank; ++d) {
    const bool last = d == Rank - 1 || d == launch.grid.rank - 1;
    const unsigned rest = last ? 0 : launch.grid.extent[d].quotient(item);
    const unsigned index = item - rest * launch.grid.extent[d].divisor;
    on_axis(d, static_cast<int>(index));
    STRATA_UNROLL
    for (int k = 0; k < Tracks; ++k) at[k] += index * launch.tracks[k].stride[d];
    if (last) break;
    item = rest;
  }
}

/// Sets `where` to the position of pack number `item` in a grid of rows. The mask is 0 if there is
/// no such pack.
template <class Body, int Rank, int P, pack_kind Kind, int Tracks>
STRATA_DEVICE void find_pack(const auto& launch, unsigned item, pack_position<Tracks>& where) {
  int first = 0;
  locate<Rank>(launch, item, where.at, [&](int axis, int index) {
    if (axis == 0) first = index * P;
  });
  where.mask = item < launch.grid.items ? 1 : 0;
  if constexpr (P > 1 && Kind != pack_kind::whole) {
    first -= phase_at<Body>(launch, where.at);
    where.mask *= mask_of<P>(first, launch.grid.length);
  }
  STRATA_UNROLL
  for (int k = 0; k < Tracks; ++k) where.at[k] += first * launch.tracks[k].along;
}

}  // namespace strata::inline STRATA_ABI::detail
