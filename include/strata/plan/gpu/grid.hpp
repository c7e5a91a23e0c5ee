// What all the GPU planners share: their tuning, their result, and the functions that turn a loop's
// tracks and axes into kernel parameters.
#pragma once

#include "../loop.hpp"
#include "kernel_params.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Which kernels were compiled for a body. gpu/variants.hpp decides that.
struct gpu_kernels {
  int pack;  // elements; 1 if there are no aligned and rows kernels
  bool transposes;
  int general_count;  // elements for each thread of the general kernel
};

template <class V>
inline constexpr gpu_kernels kernels_of{V::pack, V::transposes, V::general_count};

/// Measured on an H100 against the cases of strata-bench and their sweep.
struct gpu_tuning {
  index_t offset_limit = index_t{3} << 29;  // of one launch; leaves room below 2^31 for padding
  index_t patch_bytes = 32768;              // of shared memory for the patch of one thread block
  index_t patch_run = 256;                  // bytes of a transposed track across a patch, at most
  index_t patch_alignment = 32;             // bytes; the rows of a patch are aligned to this
  index_t least_patch = 256;                // elements; below it the L1 cache does as well
  index_t brick_length = 128;               // threads in one layer of a brick, at most
  index_t pencil_length = 32;               // the same, if each has a pack
  index_t least_pencil_blocks = 256;        // with fewer, some multiprocessors would have no work
  double least_covered = 0.6;               // the share of a loop's cells that must lie in pencils
  index_t staged_blocks = 1024;             // stages are added only while this many bricks remain
  index_t pencil_bytes = 256;           // of a thread's stages, times the resident thread blocks
  index_t narrow_pencil_rows = 16;      // in all a thread's stages, for elements of 1 or 2 bytes
  index_t unbanded_bytes = 22 << 20;    // that a sheet of bricks may touch before it gets bands
  index_t band_bytes = 16 << 20;        // that it touches in one band
  index_t window_bytes = 192;           // for one thread of the stencil kernel, in all its rows
  index_t most_position_rows = 16;      // for one thread, if the function gets only positions
  index_t enough_threads = 1 << 20;     // to fill the GPU a few times; limits each one's calls
  index_t longest_subarray = 14 << 10;  // shared bytes per call; more leave too few in flight
  index_t scratch_blocks = 2048;        // thread blocks with scratch: about as many as run at once
  index_t scratch_bytes = 1 << 30;      // at most, unless one call needs more
};

inline constexpr gpu_tuning default_gpu_tuning;

/// The kernel to launch, and what the launch needs beside its `kernel_params`.
struct gpu_plan {
  gpu_path path;
  unsigned blocks;
  int shared_bytes;
  index_t scratch_bytes = 0;
  const char* inputs = nullptr;  // the address that all read-only subarrays are offsets from
};

/// The thread blocks that fit in the registers of one multiprocessor, given those of one thread.
constexpr index_t resident_blocks(int threads, int registers) {
  constexpr index_t all_registers = 1 << 16;  // on every GPU from sm_70 on
  return all_registers / (threads * round_up(registers, 8));
}

inline divider make_divider(index_t divisor) {
  const unsigned shift = log2_up(divisor);
  const index_t multiplier = (((index_t{1} << shift) - divisor) << 32) / divisor + 1;
  return {static_cast<unsigned>(divisor), static_cast<unsigned>(multiplier), shift};
}

/// The *phase* of a row is the number of elements by which it starts after an aligned address.
/// Kernels move the row's packs back by that many elements, and mask the ones before the row.
struct phases {
  int least, most;
};

/// Bounds the phases of a track's rows along axis `along`, for an alignment in bytes.
STRATA_PLAIN phases phases_of(const loop& l, const track& t, int along, index_t alignment) {
  index_t strides = alignment;
  for (int d = 0; d < l.rank; ++d) strides |= d != along && l.extent[d] > 1 ? t.stride[d] : 0;
  const index_t period = strides & -strides;  // the largest power of two that divides them all
  const index_t least = t.address() & (period - 1);
  return {static_cast<int>(least / t.size),
          static_cast<int>((least + alignment - period) / t.size)};
}

/// For kernels with one call a thread: the threads to leave idle before each row, so that warps
/// start at aligned addresses of the lead track. If there is no lead track, the function probably
/// indexes views that it captured, so warps start where the index is a multiple of 32.
inline int warp_phase(const loop& l) {
  if (l.extent[0] < 4 * warp_threads) return 0;
  if (const track* lead = lead_track(l); lead != nullptr) {
    if (lead->stride[0] != lead->size || !is_power_of_two(lead->size)) return 0;
    // The phase decides the order of a reduction's terms, and allocations promise no more than
    // this.
    const index_t most = 256;
    return phases_of(l, *lead, 0,
                     lesser(warp_threads * lead->size, greater<index_t>(most, lead->size)))
        .least;
  }
  for (const track& t : l) {
    if (t.stride[0] == 1) return static_cast<int>(t.start & (warp_threads - 1));
  }
  return 0;
}

/// Finds where a track's packs can be read by vector loads without leaving its `bytes`.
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

/// Fills in one gpu_track for each track, except for the strides that `add_grid_axis` sets.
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

/// Appends axis `axis` of the loop to the grid. An `axis` of -1 appends one that counts packs or
/// patches. That gets strides of 0, since the kernel works out those offsets itself.
inline void add_grid_axis(const loop& l, int axis, index_t extent, gpu_grid& grid, gpu_track* out) {
  for (const track& t : l) {
    (out++)->stride[grid.rank] = axis < 0 ? 0 : static_cast<unsigned>(t.stride[axis]);
  }
  grid.extent[grid.rank++] = make_divider(extent);
  grid.items *= static_cast<unsigned>(extent);
}

/// Describes a grid whose axis 0 counts the `row_items` packs of a row. Its other axes are the
/// loop's.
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
