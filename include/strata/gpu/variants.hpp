// Decides at compile time which kernels a body gets, and the size of its packs. Each kernel costs
// compile time, so they are few. Needs no standard header.
#pragma once

#include "elementwise.hpp"
#include "stencil/cells.hpp"
#include "stencil/pencil.hpp"
#include "subarrays.hpp"
#include "transpose.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The size of the elements that an argument loads or stores in packs, or 0.
template <class Slot>
inline constexpr int packed_size = Slot::size;
template <class Slot>
  requires is_window<Slot>
inline constexpr int packed_size<Slot> = sizeof(typename Slot::made::value_type);

/// The number of a window's axes, or 0 for any other argument.
template <class Slot>
inline constexpr int window_rank = 0;
template <class Slot>
  requires is_window<Slot>
inline constexpr int window_rank<Slot> = Slot::made::rank;

template <class Body, int Rank>
struct variants;

template <class Function, class... Slots, int Rank>
struct variants<body<Function, Slots...>, Rank> {
  static constexpr int rank = greater(Rank, 1);
  /// The size of the largest element among the arguments and their windows, or 0 if there is none.
  static constexpr int widest = [] {
    int size = 0;
    ((size = greater(size, packed_size<Slots>)), ...);
    return size;
  }();

  /// Windows read neighbours, and so most likely does a function that has only its position.
  static constexpr bool is_stencil =
      body<Function, Slots...>::has_windows || (widest == 0 && ((Slots::tracks > 1) || ...));

  static constexpr bool fills_vectors = widest > 0 && widest < pack_bytes &&
                                        (is_power_of_two(packed_size<Slots>) && ...);
  /// Elements in a pack: as many of the widest as fill one vector.
  static constexpr int pack = fills_vectors && !is_stencil ? pack_bytes / widest : 1;
  /// Whether the transpose kernel is compiled. Elements of 32 bytes or more do without it: they
  /// fill sectors unaided, and may need more alignment than the copies in shared memory keep.
  static constexpr bool transposes =
      Rank > 1 && (0 + ... + int{is_element<Slots>}) > 1 && widest < 2 * pack_bytes;

  /// Elements for each thread of the general kernel: enough loads in flight for an H100. In the
  /// kernels with packs, more than one pack for each thread was slower.
  static constexpr int general_count = widest <= pack_bytes ? 4 : 1;

  static constexpr int window_count = (0 + ... + int{is_window<Slots>});
  /// Whether there are so many windows that they leave no registers for several rows.
  static constexpr bool is_crowded = window_count > 2;

  /// Narrow elements take more instructions for each byte, and so gain nothing from full vectors.
  static constexpr pencil_shape aligned_pencil{
      pencil_form::aligned, fills_vectors ? (widest < 4 ? 8 : pack_bytes) / widest : 1,
      is_crowded ? 1 : 4};
  static constexpr pencil_shape unaligned_pencil =
      fills_vectors && widest < 4 ? pencil_shape{pencil_form::skewed, pack_bytes / widest, 1}
                                  : pencil_shape{pencil_form::single, 1, 4};
  static constexpr bool has_aligned_pencils = window_count > 0 && fills_vectors;
  static constexpr bool has_unaligned_pencils =
      window_count > 0 && !(is_crowded && unaligned_pencil.pack == 1);

  /// The thread blocks of each pencil kernel that must fit a multiprocessor, which limits its
  /// registers. A function that is bound by arithmetic, as with divisions, needs many threads to
  /// hide its waits. If it does not fit in these registers, it gets the stencil kernel. Only
  /// stencils with three axes and small elements gain from more.
  static constexpr int aligned_blocks = is_crowded || widest > 4            ? 4
                                        : ((window_rank<Slots> > 2) || ...) ? 2
                                                                            : 3;
  static constexpr int unaligned_blocks = 4;
};

/// For a path that `takes_bricks`: the type of its threads, and the limit on their registers as the
/// least number of thread blocks on a multiprocessor, where 0 leaves it to the compiler.
template <gpu_path Path, class Body, int Rank>
struct brick_kernel {
  using thread = stencil_thread<Body, variants<Body, Rank>::rank>;
  static constexpr int least_blocks = 0;
};

template <gpu_path Path, class Body, int Rank>
  requires(Path == gpu_path::aligned_pencils || Path == gpu_path::unaligned_pencils)
struct brick_kernel<Path, Body, Rank> {
  using v = variants<Body, Rank>;
  static constexpr bool is_aligned = Path == gpu_path::aligned_pencils;
  static constexpr pencil_shape shape = is_aligned ? v::aligned_pencil : v::unaligned_pencil;
  using thread = pencil_thread<Body, v::rank, pencil_of<shape.form, shape.pack, shape.rows>>;
  static constexpr int least_blocks = is_aligned ? v::aligned_blocks : v::unaligned_blocks;
};

}  // namespace strata::inline STRATA_ABI::detail
