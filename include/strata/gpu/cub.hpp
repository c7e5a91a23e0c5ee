// Sorts, selects and sums cumulatively in dense GPU memory, by calling CUB. For nvcc only.
#pragma once

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <cub/device/device_select.cuh>

#include "../runtime/memory/array_storage.hpp"
#include "../runtime/memory/temp_buffer.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The most elements for one call of CUB's scan, selection or segmented sort. In CUDA 12 those
/// count in `int`. The functions below take it as a parameter, so that tests can lower it.
inline constexpr index_t most_cub_elements = index_t{1} << 30;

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
void sort_rows_on_gpu(const char* call, Key* keys, index_t* indices, index_t rows, index_t length,
                      index_t most = most_cub_elements) {
  // The segmented sort gives a row at most one thread block, so a few long rows are sorted one by
  // one with the whole GPU. That sort takes any length.
  const index_t fewest_rows = 64;
  const bool is_few_and_long = rows < fewest_rows && length >= rows * 4096;
  const index_t at_once =
      is_few_and_long ? 1 : greater<index_t>(most / greater<index_t>(length, 1), 1);
  if (rows > at_once) {
    for (index_t row = 0; row < rows; row += at_once) {
      sort_rows_on_gpu<Indexed>(call, keys + row * length,
                                Indexed ? indices + row * length : nullptr,
                                lesser(at_once, rows - row), length, most);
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

/// Copies the flagged elements in order. With more than `most` elements, it waits for the GPU.
template <class T>
void select_on_gpu(const char* call, T* to, const T* from, const bool* flags, index_t size,
                   index_t most = most_cub_elements) {
  const temp_buffer memory(call, memory_kind::device, sizeof(int));
  int* const selected = reinterpret_cast<int*>(memory.data());
  for (index_t first = 0; first < size; first += most) {
    if (first > 0) to += read_from_device(selected);
    const auto count = static_cast<int>(lesser(most, size - first));
    run_cub(call, [&](void* work, std::size_t& bytes) {
      return cub::DeviceSelect::Flagged(work, bytes, from + first, flags + first, to, selected,
                                        count, gpu_stream());
    });
  }
}

/// Term i of a piece of a running sum. The first also brings the sum of the pieces before.
template <class Sum, class T>
struct running_term {
  const T* from;
  const Sum* sum_before;  // null in the first piece

  STRATA_HD Sum operator()(int i) const {
    return static_cast<Sum>(from[i]) + (i == 0 && sum_before != nullptr ? *sum_before : Sum());
  }
};

/// An inclusive sum, for integers only, since the order of CUB's additions changes from run to run.
template <class Sum, class T>
void cumsum_on_gpu(const char* call, Sum* to, const T* from, index_t size,
                   index_t most = most_cub_elements) {
  for (index_t first = 0; first < size; first += most) {
    const auto terms = thrust::make_transform_iterator(
        thrust::counting_iterator<int>(0),
        running_term<Sum, T>{from + first, first > 0 ? to + first - 1 : nullptr});
    const auto count = static_cast<int>(lesser(most, size - first));
    run_cub(call, [&](void* work, std::size_t& bytes) {
      return cub::DeviceScan::InclusiveSum(work, bytes, terms, to + first, count, gpu_stream());
    });
  }
}

}  // namespace strata::inline STRATA_ABI::detail
