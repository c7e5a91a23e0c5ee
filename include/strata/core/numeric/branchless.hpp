// The CPU's mathematical functions of floats and doubles. They are inline, and need no branch that
// a compiler cannot remove, so a loop that calls them vectorises. They use only operations that
// IEEE 754 defines exactly, so vector and scalar code give the same bits. They never set errno.
//
// glibc's libmvec cannot serve. Its routines round differently from each other and from libm. To
// send every call to just one of them would take GCC, since clang ignores `declare simd`, and a
// recent glibc, since older ones lack most of these functions, and all of them on aarch64.
//
// scripts/fit_polynomials.py computes the coefficients and the split constants.
#pragma once

#include "real.hpp"

// The GPU has CUDA's functions. Flags such as -ffast-math let the compiler reorder sums or assume
// that there are no NaNs, which would break these functions, so the C library's are used then too.
#if defined(__CUDA_ARCH__) || defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || \
    (defined(__GCC_IEC_559) && __GCC_IEC_559 == 0)
#define STRATA_HAS_BRANCHLESS 0
#else
#define STRATA_HAS_BRANCHLESS 1
#endif

// A call that is left out of line keeps a loop from vectorising.
#if STRATA_HAS_BRANCHLESS && defined(__OPTIMIZE__)
#define STRATA_MATH __attribute__((always_inline)) inline
#else
#define STRATA_MATH inline
#endif

#if STRATA_HAS_BRANCHLESS

// Clang defines no macro for some flags that reorder sums, but it can turn them off.
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wignored-pragmas"
#pragma float_control(precise, on, push)
#pragma clang fp contract(off) reassociate(off)
#endif

#include "branchless/arcs.hpp"
#include "branchless/power.hpp"
#include "branchless/trigonometry.hpp"

#ifdef __clang__
#pragma float_control(pop)
#pragma clang diagnostic pop
#endif

#endif
