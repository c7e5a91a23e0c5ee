// Heat on a periodic grid of ranks, written with MPI alone.
#pragma once

#include <mpi.h>

namespace bench {

class handwritten_heat {
 public:
  /// `now` and `next` are cubes of `n` cells along each axis and one more on each side.
  handwritten_heat(MPI_Comm cartesian, long n, double* now, double* next);
  handwritten_heat(const handwritten_heat&) = delete;
  ~handwritten_heat();

  void exchange();
  void step();

 private:
  MPI_Comm comm_;
  long n_;
  double *now_, *next_;
  double *staged_ = nullptr, *packed_ = nullptr;  // four faces each; the same memory on the CPU
};

}  // namespace bench
