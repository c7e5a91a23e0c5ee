// Detects the kind of build (with or without CUDA, by nvcc or another compiler) and defines the
// macros that depend on it, the index type and a few integer helpers. Needs no other header.
//
// Comments throughout call the CPU and the GPU the two *sides*.
#pragma once

// Each of these refusals is the name of a missing header, because that stops the compiler at once.
// After an #error, a C++ compiler would go on to print a thousand more.
// clang-format off
#if __cplusplus < 202002L
#include <Strata needs C++20, so compile with -std=c++20>
#elif defined(__CUDACC_VER_MAJOR__) && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1204
#include <Strata needs CUDA 12.4 or later>
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#include <Strata needs a GPU of sm_70 or later, so name yours, as with -arch=sm_70, gpu_arch in Meson or CMAKE_CUDA_ARCHITECTURES>
#endif
// clang-format on

#if defined(__CUDACC__) && !defined(STRATA_CUDA)
#define STRATA_CUDA 1
#endif

// Everything but the errors lives in the inline namespace STRATA_ABI, so that files which disagree
// on what device memory is cannot exchange Strata's types.
#ifdef STRATA_CUDA
#define STRATA_ABI with_cuda
#else
#define STRATA_ABI cpu_only
#endif

// A function that launches a kernel has one body under nvcc and another elsewhere. Such functions
// are also in the inline namespace STRATA_BUILD, so that the linker keeps the two bodies apart.
#ifdef __CUDACC__
#define STRATA_BUILD by_nvcc
#define STRATA_HD __host__ __device__
#define STRATA_DEVICE __device__ __forceinline__
#else
#define STRATA_BUILD by_cxx
#define STRATA_HD
#define STRATA_DEVICE inline
#endif

#ifdef __CUDA_ARCH__
#define STRATA_CONSTANT __device__ constexpr
#define STRATA_BUILTIN(name) ::name
#define STRATA_UNROLL _Pragma("unroll")
#define STRATA_ROLLED _Pragma("unroll 1")
#else
#define STRATA_CONSTANT inline constexpr
#define STRATA_BUILTIN(name) __builtin_##name
#define STRATA_UNROLL
#define STRATA_ROLLED
#endif

// Goes before a `__host__ __device__` template that calls a function which exists on one side only.
// It turns off nvcc's complaint about that call.
#ifdef __CUDACC__
#define STRATA_ANY_SIDE _Pragma("nv_exec_check_disable")
#else
#define STRATA_ANY_SIDE
#endif

// Users compile the planner again in every file, and at -O3 most of that time would go to inlining,
// unrolling and vectorising its short loops. These two macros keep a function out of line.
// STRATA_PLAIN also turns off the loop optimisations. STRATA_RARE compiles for size, and suits code
// that runs rarely or only before long work. The attribute `cold` would not do, because it makes
// the compiler optimise the user's code around the call for size too.
#if defined(__clang__) || !defined(__OPTIMIZE__)
#define STRATA_RARE __attribute__((noinline)) inline
#define STRATA_PLAIN __attribute__((noinline)) inline
#else
#define STRATA_RARE __attribute__((noinline, optimize("Os"))) inline
#define STRATA_PLAIN                                                                           \
  __attribute__((noinline, optimize("no-tree-vectorize", "no-peel-loops", "no-unswitch-loops", \
                                    "no-split-loops", "no-tree-loop-distribute-patterns"))) inline
#endif

// Clang's `flatten` inlines only one level of calls, so each level of a stencil must ask for it.
#if defined(__clang__) && !defined(__CUDACC__)
#define STRATA_FLAT __attribute__((flatten))
#else
#define STRATA_FLAT
#endif

// A function's symbol does not include its return type. The ABI tag adds STRATA_ABI to the symbol
// of a user's function that only returns one of Strata's types.
#ifdef __CUDACC_RTC__
#define STRATA_ABI_TAG
#else
#define STRATA_ABI_TAG __attribute__((abi_tag))
#endif

namespace strata {
inline namespace STRATA_ABI STRATA_ABI_TAG {

/// The type of extents, indices and strides.
using index_t = long;
static_assert(sizeof(index_t) == 8, "Strata needs a 64-bit POSIX platform.");

namespace detail {

inline constexpr int max_rank = 8;
inline constexpr index_t max_index = 0x7fffffffffffffff;

/// Makes a `static_assert` fail only when its template is instantiated.
template <class...>
inline constexpr bool never = false;

// These replace std::min, std::max and their like: NVRTC has no <algorithm>, and nvcc takes long to
// read that header.
template <class T>
STRATA_HD constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
STRATA_HD constexpr T greater(T a, T b) {
  return a < b ? b : a;
}
STRATA_HD constexpr index_t magnitude(index_t a) { return a < 0 ? -a : a; }
STRATA_HD constexpr index_t divide_up(index_t a, index_t b) { return (a + b - 1) / b; }
STRATA_HD constexpr index_t round_up(index_t a, index_t b) { return divide_up(a, b) * b; }
STRATA_HD constexpr bool is_power_of_two(index_t a) { return (a & (a - 1)) == 0; }

template <class T>
STRATA_HD constexpr T clamped(T a, T low, T high) {
  return greater(low, lesser(a, high));
}

template <class T>
STRATA_HD constexpr void swap_values(T& a, T& b) {
  const T old = a;
  a = b;
  b = old;
}

}  // namespace detail
}  // namespace STRATA_ABI
}  // namespace strata
