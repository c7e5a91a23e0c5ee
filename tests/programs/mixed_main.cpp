// The half of a mixed program that the C++ compiler compiles, with or without STRATA_CUDA.
#include "mixed.hpp"

#ifdef STRATA_CUDA
#define USE_CUDA
#include <strata/compat/nvector.h>

/// Without kernels, vectors still get their values.
template <bool OnlyDevice>
bool vectors_fill() {
  nvector::Vector<int, 2, cudatools::vector<int, OnlyDevice>> v(4, 2, 3);
  const int first = v.view().at(1, 2);
  v.reset(5);
  return first == 4 && v.view().at(1, 2) == 5;
}
#endif

int main() try {
  if (last_of_doubled() != 6 || !cuda_file_works()) return 1;
#ifdef STRATA_CUDA
  if (st::has_gpu() != cuda_file_has_gpu() || copies_repeats() == st::has_gpu()) return 2;
  if (!vectors_fill<false>() || !vectors_fill<true>()) return 5;
  card a({3});
  add_one(a);
  return st::to<st::device>(a).at(2) == 1 ? 0 : 3;
#else
#ifdef PASS_A_VIEW
  add_one({});
#endif
  return !st::has_gpu() && copies_repeats() ? 0 : 2;
#endif
} catch (const st::error&) {
  return 4;
}
