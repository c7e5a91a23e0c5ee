// Lists the machine's GPUs and its CPU, and lets a thread choose its GPU.
#pragma once

#include <string>
#include <vector>

#include "memory/raw_alloc.hpp"

namespace strata::inline STRATA_ABI {

struct device_info {
  int id;
  std::string name;
  bool is_gpu;
  index_t memory_total, memory_free;  // bytes
  int cores;                          // multiprocessors, or the threads that `cpu` uses
  int compute_capability;             // 90 for 9.0; 0 for the CPU
};

namespace detail {

inline int gpu_count(const char* call) {
  refuse_in_callback(call, "call CUDA");
  int count = 0;
#ifdef STRATA_CUDA
  refuse_inherited_gpu();
  if (gpu_in_use()) check_cuda(call, cudaGetDeviceCount(&count));
#endif
  return count;
}

}  // namespace detail

/// The GPUs under CUDA's numbers, and then the CPU. Throws device_error.
template <class Info = device_info>  // so that only its callers compile the vector
std::vector<Info> devices() {
  std::vector<Info> found;
  const int count = detail::gpu_count("devices");
#ifdef STRATA_CUDA
  for (int id = 0; id < count; ++id) {
    const detail::device_scope there("devices", id);
    cudaDeviceProp p{};
    detail::check_cuda("devices", cudaGetDeviceProperties(&p, id));
    found.push_back({id, p.name, true, static_cast<index_t>(p.totalGlobalMem),
                     detail::free_on_device("devices"), p.multiProcessorCount,
                     p.major * 10 + p.minor});
  }
#endif
  const std::string name = detail::read_proc_field("/proc/cpuinfo", "model name").c_str();
  found.push_back({count, name.empty() ? "CPU" : name, false, detail::total_on_host(),
                   detail::available_on_host(), detail::team_size(detail::max_index), 0});
  return found;
}

/// Makes a GPU this thread's current one, for `gpu` and for new arrays, streams and graphs. Without
/// a GPU only 0, the CPU, is valid. Throws device_error for any other id.
inline void set_device(int id) {
  const int count = detail::gpu_count("set_device");
  if (id < 0 || id >= detail::greater(count, 1)) {
    detail::fail<device_error>("set_device: there is no GPU ", id,
                               ", since the number of usable GPUs is ", count);
  }
#ifdef STRATA_CUDA
  if (count > 0) detail::check_cuda("set_device", cudaSetDevice(id));
#endif
}

/// The id of this thread's current device.
inline int get_device() { return detail::current_device(); }

}  // namespace strata::inline STRATA_ABI
