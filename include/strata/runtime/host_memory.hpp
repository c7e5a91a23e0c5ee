// Ordinary memory: aligned, in huge pages when large, and touched first by the threads that will
// use it.
#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "../core/error.hpp"
#include "threads.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr index_t host_alignment = 256;  // as CUDA's allocations
inline constexpr index_t huge_page = 2 << 20;

inline bool wants_huge_pages(index_t bytes) { return bytes >= 2 * huge_page; }

/// Arrays that all began on a huge page would compete for the same cache sets, element by element.
inline index_t next_stagger() {
  static unsigned count = 0;
  const index_t step = 4096 + host_alignment;
  return __atomic_fetch_add(&count, 1U, __ATOMIC_RELAXED) % 16 * step;
}

STRATA_RARE char* allocate_on_host(const char* call, index_t bytes) {
  const bool huge = wants_huge_pages(bytes);
  const index_t stagger = huge ? next_stagger() : 0;
  const std::size_t padded = static_cast<std::size_t>(bytes) + static_cast<std::size_t>(stagger);
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? huge_page : host_alignment, padded) != 0) {
    fail<memory_error>(call, ": cannot allocate ", bytes, " bytes of host memory");
  }
#ifdef MADV_HUGEPAGE
  if (huge) madvise(memory, padded, MADV_HUGEPAGE);  // only advice, so failure does no harm
#endif
  return static_cast<char*>(memory) + stagger;
}

inline void free_on_host(char* data, index_t bytes) noexcept {
  std::free(wants_huge_pages(bytes) ? data - reinterpret_cast<index_t>(data) % huge_page : data);
}

inline void zero_on_host(char* data, index_t bytes) {
  share(bytes, team_size(bytes), [&](index_t begin, index_t end) {
    std::memset(data + begin, 0, static_cast<std::size_t>(end - begin));
  });
}

STRATA_RARE void copy_on_host(char* to, const char* from, index_t bytes) {
  share(bytes, team_size(bytes), [&](index_t begin, index_t end) {
    std::memcpy(to + begin, from + begin, static_cast<std::size_t>(end - begin));
  });
}

}  // namespace strata::inline STRATA_ABI::detail
