// Turns CUDA's errors into exceptions.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>

namespace bench {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

}  // namespace bench
