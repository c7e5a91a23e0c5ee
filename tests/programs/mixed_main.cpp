// The half of a mixed program that the C++ compiler compiles, with or without STRATA_CUDA.
#include "mixed.hpp"

int main() try {
  if (last_of_doubled() != 6 || !cuda_file_works()) return 1;
#ifdef STRATA_CUDA
  if (st::has_gpu() != cuda_file_has_gpu() || copies_with_gaps() == st::has_gpu()) return 2;
  card a({3});
  add_one(a);
  return st::to<st::device>(a).at(2) == 1 ? 0 : 3;
#else
#ifdef PASS_A_VIEW
  add_one({});
#endif
  return !st::has_gpu() && copies_with_gaps() ? 0 : 2;
#endif
} catch (const st::error&) {
  return 4;
}
