// Allocates, zeroes and copies ordinary host memory. Allocations are aligned, use huge pages when
// large, and are touched first by the threads that will use them.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "../../core/error.hpp"
#include "../../support/openmp.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr index_t host_alignment = 256;  // as CUDA's allocations
inline constexpr index_t huge_page = 2 << 20;

inline bool wants_huge_pages(index_t bytes) { return bytes >= 2 * huge_page; }

/// An offset for the next large array. Arrays that all began on a huge page's boundary would
/// compete for the same cache sets, element by element.
inline index_t next_stagger() {
  static unsigned count = 0;
  const index_t step = 4096 + host_alignment;
  return __atomic_fetch_add(&count, 1U, __ATOMIC_RELAXED) % 16 * step;
}

/// The text after the colon on the first line that starts with `key`, in a file such as
/// /proc/meminfo. Empty if there is no such line.
STRATA_RARE message read_proc_field(const char* path, const char* key) {
  char line[256];
  char value[256] = "";
  if (std::FILE* file = std::fopen(path, "r")) {
    while (*value == '\0' && std::fgets(line, sizeof line, file) != nullptr) {
      if (std::strncmp(line, key, std::strlen(key)) == 0)
        std::sscanf(line, "%*[^:]: %255[^\n]", value);
    }
    std::fclose(file);
  }
  return message(value);
}

inline index_t total_on_host() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }
inline index_t available_on_host() {
  return std::strtol(read_proc_field("/proc/meminfo", "MemAvailable").c_str(), nullptr, 10) * 1024;
}

[[noreturn]] STRATA_RARE void fail_to_allocate_on_host(const char* call, index_t bytes,
                                                       const char* kind) {
  fail<memory_error>(call, ": cannot allocate ", bytes, " bytes of ", kind,
                     " memory; the machine has ", available_on_host(), " free");
}

/// Null if there is no room.
STRATA_RARE char* try_allocate_on_host(index_t bytes) {
  const bool huge = wants_huge_pages(bytes);
  const index_t stagger = huge ? next_stagger() : 0;
  const std::size_t padded = static_cast<std::size_t>(bytes) + static_cast<std::size_t>(stagger);
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? huge_page : host_alignment, padded) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (huge) madvise(memory, padded, MADV_HUGEPAGE);  // only advice, so failure does no harm
#endif
  return static_cast<char*>(memory) + stagger;
}

inline char* allocate_on_host(const char* call, index_t bytes) {
  char* const data = try_allocate_on_host(bytes);
  if (data == nullptr) fail_to_allocate_on_host(call, bytes, "host");
  return data;
}

inline void free_on_host(char* data, index_t bytes) noexcept {
  std::free(wants_huge_pages(bytes) ? data - reinterpret_cast<index_t>(data) % huge_page : data);
}

inline void zero_on_host(char* data, index_t bytes) {
  parallel_for(bytes, team_size(bytes), [&](index_t begin, index_t end) {
    std::memset(data + begin, 0, static_cast<std::size_t>(end - begin));
  });
}

STRATA_RARE void copy_on_host(char* to, const char* from, index_t bytes) {
  parallel_for(bytes, team_size(bytes), [&](index_t begin, index_t end) {
    std::memcpy(to + begin, from + begin, static_cast<std::size_t>(end - begin));
  });
}

}  // namespace strata::inline STRATA_ABI::detail
