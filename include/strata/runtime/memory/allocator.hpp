// The pools that device, pinned and managed memory comes from.
#pragma once

#include "../../plan/loop.hpp"
#include "deferred_free.hpp"
#include "graph_operands.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

inline atomic_count bytes_in_use[4];

inline void count_use(const raw_allocation& b, int sign) {
  bytes_in_use[static_cast<int>(b.kind)].add(sign * b.bytes);
}

STRATA_RARE void trim_pools(const char* call) {
  drain(call, nullptr);
  for (const memory_kind kind : {memory_kind::pinned, memory_kind::managed, memory_kind::device})
    deferred_free_list::of(kind).clear(call);
#ifdef STRATA_CUDA
  for (int device = 0; device < most_devices; ++device) {
    if (const device_pool* pool = device_pool::find(device)) pool->trim(call);
  }
#endif
}

/// What `attempt` returns, if need be after the pools are trimmed. Throws memory_error for null.
template <class Attempt>
char* insist(const char* call, memory_kind kind, index_t bytes, const Attempt& attempt) {
  if (char* data = attempt()) return data;
  trim_pools(call);
  if (char* data = attempt()) return data;
  refuse_bytes(call, kind, bytes);
}

#ifdef STRATA_CUDA
/// Few sizes make reuse likely.
inline index_t size_class(index_t bytes) {
  if (bytes > max_index / 2) return bytes;
  const index_t step =
      bytes >= huge_page ? huge_page : index_t{1} << log2_up(greater<index_t>(bytes, 4096));
  return round_up(bytes, step);
}

STRATA_RARE raw_allocation take_from_cuda(const char* call, memory_kind kind, index_t bytes,
                                          bool zeroed) {
  raw_allocation b{nullptr, kind == memory_kind::device ? bytes : size_class(bytes), kind,
                   current_device()};
  const device_pool& pool = device_pool::of(call, b.device);
  stream_state* const q = pool.queue_for_arrays();
  b.data = deferred_free_list::of(kind).reuse(call, b);
  bool queued = false;
  if (b.data == nullptr) {
    queued = kind == memory_kind::device;
    b.data = insist(call, kind, bytes, [&] {
      return queued ? pool.allocate(call, bytes, q) : allocate_for_both_sides(call, b);
    });
  }
  if (zeroed && kind == memory_kind::device) {
    check_cuda(call, cudaMemsetAsync(b.data, 0, static_cast<std::size_t>(bytes), native_of(q)));
    queued = true;
  } else if (zeroed) {
    zero_on_host(b.data, bytes);
  }
  if (queued) pool.publish(call, q);
  return b;
}
#endif

/// Memory that any of Strata's streams may use from now on. Throws memory_error.
STRATA_RARE raw_allocation take_block(const char* call, memory_kind kind, index_t bytes,
                                      bool zeroed) {
  raw_allocation b{nullptr, bytes, kind, 0};
  if (kind == memory_kind::host) {
    b.data = allocate_on_host(call, bytes);
  } else if (!gpu_in_use()) {
    b.data = deferred_free_list::of(kind).reuse(call, b);
    if (b.data == nullptr) b.data = insist(call, kind, bytes, [&] { return try_on_host(bytes); });
  } else {
#ifdef STRATA_CUDA
    b = take_from_cuda(call, kind, bytes, zeroed);
    zeroed = false;
#endif
  }
  if (zeroed) zero_on_host(b.data, bytes);
  count_use(b, 1);
  return b;
}

/// Gives back a block that any queued work may still use. Errors are dropped: a global array
/// outlives the CUDA runtime, and a failed kernel reports itself.
STRATA_RARE void drop_block(const raw_allocation& b) noexcept try {
  count_use(b, -1);
  if (b.kind == memory_kind::host) return free_on_host(b.data, b.bytes);
  operand_watch::note_freed(b);
#ifdef STRATA_CUDA
  if (gpu_is_inherited) return;
  if (gpu_in_use() && this_thread.in_callback)
    return deferred_free_list::of(b.kind).put(b, nullptr);
  if (gpu_in_use() && b.kind == memory_kind::device && !open_streams::any() &&
      this_thread.current == nullptr) {
    const device_scope there("array", b.device);
    return ignore_cuda(cudaFreeAsync(b.data, native_of(nullptr)));
  }
#endif
  const event_list users = all_queued_work("array");
  const bool is_surplus =
      b.bytes + deferred_free_list::of(b.kind).bytes() > deferred_free_list::most_bytes;
  if (is_surplus && users.events.empty()) return free_block("array", b);
  deferred_free_list::of(b.kind).put(b, &users);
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

/// Throws device_error.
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
