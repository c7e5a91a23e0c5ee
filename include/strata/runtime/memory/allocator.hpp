// Allocates and releases the memory of arrays. Device, pinned and managed memory goes through
// pools, which st::memory_stats measures and st::trim empties.
#pragma once

#include "../../plan/loop.hpp"
#include "deferred_free.hpp"
#include "graph_operands.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

inline atomic_count bytes_in_use[4];  // for each memory_kind

inline void count_use(const raw_allocation& a, int sign) {
  bytes_in_use[static_cast<int>(a.kind)].add(sign * a.bytes);
}

STRATA_RARE void trim_pools(const char* call) {
  wait_until_idle(call, nullptr);
  for (const memory_kind kind : {memory_kind::pinned, memory_kind::managed, memory_kind::device})
    deferred_free_list::of(kind).clear(call);
#ifdef STRATA_CUDA
  for (int device = 0; device < most_devices; ++device) {
    if (const device_pool* pool = device_pool::find(device)) pool->trim(call);
  }
#endif
}

/// Returns the memory that `attempt` allocates. If it returns null, trims the pools and tries once
/// more. Throws memory_error if that fails too.
template <class Attempt>
char* allocate_or_trim(const char* call, memory_kind kind, index_t bytes, const Attempt& attempt) {
  if (char* data = attempt()) return data;
  trim_pools(call);
  if (char* data = attempt()) return data;
  fail_to_allocate(call, kind, bytes);
}

#ifdef STRATA_CUDA
/// Rounds a request for memory that is kept for reuse up to one of few sizes, which makes reuse
/// likely.
inline index_t size_class(index_t bytes) {
  if (bytes > max_index / 2) return bytes;
  const index_t step =
      bytes >= huge_page ? huge_page : index_t{1} << log2_up(greater<index_t>(bytes, 4096));
  return round_up(bytes, step);
}

STRATA_RARE raw_allocation pool_allocate_from_cuda(const char* call, memory_kind kind,
                                                   index_t bytes, bool zeroed) {
  const int device = current_device();
  const device_pool& pool = device_pool::of(call, device);
  const bool is_pooled = kind == memory_kind::device && pool.is_stream_ordered();
  raw_allocation a{nullptr, is_pooled ? bytes : size_class(bytes), kind, device};
  stream_state* const s = pool.stream_for_arrays();
  a.data = deferred_free_list::of(kind).reuse(call, a);
  bool queued = false;
  if (a.data == nullptr) {
    queued = is_pooled;
    a.data = allocate_or_trim(call, kind, bytes, [&] {
      return kind == memory_kind::device ? pool.allocate(call, a.bytes, s)
                                         : allocate_pinned_or_managed(call, a);
    });
  }
  if (zeroed && kind == memory_kind::device) {
    check_cuda(call, cudaMemsetAsync(a.data, 0, static_cast<std::size_t>(bytes), native_of(s)));
    queued = true;
  } else if (zeroed) {
    zero_on_host(a.data, bytes);
  }
  if (queued) pool.order_streams_after(call, s);
  return a;
}
#endif

/// Allocates memory that any open stream may use from now on. Throws memory_error.
STRATA_RARE raw_allocation pool_allocate(const char* call, memory_kind kind, index_t bytes,
                                         bool zeroed) {
  raw_allocation a{nullptr, bytes, kind, 0};
  if (kind == memory_kind::host) {
    a.data = allocate_on_host(call, bytes);
  } else if (!gpu_in_use()) {
    a.data = deferred_free_list::of(kind).reuse(call, a);
    if (a.data == nullptr)
      a.data = allocate_or_trim(call, kind, bytes, [&] { return try_allocate_on_host(bytes); });
  } else {
#ifdef STRATA_CUDA
    a = pool_allocate_from_cuda(call, kind, bytes, zeroed);
    zeroed = false;
#endif
  }
  if (zeroed) zero_on_host(a.data, bytes);
  count_use(a, 1);
  return a;
}

/// Releases an allocation that queued work may still use. Errors are ignored: a global array
/// outlives the CUDA runtime, and the next wait reports a failed kernel.
STRATA_RARE void pool_release(const raw_allocation& a) noexcept try {
  count_use(a, -1);
  if (a.kind == memory_kind::host) return free_on_host(a.data, a.bytes);
  operand_watch::note_freed(a);
#ifdef STRATA_CUDA
  if (gpu_is_inherited) return;
  if (gpu_in_use() && this_thread.in_callback)
    return deferred_free_list::of(a.kind).put(a, nullptr);
  if (gpu_in_use() && a.kind == memory_kind::device && !open_streams::any() &&
      this_thread.current == nullptr && device_pool::find(a.device)->is_stream_ordered()) {
    const device_scope there("array", a.device);
    return ignore_cuda(cudaFreeAsync(a.data, native_of(nullptr)));
  }
#endif
  const event_list users = all_queued_work("array");
  const bool is_surplus =
      a.bytes + deferred_free_list::of(a.kind).bytes() > deferred_free_list::most_bytes;
  if (is_surplus && users.events.empty()) return free_now("array", a);
  deferred_free_list::of(a.kind).put(a, &users);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace detail

/// The bytes that arrays and calls use, and those that a pool holds in all.
struct pool_stats {
  index_t used, reserved;
};

/// The pools of all devices together.
struct memory_usage {
  pool_stats device, pinned, managed;
};

/// How much memory the pools hold. Throws device_error.
inline memory_usage memory_stats() {
  detail::refuse_in_callback("memory_stats", "call CUDA");
  using kind = detail::memory_kind;
  const auto stats_of = [](kind k) {
    const index_t used = detail::bytes_in_use[static_cast<int>(k)].get();
    return pool_stats{used, used + detail::deferred_free_list::of(k).bytes()};
  };
  memory_usage usage{stats_of(kind::device), stats_of(kind::pinned), stats_of(kind::managed)};
#ifdef STRATA_CUDA
  detail::refuse_inherited_gpu();
  if (has_gpu()) usage.device.reserved = 0;
  for (int id = 0; id < detail::most_devices; ++id) {
    if (const auto* pool = detail::device_pool::find(id))
      usage.device.reserved += pool->reserved_bytes("memory_stats");
  }
#endif
  return usage;
}

/// Waits for queued work, and gives back to the system the memory that dropped arrays left for
/// reuse.
inline void trim() {
  detail::refuse_if_restricted("trim", "wait");
  detail::trim_pools("trim");
}

}  // namespace strata::inline STRATA_ABI
