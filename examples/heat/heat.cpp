// Diffuses heat on a periodic cube, and checks the decay of a Fourier mode against theory. It runs
// call by call and then through a graph, which must give the same bits. One source for both back
// ends.
#include <chrono>
#include <cmath>
#include <cstring>
#include <iostream>
#include <numbers>
#include <strata/strata.hpp>

namespace st = strata;

constexpr st::index_t n = 32;
constexpr int steps = 50;              // even, so that the field ends where it began
constexpr int kz = 1, ky = 2, kx = 3;  // the mode

struct progress {
  double greatest_change, sum_of_squares;
};

using cube = st::array<double, 3, st::device>;
using history = st::array<progress, 1, st::device>;

/// One pass writes the next field and measures it.
void step(const st::stream& s, st::view<progress, 0, st::device> out, cube& next, const cube& now) {
  const auto combine = STRATA_FN((progress a, progress b) {
    return progress{std::fmax(a.greatest_change, b.greatest_change),
                    a.sum_of_squares + b.sum_of_squares};
  });
  st::reduce_into(s, out, progress{0, 0}, combine, st::discard(next),
                  // NOLINTNEXTLINE(performance-unnecessary-value-param): inlined, so not copied
                  st::windows(now, 1, st::edge::wrap), STRATA_FN((double& u, auto w) {
                    const double around = w(-1, 0, 0) + w(1, 0, 0) + w(0, -1, 0) + w(0, 1, 0) +
                                          w(0, 0, -1) + w(0, 0, 1);
                    const double change = 0.1 * (around - 6 * w(0, 0, 0));
                    u = w(0, 0, 0) + change;
                    return progress{std::abs(change), u * u};
                  }));
}

struct simulation {
  void run(const st::stream& s, const cube& start) {
    st::copy(s, u, start);
    for (int i = 0; i < steps; i += 2) {
      step(s, measured.slice(i), spare, u);
      step(s, measured.slice(i + 1), u, spare);
    }
  }

  cube u{{n, n, n}}, spare{{n, n, n}};
  history measured{{steps}};
};

/// The best of a few runs.
template <class Run>
double microseconds_a_step(const Run& run) {
  using clock = std::chrono::steady_clock;
  std::chrono::duration<double, std::micro> best = std::chrono::hours(1);
  for (int i = 0; i < 5; ++i) {
    const auto begin = clock::now();
    run();
    st::sync();
    best = std::min<decltype(best)>(best, clock::now() - begin);
  }
  return best.count() / steps;
}

template <class Array>
bool same_bits(const Array& a, const Array& b) {
  const auto bytes = static_cast<std::size_t>(a.size()) * sizeof(*a.data());
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits are what is compared
  return std::memcmp(st::to<st::host>(a).data(), st::to<st::host>(b).data(), bytes) == 0;
}

bool is_close(double a, double b) { return std::abs(a - b) <= 1e-10 * std::abs(b); }

int main() try {
  cube start({n, n, n}, st::uninitialized);
  st::foreach(
      st::discard(start), st::indices, STRATA_FN((double& value, st::coords<3> at) {
        value = std::cos(2 * std::numbers::pi * double(kz * at[0] + ky * at[1] + kx * at[2]) / n);
      }));

  const st::stream s;
  simulation direct;
  simulation replayed;
  const st::graph all_steps([&](st::stream& on) { replayed.run(on, start); });
  const double by_calls = microseconds_a_step([&] { direct.run(s, start); });
  const double by_graph = microseconds_a_step([&] { all_steps.launch(s); });
  bool right = same_bits(direct.u, replayed.u) && same_bits(direct.measured, replayed.measured);

  double shrink = 1;
  for (const int k : {kz, ky, kx}) shrink -= 0.4 * std::pow(std::sin(std::numbers::pi * k / n), 2);
  double amplitude = 1;
  for (const progress& p : st::to<st::host>(direct.measured)) {
    right = right && is_close(p.greatest_change, amplitude * (1 - shrink));
    amplitude *= shrink;
    right = right && is_close(p.sum_of_squares, amplitude * amplitude * double(start.size()) / 2);
  }
  right = right && st::max(st::abs(direct.u - amplitude * start)) < 1e-12;

  std::cout << "After " << steps << " steps on the " << (st::has_gpu() ? "GPU" : "CPU")
            << " the amplitude is " << st::max(direct.u) << ", and theory gives " << amplitude
            << ": " << (right ? "right" : "WRONG") << "\nA step took " << by_calls
            << " us call by call, and " << by_graph << " us through a graph.\n";
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << "heat: " << e.what() << '\n';
  return 1;
}
