// The time steps of the evolve cases in plain pointers: what a hand-written kernel or loop does for
// one cell of a dense array. They also check Strata's results.
#pragma once

#include <cmath>

#include "formulas.hpp"

namespace bench {

/// A step of the heat equation. `u` reads at offsets from the cell, as a window does.
template <class T, int N, class Window>
BENCH_HD T heat_step(const Window& u) {
  if constexpr (N == 2) {
    return T(0.2) * (u(0, 0) + u(-1, 0) + u(1, 0) + u(0, -1) + u(0, 1));
  } else {
    return T(0.4) * u(0, 0, 0) + T(0.1) * (u(-1, 0, 0) + u(1, 0, 0) + u(0, -1, 0) + u(0, 1, 0) +
                                           u(0, 0, -1) + u(0, 0, 1));
  }
}

/// A staggered scheme has a field at the cells, two at their faces, and a fixed one. The faces read
/// one cell after their own, and `at_cell` one before. This one is for electromagnetic waves.
template <class T>
struct yee_scheme {
  BENCH_HD static T x_face(T last, const auto& e, const auto&) {
    return last - T(0.5) * (e(1, 0) - e(0, 0));
  }
  BENCH_HD static T y_face(T last, const auto& e, const auto&) {
    return last + T(0.5) * (e(0, 1) - e(0, 0));
  }
  BENCH_HD static T at_cell(T last, const auto& hx, const auto& hy, T speed) {
    return last + speed * (hy(0, 0) - hy(0, -1) - hx(0, 0) + hx(-1, 0));
  }
};

/// The local-inertial flood scheme. The fixed field is the bed.
template <class T>
struct flood_scheme {
  BENCH_HD static T flow(T last, T depth0, T depth1, T bed0, T bed1) {
    const T rate = T(0.01);  // the time step over the width of a cell
    const T depth = std::fmax(depth0 + bed0, depth1 + bed1) - std::fmax(bed0, bed1);
    if (depth < T(1e-3)) return 0;
    const T pushed = last - T(9.81) * rate * depth * (depth1 + bed1 - depth0 - bed0);
    return pushed / (1 + T(0.002) * std::fabs(last) / (depth * depth * std::cbrt(depth)));
  }
  BENCH_HD static T x_face(T last, const auto& h, const auto& z) {
    return flow(last, h(0, 0), h(0, 1), z(0, 0), z(0, 1));
  }
  BENCH_HD static T y_face(T last, const auto& h, const auto& z) {
    return flow(last, h(0, 0), h(1, 0), z(0, 0), z(1, 0));
  }
  BENCH_HD static T at_cell(T last, const auto& qx, const auto& qy, T) {
    return last + T(0.01) * (qx(0, -1) - qx(0, 0) + qy(-1, 0) - qy(0, 0));
  }
};

/// The neighbours of a cell in a square or a cube of that side, which may wrap around.
template <class T, bool Wraps = false>
struct dense_window {
  BENCH_HD index_t moved(index_t index, int by) const {
    index += by;
    return !Wraps || by == 0 ? index : index < 0 ? side - 1 : index == side ? 0 : index;
  }
  BENCH_HD T operator()(int di, int dj, int dk) const {
    return data[(moved(i, di) * side + moved(j, dj)) * side + moved(k, dk)];
  }
  BENCH_HD T operator()(int dj, int dk) const { return (*this)(0, dj, dk); }

  const T* data;
  index_t side, i, j, k;
};

template <class T, int N, bool Wraps>
struct plain_heat {
  BENCH_HD void operator()(index_t i, index_t j, index_t k) const {
    const auto is_inner = [&](index_t index) { return index > 0 && index + 1 < side; };
    const bool is_called = Wraps || (is_inner(j) && is_inner(k) && (N == 2 || is_inner(i)));
    const dense_window<T, Wraps> u{from, side, i, j, k};
    to[(i * side + j) * side + k] = is_called ? heat_step<T, N>(u) : u(0, 0, 0);
  }

  T* to;
  const T* from;
  index_t side;
};

/// One of the two loops of a staggered scheme. Each updates its fields in place.
template <class T, class Scheme, bool AtFaces>
struct plain_staggered {
  BENCH_HD void operator()(index_t, index_t j, index_t k) const {
    const index_t at = j * side + k;
    const auto around = [&](const T* field) { return dense_window<T>{field, side, 0, j, k}; };
    if (AtFaces && j + 1 < side && k + 1 < side) {
      const T next_x = Scheme::x_face(x[at], around(cells), around(fixed));
      const T next_y = Scheme::y_face(y[at], around(cells), around(fixed));
      x[at] = next_x;
      y[at] = next_y;
    }
    if (!AtFaces && j > 0 && k > 0)
      cells[at] = Scheme::at_cell(cells[at], around(x), around(y), fixed[at]);
  }

  T *cells, *x, *y;
  const T* fixed;
  index_t side;
};

}  // namespace bench
