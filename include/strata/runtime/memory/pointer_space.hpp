// Finds out which kind of memory a foreign address is in, and checks that against a view's space.
#pragma once

#include "array_storage.hpp"

namespace strata::inline STRATA_ABI::detail {

struct location {
  memory_kind kind;
  int device;  // the device that holds device memory, and otherwise the current one
};

/// Without a GPU in use, every address is in host memory.
inline location location_of([[maybe_unused]] const char* call,
                            [[maybe_unused]] const void* address) {
#ifdef STRATA_CUDA
  if (address != nullptr && gpu_in_use()) {
    cudaPointerAttributes found{};
    check_cuda(call, cudaPointerGetAttributes(&found, address));
    if (found.type == cudaMemoryTypeDevice) return {memory_kind::device, found.device};
    if (found.type == cudaMemoryTypeManaged) return {memory_kind::managed, current_device()};
    if (found.type == cudaMemoryTypeHost) return {memory_kind::pinned, current_device()};
  }
#endif
  return {memory_kind::host, current_device()};
}

/// Throws device_error unless a view in Space may refer to memory at that location.
template <class Space>
void check_space(const char* call, location found) {
  constexpr bool fits[] = {space_converts<host, Space>, space_converts<pinned, Space>,
                           space_converts<managed, Space>, space_converts<device, Space>};
  constexpr const char* names[] = {"host", "pinned", "managed", "device"};
  const int kind = static_cast<int>(found.kind);
#ifdef STRATA_CUDA
  // Where managed arrays are pinned memory, that must convert as managed memory does, to any space.
  if (found.kind == memory_kind::pinned && gpu_in_use() &&
      is_pinned_memory(call, memory_kind::managed))
    return;
#endif
  if (!gpu_in_use() && found.kind == memory_kind::device)
    fail<device_error>(call, ": the elements are on a GPU, but this program uses none");
  if (gpu_in_use() && !fits[kind]) {
    fail<device_error>(call, ": the elements are in ", names[kind],
                       " memory, but st::", names[static_cast<int>(kind_of<Space>)],
                       " was asked for");
  }
  if (found.kind == memory_kind::device && found.device != current_device()) {
    fail<device_error>(call, ": the elements are on device ", found.device, ", but device ",
                       current_device(), " is current");
  }
}

}  // namespace strata::inline STRATA_ABI::detail
