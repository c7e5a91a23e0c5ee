// Device memory from CUDA's stream-ordered allocator, and the order in which streams may use it.
//
// An array may be used on any stream. On CUDA's default stream its allocation would make all
// streams wait for each other, so once there are streams it is made on a *supply* stream that they
// follow.
#pragma once

#include "../stream/sync.hpp"

namespace strata::inline STRATA_ABI::detail {

#ifdef STRATA_CUDA

class device_pool {
 public:
  /// That of the current device, which is `device`.
  STRATA_RARE static device_pool& of(const char* call, int device) {
    device_pool* found = find(device);
    if (found != nullptr) return *found;
    const monitor::hold hold(lock_);
    if (pools_[device] == nullptr) {
      __atomic_store_n(pools_ + device, new device_pool(call, device), __ATOMIC_RELEASE);
    }
    return *pools_[device];
  }

  /// Null if that device has not been used.
  static device_pool* find(int device) {
    return __atomic_load_n(pools_ + device, __ATOMIC_ACQUIRE);
  }

  /// Null if there is no room.
  STRATA_RARE char* allocate(const char* call, index_t bytes, const stream_state* q) const {
    void* memory = nullptr;
    // An atomic on the last byte works on the whole word around it.
    const std::size_t size = (static_cast<std::size_t>(bytes) + 3) / 4 * 4;
    return allocated(call, cudaMallocFromPoolAsync(&memory, size, pool_, native_of(q)), memory);
  }

  /// Where arrays are prepared. It follows `gpu` calls, and they follow it.
  stream_state* supply() const { return supply_.get(); }
  stream_state* queue_for_arrays() const { return open_streams::any() ? supply() : nullptr; }

  /// Makes all streams follow what was just queued on `queue_for_arrays`.
  STRATA_RARE void publish(const char* call, stream_state* used) const {
    stream_state* const wrapped = wrapped_in_use();
    if (used == nullptr && wrapped == nullptr) return;
    const ref_ptr<event_state> ready = event_state::at_end_of(call, supply());
    for (const ref_ptr<stream_state>& q : open_streams::all()) ready->hold_back(call, q.get());
    if (wrapped != nullptr) ready->hold_back(call, wrapped);
  }

  /// The stream of the call in progress, if it is the user's own. That call's arrays need its
  /// order.
  static stream_state* wrapped_in_use() {
    stream_state* const q = this_thread.current;
    return q != nullptr && !q->is_listed && q->graph == nullptr ? q : nullptr;
  }

  void trim(const char* call) const {
    drain(call, supply());
    check_cuda(call, cudaMemPoolTrimTo(pool_, 0));
  }

  index_t reserved_bytes(const char* call) const {
    unsigned long bytes = 0;
    check_cuda(call, cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &bytes));
    return static_cast<index_t>(bytes);
  }

 private:
  device_pool(const char* call, int device) : supply_(new_queue()) {
    check_cuda(call, cudaStreamCreate(&supply_->native));
    supply_->owns_native = true;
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

  static inline monitor lock_;
  static inline device_pool* pools_[most_devices] = {};
  cudaMemPool_t pool_ = nullptr;
  ref_ptr<stream_state> supply_;
};

#endif

/// The work that could still use an array which is dropped now.
STRATA_RARE event_list all_queued_work([[maybe_unused]] const char* call) {
  event_list all;
#ifdef STRATA_CUDA
  if (gpu_in_use()) {
    const auto add = [&](stream_state* q) { all.events.add(event_state::at_end_of(call, q)); };
    device_pool::of(call, current_device());
    for (int device = 0; device < most_devices; ++device) {
      if (const device_pool* pool = device_pool::find(device)) add(pool->supply());
    }
    for (const ref_ptr<stream_state>& q : open_streams::all()) {
      if (!is_ready(call, cudaStreamQuery(q->native))) add(q.get());
    }
    if (stream_state* wrapped = device_pool::wrapped_in_use()) add(wrapped);
    return all;
  }
#endif
  if (unfinished_tasks.get() == 0) return all;
  small_vector<ref_ptr<stream_state>> queues = open_streams::all();
  queues.add(ref_ptr<stream_state>(&host_queue_of(nullptr)));
  for (const ref_ptr<stream_state>& q : queues)
    all.events.add(event_state::of(ticket::for_all_of(*q)));
  return all;
}

}  // namespace strata::inline STRATA_ABI::detail
