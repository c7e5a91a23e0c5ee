// The launch of a kernel with one thread for each cell of three axes.
#pragma once

#include "../harness/cuda_check.hpp"
#include "../harness/problem.hpp"

namespace bench {

inline constexpr unsigned block_width = 64;
inline constexpr unsigned block_height = 4;

inline dim3 cell_block() { return {block_width, block_height}; }

inline dim3 cell_grid(const index_t* n) {
  return {(unsigned(n[2]) + block_width - 1) / block_width,
          (unsigned(n[1]) + block_height - 1) / block_height, unsigned(n[0])};
}

/// The cell of the thread that makes this object.
struct thread_cell {
  index_t i, j, k;

  __device__ thread_cell()
      : i(blockIdx.z),
        j(blockIdx.y * block_height + threadIdx.y),
        k(blockIdx.x * block_width + threadIdx.x) {}
  __device__ bool is_inside(const index_t* n) const { return j < n[1] && k < n[2]; }
};

}  // namespace bench
