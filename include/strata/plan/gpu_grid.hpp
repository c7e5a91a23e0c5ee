// The GPU planner's inputs and result, and the steps that all its layouts share.
#pragma once

#include "gpu_launch.hpp"
#include "loop.hpp"

namespace strata::inline STRATA_ABI::detail {

/// What was compiled for a body.
struct gpu_kernels {
  int pack;  // elements; 1 if there are no aligned and rows kernels
  bool tiles;
  int general_count;  // elements for each thread of the general kernel
};

template <class V>
inline constexpr gpu_kernels kernels_of{V::pack, V::tiles, V::general_count};

/// Measured on an H100 against the cases of strata-bench and their sweep.
struct gpu_tuning {
  index_t offset_limit = index_t{3} << 29;  // leaves room below 2^31 for padding
  index_t tile_bytes = 32768;               // staged by one block
  index_t tile_run = 256;                   // bytes of a staged track across a tile
  index_t tile_alignment = 32;              // bytes at which a tile's rows start
  index_t least_tile = 256;                 // elements; below it the L1 cache does as well
};

inline constexpr gpu_tuning default_gpu_tuning;

enum class gpu_path { aligned, rows, tiles, general };

struct gpu_plan {
  gpu_path path;
  unsigned blocks;
  int shared_bytes;
};

inline divider make_divider(index_t divisor) {
  const unsigned shift = divisor == 1 ? 0 : 64 - __builtin_clzl(divisor - 1);
  const index_t multiplier = (((index_t{1} << shift) - divisor) << 32) / divisor + 1;
  return {static_cast<unsigned>(divisor), static_cast<unsigned>(multiplier), shift};
}

/// The range of elements by which rows of a track start after a boundary of `alignment` bytes.
struct phases {
  int least, most;
};

STRATA_PLAIN phases phases_of(const loop& l, const track& t, int along, index_t alignment) {
  index_t strides = alignment;
  for (int d = 0; d < l.rank; ++d) strides |= d != along && l.extent[d] > 1 ? t.stride[d] : 0;
  const index_t period = strides & -strides;
  const index_t least = t.address() & (period - 1);
  return {static_cast<int>(least / t.size),
          static_cast<int>((least + alignment - period) / t.size)};
}

inline wide_range wide_range_of(const track& t, span bytes, int along, int pack) {
  if (pack == 1 || !t.is_memory() || magnitude(t.stride[along]) != t.size) return {};
  const index_t size = index_t{pack} * t.size;
  const index_t low = bytes.low + (-(t.address() + bytes.low) & (size - 1));
  const index_t high = bytes.high - ((t.address() + bytes.high) & (size - 1));
  if (high - low < size) return {};
  const index_t to_lowest = t.stride[along] < 0 ? t.size - size : 0;
  return {t.data + t.start + low, static_cast<unsigned>(to_lowest - low),
          static_cast<unsigned>(high - low - size + 1)};
}

STRATA_PLAIN void describe_tracks(const loop& l, int along, int across, int pack, gpu_track* out) {
  for (const track& t : l) {
    const span bytes = span_of(l, t);
    out->data = t.is_memory() ? t.data + t.start : nullptr;
    out->start = t.start;
    out->low = static_cast<int>(bytes.low);
    out->high = static_cast<int>(bytes.high);
    out->along = static_cast<unsigned>(t.stride[along]);
    out->across = static_cast<unsigned>(t.stride[across]);
    out->wide = wide_range_of(t, bytes, along, pack);
    out->tile.origin = -1;
    ++out;
  }
}

/// Appends an axis of the loop to the grid, or with -1 one that counts packs or tiles.
inline void add_grid_axis(const loop& l, int axis, index_t extent, gpu_grid& grid, gpu_track* out) {
  for (const track& t : l) {
    (out++)->stride[grid.rank] = axis < 0 ? 0 : static_cast<unsigned>(t.stride[axis]);
  }
  grid.extent[grid.rank++] = make_divider(extent);
  grid.items *= static_cast<unsigned>(extent);
}

}  // namespace strata::inline STRATA_ABI::detail
