// Takes device memory from CUDA's stream-ordered allocator, and makes it safe to use on any stream.
//
// Allocating on CUDA's default stream would make all streams wait for each other. So once the
// program has streams, arrays are allocated and zeroed on a separate *allocation stream*, which all
// other streams then wait for.
//
// Some cards, such as virtual GPUs, have no such allocator. There, cudaMalloc and cudaFree take its
// place. Those are slow and wait for the device, so allocator.hpp keeps freed memory for reuse.
#pragma once

#include "../device/features.hpp"
#include "../stream/sync.hpp"

namespace strata::inline STRATA_ABI::detail {

#ifdef STRATA_CUDA

class device_pool {
 public:
  /// The pool of `device`, which must be the current device. The first call creates it.
  STRATA_RARE static device_pool& of(const char* call, int device) {
    device_pool* found = find(device);
    if (found != nullptr) return *found;
    const posix_mutex::guard guard(lock_);
    if (pools_[device] == nullptr) {
      __atomic_store_n(pools_ + device, new device_pool(call, device), __ATOMIC_RELEASE);
    }
    return *pools_[device];
  }

  /// Null if that device has not been used.
  static device_pool* find(int device) {
    return __atomic_load_n(pools_ + device, __ATOMIC_ACQUIRE);
  }

  /// Whether allocating and freeing are quick, and happen in the order of a stream.
  bool is_stream_ordered() const { return pool_ != nullptr; }

  /// Null if there is no room.
  STRATA_RARE char* allocate(const char* call, index_t bytes, const stream_state* s) const {
    void* memory = nullptr;
    // An atomic on the last byte works on the whole word around it.
    const std::size_t size = (static_cast<std::size_t>(bytes) + 3) / 4 * 4;
    if (is_stream_ordered())
      return null_if_no_room(call, cudaMallocFromPoolAsync(&memory, size, pool_, native_of(s)),
                             memory);
    char* const data = null_if_no_room(call, cudaMalloc(&memory, size), memory);
    if (data != nullptr) unpooled_bytes_.add(bytes);
    return data;
  }

  /// Frees memory from `allocate` once the work on `s` so far is done.
  cudaError_t free(char* data, index_t bytes, const stream_state* s) const {
    if (is_stream_ordered()) return cudaFreeAsync(data, native_of(s));
    unpooled_bytes_.add(-bytes);
    // cudaFree waits for the whole device, so keep it apart from other threads' recording of
    // graphs. A thread that is recording holds that lock already.
    if (this_thread.graph != nullptr) return cudaFree(data);
    const capture_lock lock(false);
    return cudaFree(data);
  }

  /// The allocation stream follows earlier `gpu` calls, and later `gpu` calls follow it.
  stream_state* allocation_stream() const { return allocation_stream_.get(); }
  /// Where to allocate and zero a new array. Null stands for `gpu`.
  stream_state* stream_for_arrays() const {
    return open_streams::any() ? allocation_stream() : nullptr;
  }

  /// Makes all streams follow what was just queued on `used`, which `stream_for_arrays` gave.
  STRATA_RARE void order_streams_after(const char* call, stream_state* used) const {
    stream_state* const wrapped = current_wrapped_stream();
    if (used == nullptr && wrapped == nullptr) return;
    const ref_ptr<event_state> ready = event_state::at_end_of(call, allocation_stream());
    for (const ref_ptr<stream_state>& s : open_streams::all())
      ready->make_stream_wait(call, s.get());
    if (wrapped != nullptr) ready->make_stream_wait(call, wrapped);
  }

  /// The stream of the call in progress if it is a wrapped one, and otherwise null. Strata does not
  /// track wrapped streams, but the arrays that such a call creates must be ordered with it.
  static stream_state* current_wrapped_stream() {
    stream_state* const s = this_thread.current;
    return s != nullptr && !s->is_listed && s->graph == nullptr ? s : nullptr;
  }

  void trim(const char* call) const {
    wait_until_idle(call, allocation_stream());
    if (is_stream_ordered()) check_cuda(call, cudaMemPoolTrimTo(pool_, 0));
  }

  index_t reserved_bytes(const char* call) const {
    if (!is_stream_ordered()) return unpooled_bytes_.get();
    unsigned long bytes = 0;
    check_cuda(call, cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &bytes));
    return static_cast<index_t>(bytes);
  }

 private:
  device_pool(const char* call, int device) : allocation_stream_(new_stream_state()) {
    check_cuda(call, cudaStreamCreate(&allocation_stream_->native));
    allocation_stream_->owns_native = true;
    if (device_attribute(call, cudaDevAttrMemoryPoolsSupported, device) == 0) return;
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = device;
    check_cuda(call, cudaMemPoolCreate(&pool_, &properties));
    unsigned long kept = ~0UL;
    check_cuda(call, cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept));
    int may_join_streams = 0;
    check_cuda(call, cudaMemPoolSetAttribute(pool_, cudaMemPoolReuseAllowInternalDependencies,
                                             &may_join_streams));
  }

  static inline posix_mutex lock_;
  static inline device_pool* pools_[most_devices] = {};
  cudaMemPool_t pool_ = nullptr;
  mutable atomic_count unpooled_bytes_;
  ref_ptr<stream_state> allocation_stream_;
};

#endif

/// Whether memory of the current device comes from a stream-ordered pool. Never so without a GPU.
inline bool has_stream_ordered_pool([[maybe_unused]] const char* call) {
#ifdef STRATA_CUDA
  if (gpu_in_use()) return device_pool::of(call, current_device()).is_stream_ordered();
#endif
  return false;
}

/// Events that end all the work which could still use an array that is dropped now.
STRATA_RARE event_list all_queued_work([[maybe_unused]] const char* call) {
  event_list all;
#ifdef STRATA_CUDA
  if (gpu_in_use()) {
    const auto add = [&](stream_state* s) { all.events.add(event_state::at_end_of(call, s)); };
    device_pool::of(call, current_device());
    for (int device = 0; device < most_devices; ++device) {
      if (const device_pool* pool = device_pool::find(device)) add(pool->allocation_stream());
    }
    for (const ref_ptr<stream_state>& s : open_streams::all()) {
      if (!is_ready(call, cudaStreamQuery(s->native))) add(s.get());
    }
    if (stream_state* wrapped = device_pool::current_wrapped_stream()) add(wrapped);
    return all;
  }
#endif
  if (unfinished_tasks.get() == 0) return all;
  small_vector<ref_ptr<stream_state>> streams = open_streams::all();
  streams.add(ref_ptr<stream_state>(&cpu_stream_of(nullptr)));
  for (const ref_ptr<stream_state>& s : streams)
    all.events.add(event_state::of(cpu_event::at_end_of(*s)));
  return all;
}

}  // namespace strata::inline STRATA_ABI::detail
