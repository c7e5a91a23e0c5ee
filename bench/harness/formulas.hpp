// The arithmetic of the real loops. It takes any window, so Strata and the peers share it.
#pragma once

#include "problem.hpp"

namespace bench {

/// A weighted sum of a cell and its neighbours across faces, edges and corners.
template <class T, class Window>
BENCH_HD T smooth27(const Window& w) {
  const auto faces = w(-1, 0, 0) + w(1, 0, 0) + w(0, -1, 0) + w(0, 1, 0) + w(0, 0, -1) + w(0, 0, 1);
  const auto edges = w(-1, -1, 0) + w(-1, 1, 0) + w(-1, 0, -1) + w(-1, 0, 1) + w(0, -1, -1) +
                     w(0, -1, 1) + w(0, 1, -1) + w(0, 1, 1) + w(1, -1, 0) + w(1, 1, 0) +
                     w(1, 0, -1) + w(1, 0, 1);
  const auto corners = w(-1, -1, -1) + w(-1, -1, 1) + w(-1, 1, -1) + w(-1, 1, 1) + w(1, -1, -1) +
                       w(1, -1, 1) + w(1, 1, -1) + w(1, 1, 1);
  if constexpr (std::is_floating_point_v<T>) {
    return T(0.2) * w(0, 0, 0) + T(0.06) * faces + T(0.03) * edges + T(0.01) * corners;
  } else {
    return static_cast<T>(8 * w(0, 0, 0) + 4 * faces + 2 * edges + corners);
  }
}

/// The sum of the six cells that are R steps from the centre along an axis.
template <int R, class T, class Window>
BENCH_HD T ring(const Window& w) {
  return w(-R, 0, 0) + w(R, 0, 0) + w(0, -R, 0) + w(0, R, 0) + w(0, 0, -R) + w(0, 0, R);
}

/// The next step of the wave equation, with a Laplacian of the eighth order.
template <class T, class Window>
BENCH_HD T wave_step(const Window& w, T last, T speed) {
  const T laplacian = T(-205.0 / 24) * w(0, 0, 0) + T(8.0 / 5) * ring<1, T>(w) -
                      T(1.0 / 5) * ring<2, T>(w) + T(8.0 / 315) * ring<3, T>(w) -
                      T(1.0 / 560) * ring<4, T>(w);
  return 2 * w(0, 0, 0) - last + speed * laplacian;
}

/// Conway's rule, for cells that are 0 or 1.
template <class Window>
BENCH_HD std::uint8_t life_step(const Window& w) {
  const auto around = static_cast<std::uint8_t>(w(-1, -1) + w(-1, 0) + w(-1, 1) + w(0, -1) +
                                                w(0, 1) + w(1, -1) + w(1, 0) + w(1, 1));
  return static_cast<std::uint8_t>((around == 3) | ((around == 2) & (w(0, 0) == 1)));
}

/// The depth, and the discharges along x and y.
struct water {
  double h, hu, hv;
};

/// The flux along a direction in which the discharge is `along`. Its members are those of the
/// depth, of `along` and of `across`.
BENCH_HD inline water flux(double h, double along, double across) {
  const double velocity = along / h;
  return {along, along * velocity + 0.5 * 9.81 * h * h, across * velocity};
}

/// A Lax-Friedrichs step of the shallow water equations.
template <class H, class U, class V>
BENCH_HD water water_step(const H& h, const U& hu, const V& hv) {
  const double rate = 0.05;  // the time step over twice the width of a cell
  const water east = flux(h(0, 1), hu(0, 1), hv(0, 1));
  const water west = flux(h(0, -1), hu(0, -1), hv(0, -1));
  const water north = flux(h(1, 0), hv(1, 0), hu(1, 0));
  const water south = flux(h(-1, 0), hv(-1, 0), hu(-1, 0));
  return {0.25 * (h(0, 1) + h(0, -1) + h(1, 0) + h(-1, 0)) -
              rate * (east.h - west.h + north.h - south.h),
          0.25 * (hu(0, 1) + hu(0, -1) + hu(1, 0) + hu(-1, 0)) -
              rate * (east.hu - west.hu + north.hv - south.hv),
          0.25 * (hv(0, 1) + hv(0, -1) + hv(1, 0) + hv(-1, 0)) -
              rate * (east.hv - west.hv + north.hu - south.hu)};
}

}  // namespace bench
