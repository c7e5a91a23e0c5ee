// The parameters that the GPU planners hand to the kernels. Needs no standard header.
//
// A *pack* is the few neighbouring elements of an operand that one thread holds, and a *vector* is
// the aligned bytes that one instruction loads or stores. Packs lie *along* one axis of the loop.
// The *grid* numbers the *items* of a launch, which are packs, calls, patches or bricks, and a
// kernel splits an item's number into one index for each axis of the grid.
//
// Kernels compute offsets in 32 bits. Sums are unsigned, so that those of masked elements may wrap,
// and become signed when they are used.
#pragma once

#include "../body.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr int pack_bytes = 16;  // of the widest vector
inline constexpr index_t warp_threads = 32;
inline constexpr int thread_block_size = 256;

inline constexpr int subarray_threads = 128;  // in a thread block of the subarrays kernel

inline constexpr int subarray_bytes = 36 << 10;  // of its shared memory; six then fit together

/// The shared memory for each of `count` operands whose subarrays have one size.
STRATA_HD constexpr int region_bytes(int count) {
  return subarray_bytes / count / pack_bytes * pack_bytes;
}

/// The kernels of a loop. `kernel_for` in gpu/kernels.hpp maps each to its code.
enum class gpu_path {
  aligned,
  rows,
  transpose,
  general,
  stencil,
  subarrays,
  shared_subarrays,
  aligned_pencils,
  unaligned_pencils
};

/// Whether the thread blocks of a kernel take bricks; plan/gpu/stencil.hpp explains those.
STRATA_HD constexpr bool takes_bricks(gpu_path path) {
  return path == gpu_path::stencil || path == gpu_path::aligned_pencils ||
         path == gpu_path::unaligned_pencils;
}

/// How the pencils of a kernel lie in memory; plan/gpu/pencil.hpp explains the three forms.
enum class pencil_form { aligned, skewed, single };

/// The pencils of one kernel.
struct pencil_shape {
  pencil_form form;
  int pack, rows;

  /// The axis of a window that the rows of a pencil must lie along, so that they can share loads.
  /// It is -1 if they share none, and may lie along any axis.
  STRATA_HD constexpr int row_axis(int window_rank) const {
    if (rows == 1 || window_rank < 2) return -1;
    return greater(window_rank - (form == pencil_form::aligned ? 3 : 2), 0);
  }
};

/// The columns on each side of a pack that a pencil may load, whatever the window's reach.
inline constexpr int pencil_margin = 4;

struct launch_size {
  unsigned blocks;
  int threads;
  int shared_bytes = 0;
};

/// Divides numbers below 2^31 with a multiplication and a shift.
struct divider {
  unsigned divisor, multiplier, shift;

  STRATA_HD unsigned quotient(unsigned n) const {
    return (static_cast<unsigned>(static_cast<unsigned long>(n) * multiplier >> 32) + n) >> shift;
  }
};

/// Where one track's elements of a patch lie in shared memory; transpose.hpp explains patches. A
/// *step* is one index along the packs. The elements are copied in *runs* of whole vectors, and
/// every byte keeps its global address modulo `pack_bytes`.
struct shared_layout {
  int origin;           // offset of step 0, before adding that remainder; -1 if not copied
  int pitch;            // bytes from one step to the next
  int skew;             // extra bytes after each pack's steps, to spread a warp over the banks
  int run_steps;        // steps that one run covers
  divider run_vectors;  // vectors in the longest run
};

/// The aligned memory within a track's bytes. A vector load there cannot leave the operand.
struct wide_range {
  const char* base;
  /// The offset of a pack's element 0, plus this, is that of the pack's lowest byte from `base`.
  unsigned bias;
  /// A pack is in range if that sum is below this. 0 unless the track is contiguous or reversed.
  unsigned count;
};

/// Where the subarrays of a thread block's calls lie in shared memory.
struct subarray_place {
  int origin, pitch;  // of the first call, and between calls, in units of `pack_bytes`
  int size;           // elements in one subarray
  int group_shift;    // log2 of the threads that copy one subarray together
};

/// The `count` indices from `first` on, in a form that one comparison tests.
struct index_range {
  int first;
  unsigned count;

  STRATA_HD bool has(int index) const { return static_cast<unsigned>(index - first) < count; }
};

/// A track as a kernel sees it. Strides are in bytes, or in counts for a count track.
struct gpu_track {
  char* data;  // the first element
  /// A count track's first value. For scratch memory, its offset in `gpu_grid::scratch`. For a
  /// read-only subarray, its offset from `gpu_plan::inputs`.
  index_t start;
  int low, high;              // the range of bytes around `data` that may be read
  unsigned along, across;     // strides along the packs, and across a patch
  unsigned stride[max_rank];  // on each axis of the grid; 0 if it counts packs or patches
  wide_range wide;
  shared_layout patch;
  /// In a brick, the strides between layers and between stages. There, `across` is the stride
  /// between the rows of a thread.
  unsigned layer, stage;
  unsigned ahead;           // in a brick, the bytes from a cell to what is prefetched for it
  index_range with_margin;  // of a window: the offsets at which a layer of pencils may start
  subarray_place subarray;
};

