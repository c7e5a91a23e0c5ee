// The text that comes before a formula compiled for the CPU: Strata's inner loops, and the names
// that CUDA has built in, so that one formula compiles for both.
#pragma once

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <algorithm>
#include <cstdint>

#include "../../../include/strata/cpu/inner_loops.hpp"
#include "common.hpp"

#ifndef __device__
#define __host__
#define __device__
#define __forceinline__ inline
#endif

// As on the GPU, these prefer a number to NaN.

template <class T, class U>
constexpr auto min(T a, U b) {
  return b < a || a != a ? b : a;
}
template <class T, class U>
constexpr auto max(T a, U b) {
  return a < b || a != a ? b : a;
}

namespace strata::inline STRATA_ABI::detail::generated {

/// What the compiled library exports. Its layout must match `cpu_code` in jit/backend_api.hpp.
struct entries {
  bool (*strided)(const void*, const cursor*, index_t, index_t);
  void (*dense)(const void*, const cursor*, index_t, index_t, bool);
};

template <class Body>
using versions =
    multiversioned<dense_rows<Body>, const void*, const cursor*, index_t, index_t, bool>;

}  // namespace strata::inline STRATA_ABI::detail::generated
