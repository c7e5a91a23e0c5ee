// The half of a mixed program that nvcc compiles.
#include "mixed.hpp"

bool cuda_file_works() { return last_of_doubled() == 6 && copies_repeats(); }
bool cuda_file_has_gpu() { return st::has_gpu(); }

void add_one(st::view<int, 1, st::device> v) {
  st::foreach(v, STRATA_FN((int& x) { ++x; }));
}