/// A brick's geometry on one of the loop's first three axes; plan/gpu/stencil.hpp explains bricks.
struct brick_axis {
  int extent, size;  // of the loop and of a brick
  int layer_step;    // indices from one layer of threads to the next
  int stage_step;    // indices from one stage to the next
  int row_step;      // indices from one row of a thread to its next
};

/// The order of bricks that run in bands; plan/gpu/stencil.hpp explains bands and sheets.
struct band_order {
  unsigned bricks;      // in all the bands of full width, or 0 if there are no bands
  unsigned sheet_size;  // bricks in a sheet
  divider sheets;
  divider band, last_band;  // bricks of one sheet in a full band, and in the narrower last one

  /// The number in the grid of the brick that runs in this turn.
  STRATA_HD unsigned brick_in(unsigned turn) const {
    if (bricks == 0) return turn;
    if (turn >= bricks) {
      turn -= bricks;
      return turn + (last_band.quotient(turn) + 1) * (sheet_size - last_band.divisor);
    }
    const unsigned part = band.quotient(turn);
    const unsigned number = sheets.quotient(part);
    return turn + (part - number * sheets.divisor) * sheet_size + (number - part) * band.divisor;
  }
};

struct gpu_grid {
  int rank;
  divider extent[max_rank];  // in items
  unsigned items;            // the product of the extents
  int length;                // of the loop along the packs, in elements
  unsigned align_mask;       // packs start where these bits of the lead's address are 0

  // For the transpose kernel.
  int across_axis;  // the axis of the grid that counts patches across; axis 0 counts them along
  int width;        // of the loop across the packs, in elements
  int patch_length;
  divider patch_width;
  int least_phase, most_phase;  // over all rows; see `phases` in grid.hpp
  int group_shift;              // log2 of the neighbouring threads that share a row
  unsigned patch_packs;         // packs in one patch

  // For the kernels with bricks, which also use `group_shift` and `least_phase`.
  brick_axis brick[3];
  int stages;
  band_order bands;
  bool prefetches;  // whether pencils prefetch their next stage
  // On each axis, the indices of a thread's first cell for which the cells of all its rows are
  // within the loop and meet no edge.
  index_range interior[max_rank];

  // For the subarrays kernel, which also uses `least_phase`.
  unsigned calls;  // of a thread block at a time; in a brick, the rows of one thread
  char* scratch;
  /// If all subarrays in shared memory have one size, the bytes between calls; else 0. Each operand
  /// then has a region of `region_bytes`.
  unsigned even_pitch;
};

/// How the packs of a reduction are shared among threads; reduce.hpp explains teams. The pack with
/// term t of result r is item `r * result_step + t * term_step` of the grid.
struct reduce_grid {
  unsigned results, terms;  // whichever includes axis 0 is counted in packs
  unsigned result_step, term_step;
  unsigned split_terms;      // terms in one split, which one team reduces
  divider blocks_per_split;  // thread blocks that cover all the results of one split
  int team_shift;            // log2 of a team's size
  int member_shift;          // log2 of the distance between a team's threads
  bool term_is_result;       // whether each term is a whole result, stored at once
};

template <int Tracks>
struct kernel_params {
  gpu_grid grid;
  gpu_track tracks[Tracks];
};

/// The members of kernel_params that the elementwise and reduce kernels read. They get this smaller
/// copy because each byte of parameters adds to the time of a launch.
template <int Rank, int Tracks>
struct elementwise_params {
  elementwise_params() = default;
  STRATA_HD explicit elementwise_params(const kernel_params<Tracks>& full)
      : grid{full.grid.rank, {}, full.grid.items, full.grid.length, full.grid.align_mask} {
    for (int d = 0; d < Rank; ++d) grid.extent[d] = full.grid.extent[d];
    for (int k = 0; k < Tracks; ++k) {
      const gpu_track& t = full.tracks[k];
      tracks[k] = {t.data, t.start, t.wide, t.along, {}};
      for (int d = 0; d < Rank; ++d) tracks[k].stride[d] = t.stride[d];
    }
  }

  struct {
    int rank;
    divider extent[Rank];
    unsigned items;
    int length;
    unsigned align_mask;
  } grid;
  struct {
    char* data;
    index_t start;
    wide_range wide;
    unsigned along;
    unsigned stride[Rank];
  } tracks[Tracks];
};

}  // namespace strata::inline STRATA_ABI::detail
