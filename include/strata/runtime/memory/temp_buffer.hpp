// The memory that a call needs for itself.
#pragma once

#include "graph_state.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Uninitialised host memory, or device memory in the order of the current stream.
class temp_buffer {
 public:
  temp_buffer() = default;

  /// Throws memory_error.
  temp_buffer(const char* call, memory_kind kind, index_t bytes) : block_{nullptr, bytes, kind, 0} {
    if (bytes > 0) allocate(call);
  }

  temp_buffer(temp_buffer&& other) noexcept { swap_values(block_, other.block_); }
  temp_buffer& operator=(temp_buffer other) noexcept {
    swap_values(block_, other.block_);
    return *this;
  }
  temp_buffer(const temp_buffer&) = delete;

  ~temp_buffer() {
    if (block_.data != nullptr) release();
  }

  char* data() const { return block_.data; }

  /// Fills it from a variable of the caller's.
  STRATA_RARE void set([[maybe_unused]] const char* call, const void* value) const {
    const auto size = static_cast<std::size_t>(block_.bytes);
#ifdef STRATA_CUDA
    if (block_.kind == memory_kind::device) {
      if (graph_state* graph = this_thread.graph) {
        value = std::memcpy(graph->keep(call, memory_kind::pinned, block_.bytes), value, size);
      }
      return queue_copy(call, block_.data, static_cast<const char*>(value), block_.bytes);
    }
#endif
    std::memcpy(block_.data, value, size);
  }

 private:
  STRATA_RARE void allocate(const char* call) {
    if (block_.kind != memory_kind::host && !gpu_in_use()) block_.kind = memory_kind::host;
#ifdef STRATA_CUDA
    if (block_.kind == memory_kind::device && this_thread.graph != nullptr) {
      block_.data = this_thread.graph->lend(call, block_.bytes);
      return;
    }
    if (block_.kind == memory_kind::device) {
      const device_pool& pool = device_pool::of(call, current_device());
      block_.data = insist(call, block_.kind, block_.bytes,
                           [&] { return pool.allocate(call, block_.bytes, this_thread.current); });
      return;
    }
#endif
    block_.data = allocate_on_host(call, block_.bytes);
  }

  STRATA_RARE void release() const noexcept {
#ifdef STRATA_CUDA
    if (block_.kind == memory_kind::device) {
      if (this_thread.graph != nullptr) return this_thread.graph->take_back(block_.data);
      return ignore_cuda(cudaFreeAsync(block_.data, gpu_stream()));
    }
#endif
    free_on_host(block_.data, block_.bytes);
  }

  raw_allocation block_;
};

/// Pinned memory through which the host and the current stream hand each other data.
class pinned_buffer : non_copyable {
 public:
  pinned_buffer() = default;
  ~pinned_buffer() {
    if (block_.data == nullptr) return;
    count_use(block_, -1);
    deferred_free_list::of(block_.kind).put(block_, &users_);
  }

  /// Its memory, once the stream is done with it. The first call sets the size.
  STRATA_RARE char* claim(const char* call, index_t bytes) {
    if (block_.data == nullptr) block_ = take_block(call, memory_kind::pinned, bytes, false);
    users_.wait(call);
    users_ = {};
    return block_.data;
  }

  /// Notes that the work queued so far uses it.
  STRATA_RARE void hand_over(const char* call) {
    users_.events.add(event_state::at_end_of(call, this_thread.current));
  }

 private:
  raw_allocation block_;
  event_list users_;
};

}  // namespace strata::inline STRATA_ABI::detail
