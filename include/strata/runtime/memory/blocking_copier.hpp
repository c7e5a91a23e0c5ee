// Allocates, copies and frees memory for the tiered cache. It uses a CUDA stream of its own, so it
// neither waits for the user's streams nor delays them. Only on a card without memory pools does
// freeing wait for them.
#pragma once

#include "allocator.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Each member returns when its work is done. Without a GPU, the calling thread does the work.
class blocking_copier : non_copyable {
 public:
  blocking_copier(const char* call, int device)
      : call_(call), device_(device), there_(call, device) {
#ifdef STRATA_CUDA
    if (!gpu_in_use()) return;
    if (const posix_mutex::guard guard(lock_); !idle().empty()) {
      own_ = idle().end()[-1];
      idle().remove(idle().end() - 1);
      return;
    }
    own_ = new_stream_state();
    check_cuda(call, cudaStreamCreateWithFlags(&own_->native, cudaStreamNonBlocking));
    own_->owns_native = true;
#endif
  }

  ~blocking_copier() {
    if (!own_) return;
    const posix_mutex::guard guard(lock_);
    idle().add(own_);
  }

  void copy(char* to, const char* from, index_t bytes) const {
    const auto size = static_cast<std::size_t>(bytes);
#ifdef STRATA_CUDA
    if (own_) return finish(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, own_->native));
#endif
    std::memcpy(to, from, size);
  }

  void zero(const raw_allocation& a) const {
    const auto size = static_cast<std::size_t>(a.bytes);
#ifdef STRATA_CUDA
    if (own_ && a.kind == memory_kind::device)
      return finish(cudaMemsetAsync(a.data, 0, size, own_->native));
#endif
    std::memset(a.data, 0, size);
  }

  /// Allocates exactly that many bytes, which bypass the deferred free lists. Throws memory_error.
  char* allocate(memory_kind kind, index_t bytes) const {
    return allocate_or_trim(call_, kind, bytes, [&] {
#ifdef STRATA_CUDA
      if (own_ && kind == memory_kind::pinned)
        return allocate_pinned_or_managed(call_, {nullptr, bytes, kind, device_});
      if (own_ && kind == memory_kind::device) {
        char* const data = device_pool::of(call_, device_).allocate(call_, bytes, own_.get());
        finish(cudaSuccess);
        return data;
      }
#endif
      return try_allocate_on_host(bytes);
    });
  }

  /// No work may still use the allocation.
  void free(const raw_allocation& a) const {
#ifdef STRATA_CUDA
    if (own_ && a.kind == memory_kind::device)
      return finish(device_pool::of(call_, device_).free(a.data, a.bytes, own_.get()));
#endif
    if (a.kind != memory_kind::host && own_) return free_now(call_, a);
    // malloc would keep the pages, and with several threads and sizes seldom reuse them.
    const index_t page = sysconf(_SC_PAGESIZE);
    const index_t skipped = (page - reinterpret_cast<index_t>(a.data) % page) % page;
    if (a.bytes - skipped >= page)
      madvise(a.data + skipped, (a.bytes - skipped) / page * page, MADV_DONTNEED);
    free_on_host(a.data, a.bytes);
  }

 private:
  /// The device's streams that no copier is using.
  small_vector<ref_ptr<stream_state>>& idle() const {
    struct all {
      small_vector<ref_ptr<stream_state>> of_device[most_devices];
    };
    return never_destroyed<all>().of_device[device_];
  }

#ifdef STRATA_CUDA
  void finish(cudaError_t status) const {
    check_cuda(call_, status);
    check_cuda(call_, cudaStreamSynchronize(own_->native));
  }
#endif

  static inline posix_mutex lock_;
  const char* call_;
  int device_;
  device_scope there_;
  ref_ptr<stream_state> own_;
};

}  // namespace strata::inline STRATA_ABI::detail
