// The GPU planner's inputs and result, and the steps that all its layouts share.
#pragma once

#include "../loop.hpp"
#include "kernel_params.hpp"

namespace strata::inline STRATA_ABI::detail {

/// What was compiled for a body.
struct gpu_kernels {
  int pack;  // elements; 1 if there are no aligned and rows kernels
  bool transposes;
  int general_count;  // elements for each thread of the general kernel
};

template <class V>
inline constexpr gpu_kernels kernels_of{V::pack, V::transposes, V::general_count};

/// Measured on an H100 against the cases of strata-bench and their sweep.
struct gpu_tuning {
  index_t offset_limit = index_t{3} << 29;  // leaves room below 2^31 for padding
  index_t patch_bytes = 32768;              // staged by one block
  index_t patch_run = 256;                  // bytes of a staged track across a tile
  index_t patch_alignment = 32;             // bytes at which a tile's rows start
  index_t least_patch = 256;                // elements; below it the L1 cache does as well
  index_t brick_length = 128;               // threads along a row; the others take further rows
  index_t longest_march = 16;               // calls for a thread that has only positions
  index_t enough_threads =
      1 << 20;  // to fill the GPU a few times; with fewer, marches are shortened
  index_t subarray_bytes = 36 << 10;    // staged by one block, so that six share a multiprocessor
  index_t longest_subarray = 14 << 10;  // bytes a call; longer ones leave too few calls in flight
  index_t scratch_blocks = 2048;        // about as many as run at once
  index_t scratch_bytes = 1 << 30;      // at most, unless one call needs more
};

inline constexpr gpu_tuning default_gpu_tuning;

enum class gpu_path { aligned, rows, transpose, general, stencil, subarrays, shared_subarrays };

struct gpu_plan {
  gpu_path path;
  unsigned blocks;
  int shared_bytes;
  index_t scratch_bytes = 0;
  const char* inputs = nullptr;  // the first read-only part
};

inline divider make_divider(index_t divisor) {
  const unsigned shift = log2_up(divisor);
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

/// The calls by which every row starts after a multiple of a warp. Without a lead, captured views
/// are taken to be aligned where the position is.
inline int warp_phase(const loop& l) {
  if (l.extent[0] < 4 * warp_threads) return 0;
  if (const track* lead = lead_of(l); lead != nullptr) {
    if (lead->stride[0] != lead->size || !is_power_of_two(lead->size)) return 0;
    return phases_of(l, *lead, 0, warp_threads * lead->size).least;
  }
  for (const track& t : l) {
    if (t.stride[0] == 1) return static_cast<int>(t.start & (warp_threads - 1));
  }
  return 0;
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
    out->start = t.is_memory() ? 0 : t.start;
    out->low = static_cast<int>(bytes.low);
    out->high = static_cast<int>(bytes.high);
    out->along = static_cast<unsigned>(t.stride[along]);
    out->across = static_cast<unsigned>(t.stride[across]);
    out->wide = wide_range_of(t, bytes, along, pack);
    out->patch.origin = -1;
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

/// Describes a grid of `row_items` packs for each row.
inline void describe_rows(const loop& l, int pack, index_t row_items, gpu_grid& grid,
                          gpu_track* tracks) {
  describe_tracks(l, 0, 0, pack, tracks);
  grid.length = static_cast<int>(l.extent[0]);
  grid.rank = 0;
  grid.items = 1;
  add_grid_axis(l, -1, row_items, grid, tracks);
  for (int d = 1; d < l.rank; ++d) add_grid_axis(l, d, l.extent[d], grid, tracks);
}

}  // namespace strata::inline STRATA_ABI::detail
