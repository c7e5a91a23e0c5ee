// Axis by axis, so that corners come along, with packed faces. On the GPU they go through pinned
// memory.
#include "halo.hpp"

#include <utility>

#include "by_hand.hpp"

namespace bench {

handwritten_heat::handwritten_heat(MPI_Comm cartesian, long n, double* now, double* next)
    : comm_(cartesian), n_(n), now_(now), next_(next) {
  allocate_faces(staged_, packed_, 4 * (n + 2) * (n + 2));
}

handwritten_heat::~handwritten_heat() { free_faces(staged_, packed_); }

void handwritten_heat::exchange() {
  const long n = n_;
  const long m = n + 2;
  const long face = m * m;
  double* const u = now_;
  double* const b = packed_;
  int rank = 0;
  MPI_Comm_rank(comm_, &rank);
  for (int axis = 0; axis != 3; ++axis) {
    const long across = axis == 0 ? face : axis == 1 ? m : 1;
    const long down = axis == 0 ? m : face;
    const long along = axis == 2 ? m : 1;
    int before = 0;
    int after = 0;
    MPI_Cart_shift(comm_, axis, 1, &before, &after);
    if (before == rank) {
      for_cells(
          1, m, m, EACH(long, long y, long x) {
            double* const line = u + y * down + x * along;
            line[0] = line[n * across];
            line[(n + 1) * across] = line[across];
          });
      continue;
    }
    for_cells(
        1, m, m, EACH(long, long y, long x) {
          b[y * m + x] = u[across + y * down + x * along];
          b[face + y * m + x] = u[n * across + y * down + x * along];
        });
    move_faces(staged_, b, 2 * face);
    const int count = static_cast<int>(face);
    MPI_Request requests[4];
    MPI_Irecv(staged_ + 2 * face, count, MPI_DOUBLE, after, 2, comm_, requests);
    MPI_Irecv(staged_ + 3 * face, count, MPI_DOUBLE, before, 3, comm_, requests + 1);
    MPI_Isend(staged_, count, MPI_DOUBLE, before, 2, comm_, requests + 2);
    MPI_Isend(staged_ + face, count, MPI_DOUBLE, after, 3, comm_, requests + 3);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    move_faces(b + 2 * face, staged_ + 2 * face, 2 * face);
    for_cells(
        1, m, m, EACH(long, long y, long x) {
          u[(n + 1) * across + y * down + x * along] = b[2 * face + y * m + x];
          u[y * down + x * along] = b[3 * face + y * m + x];
        });
  }
}

void handwritten_heat::step() {
  exchange();
  const long m = n_ + 2;
  const double* const u = now_;
  double* const out = next_;
  for_cells(
      n_, n_, n_, EACH(long z, long y, long x) {
        const long i = ((z + 1) * m + y + 1) * m + x + 1;
        out[i] = 0.4 * u[i] +
                 0.1 * (u[i - m * m] + u[i + m * m] + u[i - m] + u[i + m] + u[i - 1] + u[i + 1]);
      });
  std::swap(now_, next_);
}

}  // namespace bench
