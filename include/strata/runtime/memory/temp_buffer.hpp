// Buffers that a call allocates for its own use, and releases when it returns.
#pragma once

#include "graph_state.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Uninitialised host memory, or device memory in the order of the current stream.
class temp_buffer {
 public:
  temp_buffer() = default;

  /// Throws memory_error.
  temp_buffer(const char* call, memory_kind kind, index_t bytes)
      : allocation_{nullptr, bytes, kind, 0} {
    if (bytes > 0) allocate(call);
  }

  temp_buffer(temp_buffer&& other) noexcept { swap_values(allocation_, other.allocation_); }
  temp_buffer& operator=(temp_buffer other) noexcept {
    swap_values(allocation_, other.allocation_);
    return *this;
  }
  temp_buffer(const temp_buffer&) = delete;

  ~temp_buffer() {
    if (allocation_.data != nullptr) release();
  }

  char* data() const { return allocation_.data; }

  /// Copies a variable of the caller's to the buffer's start. A graph keeps its own copy of the
  /// value.
  STRATA_RARE void set([[maybe_unused]] const char* call, const void* value, index_t bytes) const {
    const auto size = static_cast<std::size_t>(bytes);
#ifdef STRATA_CUDA
    if (allocation_.kind == memory_kind::device) {
      if (graph_state* graph = this_thread.graph) {
        value = std::memcpy(graph->add_temporary(call, memory_kind::pinned, bytes), value, size);
      }
      return queue_copy(call, allocation_.data, static_cast<const char*>(value), bytes);
    }
#endif
    std::memcpy(allocation_.data, value, size);
  }

 private:
  STRATA_RARE void allocate(const char* call) {
    if (allocation_.kind != memory_kind::host && !gpu_in_use())
      allocation_.kind = memory_kind::host;
#ifdef STRATA_CUDA
    if (allocation_.kind == memory_kind::device && this_thread.graph != nullptr) {
      allocation_.data = this_thread.graph->acquire_temporary(call, allocation_.bytes);
      return;
    }
    if (allocation_.kind == memory_kind::device) {
      allocation_.device = current_device();
      const device_pool& pool = device_pool::of(call, allocation_.device);
      if (!pool.is_stream_ordered()) {  // so it is kept for reuse, like an array's memory
        allocation_ = pool_allocate(call, memory_kind::device, allocation_.bytes, false);
        return;
      }
      allocation_.data = allocate_or_trim(call, allocation_.kind, allocation_.bytes, [&] {
        return pool.allocate(call, allocation_.bytes, this_thread.current);
      });
      return;
    }
#endif
    allocation_.data = allocate_on_host(call, allocation_.bytes);
  }

  STRATA_RARE void release() const noexcept {
#ifdef STRATA_CUDA
    if (allocation_.kind == memory_kind::device) {
      if (this_thread.graph != nullptr)
        return this_thread.graph->release_temporary(allocation_.data);
      if (!device_pool::find(allocation_.device)->is_stream_ordered())
        return pool_release(allocation_);
      return ignore_cuda(cudaFreeAsync(allocation_.data, gpu_stream()));
    }
#endif
    free_on_host(allocation_.data, allocation_.bytes);
  }

  raw_allocation allocation_;
};

/// Pinned memory through which the host and the current stream hand each other data.
class pinned_buffer : non_copyable {
 public:
  pinned_buffer() = default;
  ~pinned_buffer() {
    if (allocation_.data == nullptr) return;
    count_use(allocation_, -1);
    deferred_free_list::of(allocation_.kind).put(allocation_, &users_);
  }

  /// Waits until the stream is done with the buffer, and returns its memory. The first call sets
  /// the size.
  STRATA_RARE char* claim(const char* call, index_t bytes) {
    if (allocation_.data == nullptr)
      allocation_ = pool_allocate(call, memory_kind::pinned, bytes, false);
    users_.wait(call);
    users_ = {};
    return allocation_.data;
  }

  /// Notes that the work queued so far on the current stream uses the buffer.
  STRATA_RARE void mark_in_use(const char* call) {
    users_.events.add(event_state::at_end_of(call, this_thread.current));
  }

 private:
  raw_allocation allocation_;
  event_list users_;
};

/// `to.set` for a large value and a buffer in device memory. CUDA may wait for the stream before it
/// copies much ordinary memory, so the value goes through pinned memory.
inline void set_without_waiting(const char* call, const temp_buffer& to, const void* value,
                                index_t bytes) {
  if (!gpu_in_use() || this_thread.graph != nullptr) return to.set(call, value, bytes);
  pinned_buffer staged;
  to.set(call, std::memcpy(staged.claim(call, bytes), value, static_cast<std::size_t>(bytes)),
         bytes);
  staged.mark_in_use(call);
}

}  // namespace strata::inline STRATA_ABI::detail
