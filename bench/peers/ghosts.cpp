// Axis by axis, so that corners come along. All fields share one loop or kernel, and one message to
// each neighbour.
#include "ghosts.hpp"

#include <initializer_list>

#include "by_hand.hpp"

namespace bench {

handwritten_ghosts::handwritten_ghosts(MPI_Comm cartesian, long n, long pitch, const fields& all)
    : comm_(cartesian), n_(n), pitch_(pitch), fields_(all) {
  allocate_faces(staged_, packed_, 4L * count * depth * (n + 2L * depth));
}

handwritten_ghosts::~handwritten_ghosts() { free_faces(staged_, packed_); }

void handwritten_ghosts::exchange() {
  const fields all = fields_;
  const long pitch = pitch_;
  double* const b = packed_;
  int rank = 0;
  MPI_Comm_rank(comm_, &rank);
  for (const int axis : {1, 0}) {
    const long rows = axis == 0 ? depth : n_;
    const long columns = axis == 0 ? n_ + 2L * depth : depth;
    const long first = axis == 0 ? -depth : 0;
    const long across = axis == 0 ? pitch : 1;
    const long period = n_ * across;
    const long layer = depth * across;
    const long size = count * rows * columns;
    int before = 0;
    int after = 0;
    MPI_Cart_shift(comm_, axis, 1, &before, &after);
    if (before == rank) {
      for_cells(
          count, rows, columns, EACH(long f, long y, long x) {
            double* const low = all.of[f] + first + y * pitch + x;
            low[-layer] = low[period - layer];
            low[period] = low[0];
          });
      continue;
    }
    for_cells(
        count, rows, columns, EACH(long f, long y, long x) {
          const double* const low = all.of[f] + first + y * pitch + x;
          b[(f * rows + y) * columns + x] = low[0];
          b[size + (f * rows + y) * columns + x] = low[period - layer];
        });
    move_faces(staged_, b, 2 * size);
    MPI_Request requests[4];
    MPI_Irecv(staged_ + 2 * size, static_cast<int>(size), MPI_DOUBLE, after, 2, comm_, requests);
    MPI_Irecv(staged_ + 3 * size, static_cast<int>(size), MPI_DOUBLE, before, 3, comm_,
              requests + 1);
    MPI_Isend(staged_, static_cast<int>(size), MPI_DOUBLE, before, 2, comm_, requests + 2);
    MPI_Isend(staged_ + size, static_cast<int>(size), MPI_DOUBLE, after, 3, comm_, requests + 3);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    move_faces(b + 2 * size, staged_ + 2 * size, 2 * size);
    for_cells(
        count, rows, columns, EACH(long f, long y, long x) {
          double* const low = all.of[f] + first + y * pitch + x;
          low[period] = b[2 * size + (f * rows + y) * columns + x];
          low[-layer] = b[3 * size + (f * rows + y) * columns + x];
        });
  }
}

void launch_nothing() { for_cells(1, 1, 1, EACH(long, long, long){}); }

}  // namespace bench
