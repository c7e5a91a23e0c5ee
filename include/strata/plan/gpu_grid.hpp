// The GPU planner's inputs and result, and the steps that all its layouts share.
#pragma once

#include "gpu_launch.hpp"
#include "loop.hpp"

namespace strata::inline STRATA_ABI::detail {

/// What was compiled for a body.
struct gpu_kernels {
  int pack;  // elements; 1 if there are no flat and rows kernels
  bool tiles;
  int flat_per_thread, rows_per_thread, general_per_thread;
};

template <class V>
inline constexpr gpu_kernels kernels_of{V::pack, V::tiles, V::flat_per_thread, V::rows_per_thread,
                                        V::general_per_thread};

/// Measured on an H100 against the cases of strata-bench and their sweep.
struct gpu_tuning {
  index_t offset_limit = index_t{3} << 29;  // leaves room below 2^31 for padding
  index_t line_aligned_row = 2048;          // bytes from which rows start on a cache line
  index_t sector_aligned_row = 256;         // and on a sector
  index_t tile_bytes = 16384;               // staged by one block
  index_t tile_run = 256;                   // bytes of a staged track across a tile
  index_t tile_alignment = 32;              // bytes at which a tile's rows start
  index_t least_tile = 256;                 // elements; below it the L1 cache does as well
  int group_shift = 3;                      // eight packs fill a cache line
  int order = 0;
};

enum class gpu_path { flat, rows, tiles, general };

struct gpu_plan {
  gpu_path path;
  unsigned blocks;
  int shared_bytes;
};

inline divider make_divider(index_t divisor) {
  unsigned shift = 0;
  while ((index_t{1} << shift) < divisor) ++shift;
  const index_t multiplier = (((index_t{1} << shift) - divisor) << 32) / divisor + 1;
  return {static_cast<unsigned>(divisor), static_cast<unsigned>(multiplier), shift};
}

/// The range of elements by which rows of a track start after a boundary of `alignment` bytes.
struct phases {
  int least, most;
};

inline phases phases_of(const loop& l, const track& t, int along, index_t alignment) {
  index_t strides = alignment;
  for (int d = 0; d < l.rank; ++d) strides |= d != along && l.extent[d] > 1 ? t.stride[d] : 0;
  const index_t period = strides & -strides;
  const index_t least = t.address() & (period - 1);
  return {static_cast<int>(least / t.size), static_cast<int>((least + alignment - period) / t.size)};
}

inline void describe_tracks(const loop& l, int along, int across, gpu_track* out) {
  for (const track& t : l) {
    const span bytes = span_of(l, t);
    out->data = t.is_memory() ? t.data + t.start : nullptr;
    out->start = t.start;
    out->low = static_cast<int>(bytes.low);
    out->high = static_cast<int>(bytes.high);
    out->along = static_cast<unsigned>(t.stride[along]);
    out->across = static_cast<unsigned>(t.stride[across]);
    out->tile.origin = -1;
    ++out;
  }
}

/// Appends an axis of the loop to the grid, or with -1 one that counts packs or tiles.
inline void add_grid_axis(const loop& l, int axis, index_t extent, gpu_grid& grid, gpu_track* out) {
  for (const track& t : l) (out++)->stride[grid.rank] = axis < 0 ? 0 : unsigned(t.stride[axis]);
  grid.extent[grid.rank++] = make_divider(extent);
  grid.items *= static_cast<unsigned>(extent);
}

}  // namespace strata::inline STRATA_ABI::detail
