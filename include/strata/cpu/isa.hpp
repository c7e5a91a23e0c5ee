// Compiles an inner loop for several x86 vector instruction sets, and picks the best one that the
// processor has at run time. Other processors get one version.
#pragma once

#include "../plan/body.hpp"

// STRATA_VECTORISED inlines all that a function calls, and vectorises it even at -O2, where GCC
// does little of that. Peeling unrolls the user's short loops, as -O3 does. Multiplies and adds are
// fused only if the user's flags allow it, or results would differ from the user's own loops.
// STRATA_INDEPENDENT promises that no iteration of the next loop depends on another.
#if defined(__clang__)
#define STRATA_VECTORISED __attribute__((flatten))
#define STRATA_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#elif defined(__FMA__) || !defined(__x86_64__)
#define STRATA_VECTORISED                                                       \
  __attribute__((flatten, optimize("tree-vectorize", "vect-cost-model=dynamic", \
                                   "version-loops-for-strides", "peel-loops", "align-loops=32")))
#define STRATA_INDEPENDENT _Pragma("GCC ivdep")
#else
#define STRATA_VECTORISED                                                                         \
  __attribute__((                                                                                 \
      flatten, optimize("tree-vectorize", "vect-cost-model=dynamic", "version-loops-for-strides", \
                        "peel-loops", "align-loops=32", "fp-contract=off")))
#define STRATA_INDEPENDENT _Pragma("GCC ivdep")
#endif

// GCC unrolls a short loop of constant length before it vectorises, and may then leave it scalar.
#ifdef __clang__
#define STRATA_KEEP_LOOP
#else
#define STRATA_KEEP_LOOP _Pragma("GCC unroll 1")
#endif

#define STRATA_INLINE __attribute__((always_inline)) inline

#ifdef __x86_64__
#define STRATA_AVX2 __attribute__((target("avx2")))
#define STRATA_AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))
#endif

namespace strata::inline STRATA_ABI::detail {

inline constexpr int cache_line = 64;

enum class isa { baseline, avx2, avx512 };

template <class T, int Bytes>
struct vector_of {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops these attributes from an alias
  typedef T type __attribute__((vector_size(Bytes), may_alias));
};

/// `stream_line` stores an aligned cache line without reading it first or keeping it in the cache.
template <isa>
struct instructions;

#ifdef __x86_64__

/// Whether an instruction set has the shuffles that make gathering at a constant stride faster.
template <isa Set>
inline constexpr bool has_shuffles = Set != isa::baseline;

inline isa best_isa() {
  static const isa best = [] {
    __builtin_cpu_init();
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return avx512 ? isa::avx512 : __builtin_cpu_supports("avx2") ? isa::avx2 : isa::baseline;
  }();
  return best;
}

// In assembly, because <immintrin.h> alone takes longer to compile than all of Strata.
#define STRATA_INSTRUCTIONS(set, target, bytes, store, registers)     \
  template <>                                                         \
  struct instructions<isa::set> {                                     \
    target static void stream_line(char* to, const char* from) {      \
      using vector = vector_of<long, bytes>::type;                    \
      for (int i = 0; i < cache_line; i += (bytes)) {                 \
        asm(store " %1, %0"                                           \
            : "=m"(*reinterpret_cast<vector*>(to + i))                \
            : registers(*reinterpret_cast<const vector*>(from + i))); \
      }                                                               \
    }                                                                 \
  };
STRATA_INSTRUCTIONS(baseline, , 16, "movntdq", "x")
STRATA_INSTRUCTIONS(avx2, STRATA_AVX2, 32, "vmovntdq", "x")
STRATA_INSTRUCTIONS(avx512, STRATA_AVX512, 64, "vmovntdq", "v")
#undef STRATA_INSTRUCTIONS

/// Makes this thread's streamed lines visible to the others.
inline void finish_streaming() { asm volatile("sfence" ::: "memory"); }

#else

template <isa>
inline constexpr bool has_shuffles = true;

inline isa best_isa() { return isa::baseline; }

template <>
struct instructions<isa::baseline> {
  static void stream_line(char* to, const char* from) { memcpy_fixed<cache_line>(to, from); }
};

inline void finish_streaming() {}

#endif

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpass-failed"  // inner_loops.hpp's loops end up here
#endif

/// Compiles `Loop::run<Set>(args...)` once for each instruction set, with all that it calls
/// inlined. `compiled_for` returns the version to call.
template <class Loop, class... Args>
struct multiversioned {
  using pointer = void (*)(Args...);

  /// Does nothing. GCC flattens only callees that it has already compiled, and when it orders its
  /// work it overlooks calls from STRATA_INLINE functions. This call, which is never made, shows
  /// it the user's function. Without it, a long stencil may be left out of line and not vectorised.
  static void mention_calls([[maybe_unused]] Args... args) {
    if constexpr (requires { Loop::call_once(args...); }) {
      bool is_made = false;  // NOLINT(misc-const-correctness): a constant would hide the call
      if (is_made) Loop::call_once(args...);
    }
  }

  STRATA_VECTORISED static void baseline(Args... args) {
    mention_calls(args...);
    Loop::template run<isa::baseline>(args...);
  }
#ifdef __x86_64__
  STRATA_AVX2 STRATA_VECTORISED static void avx2(Args... args) {
    mention_calls(args...);
    Loop::template run<isa::avx2>(args...);
  }
  STRATA_AVX512 STRATA_VECTORISED static void avx512(Args... args) {
    mention_calls(args...);
    Loop::template run<isa::avx512>(args...);
  }
#endif

  // Unoptimised code gains nothing from wider vectors, and compiles faster without them.
#if defined(__x86_64__) && defined(__OPTIMIZE__)
  static pointer compiled_for(isa set) {
#if defined(__clang__) && !defined(__FMA__)
    // AVX-512 brings fused multiply-adds, which clang cannot be kept from in one function. The
    // bits of a result would then depend on the layout.
    return compiled_up_to_avx2(set);
#else
    return set == isa::avx512 ? avx512 : set == isa::avx2 ? avx2 : baseline;
#endif
  }
  static pointer compiled_up_to_avx2(isa set) { return set == isa::baseline ? baseline : avx2; }
#else
  static pointer compiled_up_to_avx2(isa) { return baseline; }
  static pointer compiled_for(isa) { return baseline; }
#endif
};

#ifdef __clang__
#pragma clang diagnostic pop
#endif

}  // namespace strata::inline STRATA_ABI::detail
