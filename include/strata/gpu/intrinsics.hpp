// Wrappers for the special GPU instructions that kernels use. Each has a plain equivalent for older
// GPUs and for the tests that run kernels on the CPU. Needs no standard header.
#pragma once

#include "../core/config.hpp"

namespace strata::inline STRATA_ABI::detail {

STRATA_DEVICE unsigned reverse_bytes(unsigned word) {
#ifdef __CUDA_ARCH__
  return __byte_perm(word, 0, 0x0123);
#else
  return __builtin_bswap32(word);
#endif
}

/// Starts to copy 16 aligned bytes from global to shared memory, bypassing the registers.
STRATA_DEVICE void async_copy_16(char* shared, const char* global) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const auto to = static_cast<unsigned>(__cvta_generic_to_shared(shared));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(global) : "memory");
#else
  struct __attribute__((may_alias, aligned(16))) bytes {
    unsigned words[4];
  };
  *reinterpret_cast<bytes*>(shared) = *reinterpret_cast<const bytes*>(global);
#endif
}

/// Likewise for 4 bytes.
STRATA_DEVICE void async_copy_4(char* shared, const char* global) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const auto to = static_cast<unsigned>(__cvta_generic_to_shared(shared));
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(global) : "memory");
#else
  STRATA_BUILTIN(memcpy)(shared, global, 4);
#endif
}

/// Whether a condition holds for all the active threads of this warp.
STRATA_DEVICE bool holds_for_warp(bool condition) {
#ifdef __CUDA_ARCH__
  return __all_sync(__activemask(), condition) != 0;
#else
  return condition;
#endif
}

/// Waits for the copies that this thread started.
STRATA_DEVICE void wait_for_async_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

}  // namespace strata::inline STRATA_ABI::detail
