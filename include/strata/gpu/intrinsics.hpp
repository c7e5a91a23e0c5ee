// Wrappers for the special GPU instructions that kernels use. Each has a plain equivalent for older
// GPUs and for the tests that run kernels on the CPU. Needs no standard header.
#pragma once

#include "../plan/body.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Aligned bytes that one instruction loads or stores.
template <int Bytes>
struct __attribute__((may_alias, aligned(Bytes))) gpu_vector {
  unsigned_t<lesser(Bytes, 4)> words[(Bytes + 3) / 4];
};

/// An unsigned integer of Bytes bytes, through which any memory may be read.
template <int Bytes>
struct aliasing_unsigned {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from an alias
  typedef unsigned_t<Bytes> __attribute__((may_alias)) type;
};

/// Returns 0. The compiler does not know that, but the GPU's assembler does.
STRATA_DEVICE unsigned opaque_zero() {
  unsigned zero = 0;
#ifdef __CUDA_ARCH__
  asm("mov.u32 %0, 0;" : "=r"(zero));
#endif
  return zero;
}

/// Asks for the memory at an address to be brought into the cache, and does not wait for it.
STRATA_DEVICE void prefetch_line([[maybe_unused]] const char* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

/// The four bytes from number `first` on, which is below 4, of two neighbouring words.
STRATA_DEVICE unsigned bytes_from(unsigned low, unsigned high, unsigned first) {
#ifdef __CUDA_ARCH__
  return __byte_perm(low, high, 0x3210 + 0x1111 * first);
#else
  return static_cast<unsigned>((static_cast<unsigned long>(high) << 32 | low) >> 8 * first);
#endif
}

/// The number of binary digits in a number that is not negative.
STRATA_DEVICE int bits_for(int number) {
#ifdef __CUDA_ARCH__
  return 32 - __clz(number);
#else
  return number == 0 ? 0 : 32 - __builtin_clz(number);
#endif
}

/// Divides a number from 0 to 2^20 by a positive one, in fewer instructions than `/` takes.
STRATA_HD inline int small_quotient(int number, int divisor) {
#ifdef __CUDA_ARCH__
  return static_cast<int>(
      __fdividef(static_cast<float>(number) + 0.5F, static_cast<float>(divisor)));
#else
  return number / divisor;
#endif
}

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
