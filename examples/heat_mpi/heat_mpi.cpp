// Diffuses heat on a periodic cube that is spread over the ranks, and checks a Fourier mode against
// theory. It goes on from a checkpoint that any number of ranks left. One source for both back
// ends.
#include <charconv>
#include <cmath>
#include <iostream>
#include <numbers>
#include <strata/mpi.hpp>

namespace st = strata;
namespace fs = std::filesystem;

constexpr st::index_t n = 46;
constexpr int kz = 1, ky = 2, kx = 3;  // the mode

using cube = st::mpi::array<double, 3, st::device>;

STRATA_HD double mode(st::coords<3> origin, st::coords<3> at) {
  const auto phase = kz * (origin[0] + at[0]) + ky * (origin[1] + at[1]) + kx * (origin[2] + at[2]);
  return std::cos(2 * std::numbers::pi * double(phase) / n);
}

void diffuse(cube& next, const cube& now, const st::mpi::part<3>& p) {
  st::foreach(st::discard(next.local(p)), st::windows(now.padded(p), 1),
              STRATA_FN((double& u, const auto& w) {
                const double around =
                    w(-1, 0, 0) + w(1, 0, 0) + w(0, -1, 0) + w(0, 1, 0) + w(0, 0, -1) + w(0, 0, 1);
                u = w(0, 0, 0) + 0.1 * (around - 6 * w(0, 0, 0));
              }));
}

int step_in(const std::string& text) {
  int step = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, problem] = std::from_chars(text.data(), end, step);
  if (stop != end || problem != std::errc() || step < 0)
    throw std::invalid_argument("a step must be a whole number, not " + text);
  return step;
}

bool simulate(const fs::path& directory, int first, int last, bool speaks) {
  if (last < first) throw std::invalid_argument("LAST is before FIRST");
  const auto checkpoint = [&](int step) { return directory / (std::to_string(step) + ".zarr"); };
  st::mpi::choose_device(MPI_COMM_WORLD);
  cube u(MPI_COMM_WORLD, {n, n, n}, {.halo = 1, .periodic = true});
  cube next(MPI_COMM_WORLD, {n, n, n}, {.halo = 1, .periodic = true});
  const st::coords<3> origin = u.offset();
  if (first > 0) {
    st::mpi::load(checkpoint(first), u);
  } else {
    st::foreach(st::discard(u.local()), st::indices,
                STRATA_FN((double& value, st::coords<3> at) { value = mode(origin, at); }));
  }

  for (int step = first; step != last; ++step) {
    auto halo = u.begin_exchange();
    diffuse(next, u, u.interior());
    halo.wait();
    for (const auto& p : u.border()) diffuse(next, u, p);
    std::swap(u, next);
  }
  st::mpi::save(checkpoint(last), u);

  double shrink = 1;
  for (const int k : {kz, ky, kx}) shrink -= 0.4 * std::pow(std::sin(std::numbers::pi * k / n), 2);
  const double amplitude = std::pow(shrink, last);
  const double error = st::mpi::reduce(MPI_COMM_WORLD, 0.0, st::maximum, u.local(), st::indices,
                                       STRATA_FN((double value, st::coords<3> at) {
                                         return std::abs(value - amplitude * mode(origin, at));
                                       }));
  const double peak = st::mpi::max(u);
  if (speaks) {
    std::cout << "After step " << last << " on a grid of " << u.grid() << " ranks the amplitude is "
              << peak << ", and theory gives " << amplitude << ": "
              << (error < 1e-12 ? "right\n" : "WRONG\n");
  }
  return error < 1e-12;
}

int main(int argc, char** argv) {
  int level = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  bool right = false;
  try {
    if (argc != 4) {
      throw std::invalid_argument(
          "Usage: heat_mpi DIRECTORY FIRST LAST\nGoes from DIRECTORY/FIRST.zarr, or at 0 from the "
          "start, to DIRECTORY/LAST.zarr.");
    }
    right = simulate(argv[1], step_in(argv[2]), step_in(argv[3]), rank == 0);
  } catch (const std::invalid_argument& e) {  // all ranks throw these two kinds
    if (rank == 0) std::cerr << "heat_mpi: " << e.what() << '\n';
  } catch (const st::io_error& e) {
    if (rank == 0) std::cerr << "heat_mpi: " << e.what() << '\n';
  } catch (const std::exception& e) {  // the others might wait for this one for ever
    std::cerr << "heat_mpi: " << e.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
  return right ? 0 : 1;
}
