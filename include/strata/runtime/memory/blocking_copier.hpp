// courier: moves memory for the calling thread, beside all streams and in no stream's order.
#pragma once

#include "allocator.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Each member returns when its work is done. Without a GPU, it is done by the calling thread.
class blocking_copier : non_copyable {
 public:
  blocking_copier(const char* call, int device)
      : call_(call), device_(device), there_(call, device) {
#ifdef STRATA_CUDA
    if (!gpu_in_use()) return;
    if (const monitor::hold hold(lock_); !idle().empty()) {
      own_ = idle().end()[-1];
      idle().remove(idle().end() - 1);
      return;
    }
    own_ = new_queue();
    check_cuda(call, cudaStreamCreateWithFlags(&own_->native, cudaStreamNonBlocking));
    own_->owns_native = true;
#endif
  }

  ~blocking_copier() {
    if (!own_) return;
    const monitor::hold hold(lock_);
    idle().add(own_);
  }

  void copy(char* to, const char* from, index_t bytes) const {
    const auto size = static_cast<std::size_t>(bytes);
#ifdef STRATA_CUDA
    if (own_) return finish(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, own_->native));
#endif
    std::memcpy(to, from, size);
  }

  void zero(const raw_allocation& b) const {
    const auto size = static_cast<std::size_t>(b.bytes);
#ifdef STRATA_CUDA
    if (own_ && b.kind == memory_kind::device)
      return finish(cudaMemsetAsync(b.data, 0, size, own_->native));
#endif
    std::memset(b.data, 0, size);
  }

  /// Exactly that many bytes, which no shelf will keep. Throws memory_error.
  char* allocate(memory_kind kind, index_t bytes) const {
    return insist(call_, kind, bytes, [&] {
#ifdef STRATA_CUDA
      if (own_ && kind == memory_kind::pinned)
        return allocate_for_both_sides(call_, {nullptr, bytes, kind, device_});
      if (own_ && kind == memory_kind::device) {
        char* const data = device_pool::of(call_, device_).allocate(call_, bytes, own_.get());
        finish(cudaSuccess);
        return data;
      }
#endif
      return try_on_host(bytes);
    });
  }

  /// No work may still use the block.
  void free(const raw_allocation& b) const {
#ifdef STRATA_CUDA
    if (own_ && b.kind == memory_kind::device) return finish(cudaFreeAsync(b.data, own_->native));
#endif
    if (b.kind != memory_kind::host && own_) return free_block(call_, b);
    // malloc would keep the pages, and with several threads and sizes seldom reuse them.
    const index_t page = sysconf(_SC_PAGESIZE);
    const index_t skipped = (page - reinterpret_cast<index_t>(b.data) % page) % page;
    if (b.bytes - skipped >= page)
      madvise(b.data + skipped, (b.bytes - skipped) / page * page, MADV_DONTNEED);
    free_on_host(b.data, b.bytes);
  }

 private:
  small_vector<ref_ptr<stream_state>>& idle() const {
    struct all {
      small_vector<ref_ptr<stream_state>> of_device[most_devices];
    };
    return immortal<all>().of_device[device_];
  }

#ifdef STRATA_CUDA
  void finish(cudaError_t status) const {
    check_cuda(call_, status);
    check_cuda(call_, cudaStreamSynchronize(own_->native));
  }
#endif

  static inline monitor lock_;
  const char* call_;
  int device_;
  device_scope there_;
  ref_ptr<stream_state> own_;
};

}  // namespace strata::inline STRATA_ABI::detail
