// Diffuses heat on a periodic cube, and checks the decay of a Fourier mode against theory. One
// source for both back ends.
#include <cmath>
#include <iostream>
#include <numbers>
#include <strata/strata.hpp>
#include <utility>

namespace st = strata;

using cube = st::array<double, 3, st::device>;

constexpr st::index_t n = 64;
constexpr int steps = 50;
constexpr int kz = 1, ky = 2, kx = 3;  // the mode

struct progress {
  double greatest_change, sum_of_squares;
};

/// One pass writes the next field and measures it.
progress step(cube& next, const cube& now) {
  const auto combine = STRATA_FN((progress a, progress b) {
    return progress{std::fmax(a.greatest_change, b.greatest_change),
                    a.sum_of_squares + b.sum_of_squares};
  });
  return st::reduce(progress{0, 0}, combine, st::discard(next), st::windows(now, 1, st::edge::wrap),
                    STRATA_FN((double& u, auto w) {
                      const double around = w(-1, 0, 0) + w(1, 0, 0) + w(0, -1, 0) + w(0, 1, 0) +
                                            w(0, 0, -1) + w(0, 0, 1);
                      const double change = 0.1 * (around - 6 * w(0, 0, 0));
                      u = w(0, 0, 0) + change;
                      return progress{std::abs(change), u * u};
                    }));
}

bool is_close(double a, double b) { return std::abs(a - b) <= 1e-10 * std::abs(b); }

int main() try {
  cube u({n, n, n}, st::uninitialized);
  cube next(u.shape(), st::uninitialized);
  st::foreach(
      st::discard(u), st::indices, STRATA_FN((double& value, st::coords<3> at) {
        value = std::cos(2 * std::numbers::pi * double(kz * at[0] + ky * at[1] + kx * at[2]) / n);
      }));
  const cube start = st::to<st::device>(u);

  double shrink = 1;
  for (const int k : {kz, ky, kx}) shrink -= 0.4 * std::pow(std::sin(std::numbers::pi * k / n), 2);

  bool right = true;
  double amplitude = 1;
  for (int i = 0; i < steps; ++i) {
    const progress p = step(next, u);
    std::swap(u, next);
    right = right && is_close(p.greatest_change, amplitude * (1 - shrink));
    amplitude *= shrink;
    right = right && is_close(p.sum_of_squares, amplitude * amplitude * double(u.size()) / 2);
  }
  right = right && st::max(st::abs(u - amplitude * start)) < 1e-12;

  std::cout << "After " << steps << " steps on the " << (st::has_gpu() ? "GPU" : "CPU")
            << " the amplitude is " << st::max(u) << ", and theory gives " << amplitude << ": "
            << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << "heat: " << e.what() << '\n';
  return 1;
}
