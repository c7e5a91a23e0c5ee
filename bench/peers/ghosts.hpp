// The exchange of several square fields on a periodic grid of ranks, written with MPI alone.
#pragma once

#include <mpi.h>

namespace bench {

class handwritten_ghosts {
 public:
  static constexpr int count = 10, depth = 2;
  /// The first own cell of each field.
  struct fields {
    double* of[count];
  };

  /// The fields have `n` by `n` own cells, in rows that are `pitch` apart.
  handwritten_ghosts(MPI_Comm cartesian, long n, long pitch, const fields& all);
  handwritten_ghosts(const handwritten_ghosts&) = delete;
  ~handwritten_ghosts();

  void exchange();

 private:
  MPI_Comm comm_;
  long n_, pitch_;
  fields fields_;
  double *staged_ = nullptr, *packed_ = nullptr;  // four messages each; the same memory on the CPU
};

/// Launches an empty kernel, or does nothing without CUDA.
void launch_nothing();

}  // namespace bench
