// What the GPU planner hands to a kernel. Needs no standard header.
//
// Kernels compute offsets in 32 bits. Sums are unsigned, so that those of masked elements may wrap,
// and become signed when they are used.
#pragma once

#include "../body.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr int pack_bytes = 16;  // the widest load
inline constexpr index_t warp_threads = 32;
inline constexpr int block_threads = 256;
inline constexpr int resident_blocks = 8;  // that fill a multiprocessor
inline constexpr int brick_calls = 4;      // for each thread, where they have windows

inline constexpr int subarray_threads = 128;  // in a block whose calls have parts

/// Divides numbers below 2^31 with a multiplication and a shift.
struct divider {
  unsigned divisor, multiplier, shift;

  STRATA_HD unsigned quotient(unsigned n) const {
    return (static_cast<unsigned>(static_cast<unsigned long>(n) * multiplier >> 32) + n) >> shift;
  }
};

/// How a track's part of a tile lies in shared memory. It is copied in *runs* of whole aligned
/// chunks, and every byte keeps its address modulo `pack_bytes`.
struct shared_layout {
  int origin;      // of the tile's first element, before that alignment; negative if not staged
  int pitch;       // bytes for each step along the packs
  int skew;        // more bytes for each whole pack, which spreads a warp over the banks
  int run_steps;   // steps along the packs that one run covers
  divider chunks;  // in the longest run
};

/// The aligned memory within a track's span, where packs may be loaded whole.
struct wide_range {
  const char* base;
  unsigned bias;  // turns the offset of a pack's element 0 into that of its lowest byte from `base`
  unsigned count;  // of such offsets that are safe; 0 unless the stride along the packs is 1 or -1
};

/// Where the parts of a block's calls lie in shared memory.
struct subarray_place {
  int origin, pitch;  // in units of `pack_bytes`
  int size;           // elements
  int group_shift;    // log2 of the threads that copy one together
};

struct gpu_track {
  char* data;                 // the first element
  index_t start;              // the first count, or where its scratch or its read-only parts start
  int low, high;              // bytes around `data` that may be read
  unsigned along, across;     // strides on the axis of the packs, and on a tile's other axis
  unsigned stride[max_rank];  // on the axes of the grid; zero for those two
  wide_range wide;
  shared_layout patch;
  unsigned layer;  // bricks: the stride between rows of threads; `across` is between calls
  subarray_place subarray;
};

/// How the threads and calls of a brick move on one of the loop's first three axes.
struct brick_axis {
  int extent, size;  // of the loop and of a brick
  int layer, march;  // steps from one row of threads to the next, and from one call to the next
};

struct index_range {
  int first;
  unsigned count;

  STRATA_HD bool has(int index) const { return static_cast<unsigned>(index - first) < count; }
};

struct gpu_grid {
  int rank;
  divider extent[max_rank];  // in packs or tiles on the axes that have them
  unsigned items;            // their product
  int length;                // elements along the packs
  unsigned align_mask;       // packs are placed from the lead's last boundary of this size

  // Tiles only.
  int across_axis;  // of the grid, whose axis 0 goes along
  int width;        // elements across
  int patch_length;
  divider patch_width;
  int least_phase, most_phase;  // elements by which alignment moves a row's packs back
  int group_shift;              // log2 of the neighbouring threads that share a row
  unsigned patch_packs;

  // Bricks only; they also use `group_shift` and `least_phase`.
  brick_axis brick[3];
  // On each axis, the indices from which all of a thread's calls exist and meet no edge.
  index_range plain[max_rank];

  unsigned calls;  // of a thread in a brick; with parts, of a block at a time
  char* scratch;
};

/// How a reduction's packs, which are numbered as in any grid, are shared out. A *team* of threads
/// works on one result, or across on one pack of them.
struct reduce_grid {
  unsigned results, terms;          // in packs where axis 0 is theirs
  unsigned result_step, term_step;  // in the packs' numbers
  unsigned share;                   // terms for one team
  divider groups;                   // blocks that it takes to cover the results once
  int team_shift;                   // log2 of a team's size
  int member_shift;                 // log2 of the distance between its threads
  bool spreads;                     // whether each term is a result of its own
};

template <int Tracks>
struct kernel_params {
  gpu_grid grid;
  gpu_track tracks[Tracks];
};

/// The part of a gpu_launch that kernels without tiles read. Each byte of it adds to a launch's
/// time.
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
