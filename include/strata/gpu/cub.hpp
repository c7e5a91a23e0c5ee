// Sorts, selects and sums cumulatively in dense GPU memory, by calling CUB. For nvcc only.
#pragma once

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <cub/device/device_select.cuh>

#include "../runtime/memory/temp_buffer.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Calls a CUB algorithm twice: to learn how much memory it needs, and with that memory.
template <class Algorithm>
void run_cub(const char* call, const Algorithm& algorithm) {
  std::size_t bytes = 0;
  check_cuda(call, algorithm(nullptr, bytes));
  const temp_buffer memory(call, memory_kind::device, static_cast<index_t>(bytes) + 1);
  check_cuda(call, algorithm(memory.data(), bytes));
}

struct row_start {
  index_t length;
  STRATA_HD index_t operator()(index_t row) const { return row * length; }
};

/// Sorts each of `rows` rows stably. With Indexed, only the indices end up in order. Otherwise the
/// keys do.
template <bool Indexed, class Key>
void sort_rows_on_gpu(const char* call, Key* keys, index_t* indices, index_t rows, index_t length) {
  // The segmented sort gives a row at most one thread block, so a few long rows are sorted one by
  // one with the whole GPU.
  const index_t fewest_rows = 64;
  if (rows > 1 && rows < fewest_rows && length >= rows * 4096) {
    for (index_t at = 0; at < rows * length; at += length) {
      sort_rows_on_gpu<Indexed>(call, keys + at, Indexed ? indices + at : nullptr, 1, length);
    }
    return;
  }
  const index_t size = rows * length;
  const index_t key_bytes = size * index_t{sizeof(Key)};
  const index_t index_bytes = Indexed ? size * index_t{sizeof(index_t)} : 0;
  const temp_buffer spare_keys(call, memory_kind::device, key_bytes);
  const temp_buffer spare_indices(call, memory_kind::device, index_bytes);
  cub::DoubleBuffer<Key> k(keys, reinterpret_cast<Key*>(spare_keys.data()));
  cub::DoubleBuffer<index_t> v(indices, reinterpret_cast<index_t*>(spare_indices.data()));
  const auto starts =
      thrust::make_transform_iterator(thrust::counting_iterator<index_t>(0), row_start{length});
  const int bits = 8 * sizeof(Key);
  run_cub(call, [&](void* memory, std::size_t& bytes) {
    using whole = cub::DeviceRadixSort;
    using segmented = cub::DeviceSegmentedSort;
    if constexpr (Indexed) {
      return rows == 1 ? whole::SortPairs(memory, bytes, k, v, size, 0, bits, gpu_stream())
                       : segmented::StableSortPairs(memory, bytes, k, v, size, rows, starts,
                                                    starts + 1, gpu_stream());
    } else {
      return rows == 1 ? whole::SortKeys(memory, bytes, k, size, 0, bits, gpu_stream())
                       : segmented::SortKeys(memory, bytes, k, size, rows, starts, starts + 1,
                                             gpu_stream());
    }
  });
  if (Indexed && v.Current() != indices) {
    queue_copy(call, reinterpret_cast<char*>(indices), spare_indices.data(), index_bytes);
  } else if (!Indexed && k.Current() != keys) {
    queue_copy(call, reinterpret_cast<char*>(keys), spare_keys.data(), key_bytes);
  }
}

/// Copies the flagged elements in order.
template <class T>
void select_on_gpu(const char* call, T* to, const T* from, const bool* flags, index_t size) {
  run_cub(call, [&](void* memory, std::size_t& bytes) {
    return cub::DeviceSelect::Flagged(memory, bytes, from, flags, to,
                                      thrust::make_discard_iterator(), size, gpu_stream());
  });
}

template <class Sum>
struct widen_to {
  template <class T>
  STRATA_HD Sum operator()(T x) const {
    return static_cast<Sum>(x);
  }
};

/// An inclusive sum, for integers only, since the order of CUB's additions changes from run to run.
template <class Sum, class T>
void cumsum_on_gpu(const char* call, Sum* to, const T* from, index_t size) {
  run_cub(call, [&](void* memory, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(memory, bytes,
                                         thrust::make_transform_iterator(from, widen_to<Sum>{}), to,
                                         size, gpu_stream());
  });
}

}  // namespace strata::inline STRATA_ABI::detail
