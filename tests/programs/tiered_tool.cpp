// What tiered.py needs done in a process of its own. Usage: tiered_tool ACTION PATH [NUMBER]
#include <sys/resource.h>

#include <iostream>
#include <strata/tiered.hpp>
#include <strata/zarr.hpp>

namespace st = strata;
namespace fs = std::filesystem;
using namespace st::literals;

namespace {

template <class T>
void save_as(const fs::path& directory) {
  st::array<T, 2> a({5, 7});
  for (int i = 0; i < 35; ++i) a.data()[i] = static_cast<T>(float(i % 5 * i));
  const std::string name = st::detail::dtype_of<T>().name();
  st::zarr::save(directory / name, a, {.chunks = {2, 3}, .dimension_names = {"y", "x"}});
  st::zarr::save(directory / (name + "-raw"), a, {.compression = st::codec::raw});
}

void write_samples(const fs::path& directory) {
  save_as<bool>(directory);
  save_as<short>(directory);
  save_as<unsigned long>(directory);
  save_as<float>(directory);
  save_as<st::complex<double>>(directory);
  st::zarr::save(directory / "rank0", st::array<float, 0>({}, 2.5F));
}

/// Adds 1 to a 2-D float array.
void increment(const fs::path& path) {
  const auto a = st::cache({.host = 256_KiB}).open<float, 2>(path);
  a += 1;
  a.flush();
}

/// Two passes over that many MiB under a budget of 32; prints the seconds and the peak in KiB.
void scale(const fs::path& directory, st::index_t mebibytes) {
  const double start = st::detail::seconds_now();
  const auto a = st::cache({.host = 32_MiB, .directory = directory})
                     .temporary<float, 2>({mebibytes * 64, 4096});
  a += 1;
  a += 1;
  if (st::mean(a) != 2) throw std::runtime_error("the mean is wrong");
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::cout << st::detail::seconds_now() - start << ' ' << usage.ru_maxrss << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) return 2;
  const std::string action = argv[1];
  const st::index_t number = argc > 3 ? std::stol(argv[3]) : 0;
  if (action == "samples") write_samples(argv[2]);
  if (action == "increment") increment(argv[2]);
  if (action == "scale") scale(argv[2], number);
  return 0;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
