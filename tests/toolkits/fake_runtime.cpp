// A stand-in for the CUDA runtime of a GPU that has no memory pools and no concurrent managed
// access, as under WSL or in a virtual machine. It needs no GPU. The program's linker prefers these
// functions to those of the real runtime, which fails for all the others.
//
// Kernels compute nothing. From a launch until the next wait, the device counts as busy, and
// managed memory is protected, so that touching it crashes as it would on such a machine.
#include "fake_runtime.hpp"

#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <mutex>

namespace {

struct allocation {
  std::size_t bytes;
  cudaMemoryType type;
};

struct device_state {
  std::mutex lock;
  std::map<char*, allocation> allocations;
  bool is_busy = false;
  fake::counts counts{};
};

device_state& device() {
  static auto* const never_destroyed = new device_state;
  return *never_destroyed;
}

cudaError_t set_busy(bool is_busy) {
  const std::scoped_lock hold(device().lock);
  device().is_busy = is_busy;
  device().counts.launches += is_busy ? 1 : 0;
  for (const auto& [address, a] : device().allocations) {
    if (a.type == cudaMemoryTypeManaged)
      mprotect(address, a.bytes, is_busy ? PROT_NONE : PROT_READ | PROT_WRITE);
  }
  return cudaSuccess;
}

cudaError_t query() {
  const std::scoped_lock hold(device().lock);
  return device().is_busy ? cudaErrorNotReady : cudaSuccess;
}

cudaError_t allocate(void** memory, std::size_t bytes, cudaMemoryType type) {
  const std::scoped_lock hold(device().lock);
  if (type == cudaMemoryTypeDevice) {
    if (device().counts.device_bytes + static_cast<long>(bytes) > fake::device_capacity)
      return cudaErrorMemoryAllocation;
    device().counts.device_bytes += static_cast<long>(bytes);
    ++device().counts.device_allocations;
  }
  *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  device().allocations[static_cast<char*>(*memory)] = {bytes, type};
  return cudaSuccess;
}

/// Frees pinned memory, or else any other kind. Like CUDA, it waits for the device first.
cudaError_t release(void* memory, bool is_pinned) {
  if (memory == nullptr) return cudaSuccess;
  set_busy(false);
  const std::scoped_lock hold(device().lock);
  const auto found = device().allocations.find(static_cast<char*>(memory));
  if (found == device().allocations.end() ||
      (found->second.type == cudaMemoryTypeHost) != is_pinned)
    return cudaErrorInvalidValue;
  if (found->second.type == cudaMemoryTypeDevice)
    device().counts.device_bytes -= static_cast<long>(found->second.bytes);
  munmap(memory, found->second.bytes);
  device().allocations.erase(found);
  return cudaSuccess;
}

template <class Handle>
cudaError_t create(Handle* handle) {
  static char dummy = 0;
  *handle = reinterpret_cast<Handle>(&dummy);
  return cudaSuccess;
}

template <class T>
cudaError_t answer(T* to, T value) {
  *to = value;
  return cudaSuccess;
}

}  // namespace

fake::counts fake::current_counts() {
  const std::scoped_lock hold(device().lock);
  return device().counts;
}

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names

cudaError_t cudaGetDeviceCount(int* count) { return answer(count, 1); }
cudaError_t cudaGetDevice(int* id) { return answer(id, 0); }
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  switch (attribute) {
    case cudaDevAttrConcurrentManagedAccess:
    case cudaDevAttrMemoryPoolsSupported:
      return answer(value, 0);
    case cudaDevAttrIntegrated:
      return answer(value, 1);
    case cudaDevAttrMaxPitch:
      return answer(value, fake::largest_pitch);
    default:
      return cudaErrorInvalidValue;
  }
}

cudaError_t cudaMalloc(void** to, size_t bytes) {
  return allocate(to, bytes, cudaMemoryTypeDevice);
}
cudaError_t cudaHostAlloc(void** to, size_t bytes, unsigned) {
  return allocate(to, bytes, cudaMemoryTypeHost);
}
cudaError_t cudaMallocManaged(void** to, size_t bytes, unsigned) {
  return allocate(to, bytes, cudaMemoryTypeManaged);
}
cudaError_t cudaFree(void* memory) { return release(memory, false); }
cudaError_t cudaFreeHost(void* memory) { return release(memory, true); }
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = fake::device_capacity;
  return answer(free, *total - fake::current_counts().device_bytes);
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* address) {
  const std::scoped_lock hold(device().lock);
  *found = {};
  for (const auto& [start, a] : device().allocations) {
    if (address >= start && address < start + a.bytes) found->type = a.type;
  }
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                            cudaStream_t) {
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}
cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t bytes, size_t rows, cudaMemcpyKind, cudaStream_t) {
  if (to_pitch > fake::largest_pitch || from_pitch > fake::largest_pitch)
    return cudaErrorInvalidPitchValue;
  for (size_t k = 0; k != rows; ++k)
    std::memcpy(static_cast<char*>(to) + k * to_pitch,
                static_cast<const char*>(from) + k * from_pitch, bytes);
  return cudaSuccess;
}
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t) {
  std::memset(to, value, bytes);
  return cudaSuccess;
}
cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, size_t, cudaStream_t) {
  return set_busy(true);
}

cudaError_t cudaStreamCreate(cudaStream_t* s) { return create(s); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* s, unsigned) { return create(s); }
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* s, unsigned, int) { return create(s); }
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }
cudaError_t cudaStreamQuery(cudaStream_t) { return query(); }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return set_busy(false); }
cudaError_t cudaDeviceSynchronize() { return set_busy(false); }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* e, unsigned) { return create(e); }
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventQuery(cudaEvent_t) { return query(); }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return set_busy(false); }

// NOLINTEND(readability-identifier-naming)
