// The loops and buffers of the hand-written exchanges, for the CPU, or with nvcc for the GPU.
#pragma once

#ifdef __CUDACC__
#define EACH [=] __device__
#else
#define EACH [=]
#endif

namespace bench {

#ifdef __CUDACC__
template <class F>
__global__ void cell_kernel(long nx, long ny, F f) {
  const long x = blockIdx.x * blockDim.x + threadIdx.x;
  const long y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < nx && y < ny) f(blockIdx.z, y, x);
}
#endif

template <class F>
void for_cells(long nz, long ny, long nx, F f) {
#ifdef __CUDACC__
  cell_kernel<<<dim3((nx + 63) / 64, (ny + 3) / 4, nz), dim3(64, 4)>>>(nx, ny, f);
#else
  for (long z = 0; z < nz; ++z) {
    for (long y = 0; y < ny; ++y) {
#pragma omp simd
      for (long x = 0; x < nx; ++x) f(z, y, x);
    }
  }
#endif
}

inline void move_faces([[maybe_unused]] double* to, [[maybe_unused]] const double* from,
                       [[maybe_unused]] long count) {
#ifdef __CUDACC__
  cudaMemcpy(to, from, count * sizeof(double), cudaMemcpyDefault);
#endif
}

/// `packed` is for the kernels, and `staged` for MPI. On the CPU they are the same memory.
inline void allocate_faces(double*& staged, double*& packed, long count) {
#ifdef __CUDACC__
  cudaMallocHost(&staged, count * sizeof(double));
  cudaMalloc(&packed, count * sizeof(double));
#else
  staged = packed = new double[count];
#endif
}

inline void free_faces(double* staged, [[maybe_unused]] double* packed) {
#ifdef __CUDACC__
  cudaFreeHost(staged);
  cudaFree(packed);
#else
  delete[] staged;
#endif
}

}  // namespace bench
