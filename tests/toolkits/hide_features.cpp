// Makes a real GPU seem to have no memory pools and no managed memory, and to be of a kind that
// NVRTC does not know. The linker's option --wrap sends a program's calls of these functions here.
#include <cuda_runtime_api.h>

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): the linker's names
extern "C" {

cudaError_t __real_cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);

cudaError_t __wrap_cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const cudaError_t status = __real_cudaDeviceGetAttribute(value, attribute, device);
  if (attribute == cudaDevAttrMemoryPoolsSupported) *value = 0;
  if (attribute == cudaDevAttrConcurrentManagedAccess) *value = 0;
  if (attribute == cudaDevAttrComputeCapabilityMinor && *value == 0) *value = 4;
  return status;
}

cudaError_t __wrap_cudaMemPoolCreate(cudaMemPool_t*, const cudaMemPoolProps*) {
  return cudaErrorNotSupported;
}
cudaError_t __wrap_cudaFreeAsync(void*, cudaStream_t) { return cudaErrorNotSupported; }
cudaError_t __wrap_cudaMallocManaged(void**, size_t, unsigned) { return cudaErrorNotSupported; }
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
