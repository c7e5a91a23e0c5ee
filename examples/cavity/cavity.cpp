// Flow in a square box whose lid slides, at Reynolds number 100, on a staggered grid. Artificial
// compressibility drives it to its steady state. One source for the GPU and the CPU, and with
// WITH_MPI defined for several ranks.
#include <charconv>
#include <fstream>
#include <iostream>
#include <strata/grid.hpp>
#ifdef WITH_MPI
#include <strata/mpi.hpp>
#endif

namespace st = strata;
namespace fs = std::filesystem;
using field = st::field<double, 2, st::device>;

constexpr double viscosity = 0.01;  // the box and the lid's speed are 1

struct flow {
  explicit flow(const st::grid<2>& g)
      : p(g, {.name = "p"}),
        u(g, {.name = "u", .faces = {1}}),
        v(g, {.name = "v", .faces = {0}}),
        next_u(g, {.faces = {1}}),
        next_v(g, {.faces = {0}}) {
    // The fluid sticks to the walls. The velocity through each wall is on it, and stays zero.
    u.set_wall(0, st::side::both, st::wall::odd);
    v.set_wall(1, st::side::both, st::wall::odd);
  }

  field p, u, v, next_u, next_v;
};

/// The momentum of one component after a step. `a` and `b` are the steps along it and across it.
template <int Axis>
struct advance {
  template <class Window>
  STRATA_HD static double at(const Window& w, int a, int b) {
    return Axis == 0 ? w(a, b) : w(b, a);
  }

  template <class Own, class Other, class Pressure>
  STRATA_HD void operator()(double& next, const Own& own, const Other& other,
                            const Pressure& p) const {
    const double here = at(own, 0, 0);
    const double ahead = (here + at(own, 1, 0)) / 2;
    const double behind = (here + at(own, -1, 0)) / 2;
    const double above = (here + at(own, 0, 1)) * (at(other, -1, 1) + at(other, 0, 1)) / 4;
    const double below = (here + at(own, 0, -1)) * (at(other, -1, 0) + at(other, 0, 0)) / 4;
    const double flux =
        ahead * ahead - behind * behind + above - below + at(p, 0, 0) - at(p, -1, 0);
    const double around = at(own, 1, 0) + at(own, -1, 0) + at(own, 0, 1) + at(own, 0, -1);
    next = here + dt / h * (viscosity / h * (around - 4 * here) - flux);
  }

  double dt, h;
};

void take_step(flow& f, double dt, double h) {
  st::update_ghosts(1, f.u, f.v);
  st::foreach(f.p.points(), f.p, st::windows(f.u, 1), st::windows(f.v, 1),
              STRATA_FN((double& p, const auto& u, const auto& v) {
                p -= dt / h * (u(0, 1) - u(0, 0) + v(1, 0) - v(0, 0));
              }));
  auto pressure = st::begin_update_ghosts(1, f.p);
  // The mean of the top row and its ghosts is the lid's speed.
  st::foreach(f.u.points().grown({1, 0}).wall(0, st::side::high), f.u,
              STRATA_FN((double& ghost) { ghost += 2; }));
  pressure.wait();
  st::foreach(f.u.points().inner({0, 1}), st::discard(f.next_u), st::windows(f.u, 1),
              st::windows(f.v, 1), st::windows(f.p, 1), advance<1>{dt, h});
  st::foreach(f.v.points().inner({1, 0}), st::discard(f.next_v), st::windows(f.v, 1),
              st::windows(f.u, 1), st::windows(f.p, 1), advance<0>{dt, h});
  f.u.swap_values(f.next_u);
  f.v.swap_values(f.next_v);
}

/// Brighter is faster, and the dark bands are streamlines. The lid is at the top.
void draw(const fs::path& path, const st::array<double, 2>& u, const st::array<double, 2>& v) {
  const st::index_t n = u.extent(0);
  std::ofstream out(path, std::ios::binary);
  out << "P6\n" << n << ' ' << n << "\n255\n";
  std::vector<double> stream_function(n);
  for (st::index_t j = n - 1; j >= 0; --j) {
    for (st::index_t i = 0; i != n; ++i) {
      const double along = (u(j, i) + u(j, i + 1)) / 2;
      const double speed = std::sqrt(std::min(std::hypot(along, (v(j, i) + v(j + 1, i)) / 2), 1.0));
      stream_function[i] += along / double(n);
      const double shade = 0.85 + 0.15 * std::cos(500 * stream_function[i]);
      for (const double channel : {30 + 225 * speed * speed, 40 + 200 * speed, 150 - 60 * speed})
        out.put(static_cast<char>(static_cast<int>(channel * shade)));
    }
  }
  if (!out.flush()) throw std::runtime_error("cannot write " + path.string());
}

int count_in(const std::string& text) {
  int count = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, problem] = std::from_chars(text.data(), end, count);
  if (stop != end || problem != std::errc() || count < 0)
    throw std::invalid_argument("a count must be a whole number, not " + text);
  return count;
}

void simulate(const std::vector<std::string>& words) {
  if (words.size() != 3 && words.size() != 4)
    throw std::invalid_argument("usage: cavity DIRECTORY CELLS STEPS [CHECKPOINT]");
  const fs::path directory = words[0];
  const int n = count_in(words[1]);
  const int steps = count_in(words[2]);
#ifdef WITH_MPI
  st::mpi::choose_device(MPI_COMM_WORLD);
  const auto g = st::mpi::grid<2>(MPI_COMM_WORLD, {n, n}, {.ghosts = 1});
#else
  const st::grid<2> g({n, n}, {.ghosts = 1});
#endif
  flow f(g);
  const long first =
      words.size() == 4 ? st::load_fields(words[3], f.p, f.u, f.v).get<long>("step") : 0;
  const double h = 1.0 / n;
  const double dt = std::min({0.3 * h, 0.15 * h * h / viscosity, viscosity});
  for (int step = 0; step != steps; ++step) take_step(f, dt, h);

  const double time = double(first + steps) * dt;
  st::save_fields(directory / "cavity.zarr", {{"step", first + steps}, {"time", time}}, f.p, f.u,
                  f.v);
  st::update_ghosts(1, f.u, f.v);
  const auto [energy, divergence] =
      st::reduce(std::array<double, 2>{}, st::plus, g.cells(), st::windows(f.u, 1),
                 st::windows(f.v, 1), STRATA_FN((const auto& u, const auto& v) {
                   return std::array{(u(0, 0) * u(0, 0) + v(0, 0) * v(0, 0)) * h * h / 2,
                                     std::abs(u(0, 1) - u(0, 0) + v(1, 0) - v(0, 0)) * h};
                 }));
  const auto u = f.u.gather();
  const auto v = f.v.gather();
  if (u.empty()) return;  // on all ranks but the first
  draw(directory / "cavity.ppm", u, v);
  std::cout << "At time " << time << ", the kinetic energy is " << energy
            << " and the mean divergence " << divergence << ".\n";
}

int main(int argc, char** argv) {
  int status = 0;
#ifdef WITH_MPI
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
#endif
  try {
    simulate({argv + 1, argv + argc});
  } catch (const std::exception& e) {
    std::cerr << "cavity: " << e.what() << '\n';
    status = 1;
  }
#ifdef WITH_MPI
  status == 0 ? MPI_Finalize() : MPI_Abort(MPI_COMM_WORLD, status);
#endif
  return status;
}
