// What crashes.py needs done in a process that is killed, exits or forks. All arrays are of float,
// with two axes. Usage: crash_tool ACTION PATH [WORD...]
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <iostream>
#include <strata/tiered.hpp>
#include <strata/zarr.hpp>

#include "../support/system_calls.hpp"

namespace st = strata;
namespace fs = std::filesystem;
using namespace st::literals;

// NOLINTBEGIN(concurrency-mt-unsafe): the environment is only read, and `exit` is what is tested
namespace {

using words = std::vector<std::string>;
using floats = st::tiered_array<float, 2>;

/// It holds a few chunks of the tests' arrays, so that a pass over one evicts.
st::cache small_cache(const fs::path& path) {
  return st::cache({.host = 48_KiB, .directory = path.parent_path()});
}

void say(const std::string& line) {
  std::cout << line << std::endl;  // NOLINT(performance-avoid-endl): the caller waits for it
}

/// `update FIRST END PASSES [shared]` adds 1 to those rows and flushes, that many times.
void update(const fs::path& path, const words& given) {
  const st::cache cache = small_cache(path);
  const floats a = cache.open<float, 2>(path, {.shared = given.size() > 3});
  const floats spilled = cache.temporary<float, 2>({16, 1024});
  spilled += 1;
  for (int pass = 1; pass <= std::stoi(given[2]); ++pass) {
    a.slice(st::range(std::stoi(given[0]), std::stoi(given[1]))) += 1;
    a.flush();
    say(std::to_string(pass));
  }
}

/// `replace HOW FIRST LAST` puts an array of each of those values in turn at the path.
void replace(const fs::path& path, const words& given) {
  const st::shape shape{16, 1024};
  for (int value = std::stoi(given[1]); value <= std::stoi(given[2]); ++value) {
    st::array<float, 2> values(shape, static_cast<float>(value));
    if (given[0] == "create") {
      const floats a = small_cache(path).create<float, 2>(path, shape, {.overwrite = true});
      if (value != 0) st::copy(a, values);
    } else if (given[0] == "block") {
      st::cache().add(std::move(values), {st::disk::persistent, path});
    } else {
      path.extension() == ".npy" ? st::npy::save(path, values) : st::zarr::save(path, values);
    }
    say(std::to_string(value));
  }
}

/// Prints the least and the greatest element of each row.
void show(const fs::path& path) {
  const auto a = st::cache().open<const float, 2>(path);
  for (st::index_t row = 0; row != a.extent(0); ++row) {
    const auto values = st::to<st::host>(a.slice(st::range(row, row + 1)));
    const auto [least, greatest] = std::ranges::minmax(values);
    std::cout << least << ' ' << greatest << '\n';
  }
}

/// `end WHAT HOW` sets an opened array, a created one or a block to 5, and then ends that way.
void end(const fs::path& path, const words& given) {
  const st::cache cache;
  floats a;
  st::block<float, 2> b;
  if (given[0] == "block") {
    b = cache.add(st::npy::load<float, 2>(path), {st::disk::persistent, path});
    st::fill(st::write<st::host>(b).view(), 5);
  } else if (given[0] != "static") {
    a = given[0] == "open" ? cache.open<float, 2>(path)
                           : cache.create<float, 2>(path, {16, 1024}, {.overwrite = true});
  }
  if (given[0] == "static") {
    static const floats kept = cache.create<float, 2>(path, {16, 1024}, {.overwrite = true});
    a = kept;
  }
  if (!a.empty()) st::fill(a, 5);
  const std::string& how = given[1];
  if (how.starts_with("full")) {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit nothing{0, 0};
    setrlimit(RLIMIT_FSIZE, &nothing);
  }
  if (how == "busy" && given[0] == "block") {
    const auto lease = st::write<st::host>(b);
    std::exit(0);
  }
  if (how == "busy") st::foreach(st::serial, a, [](float&) { std::exit(0); });
  if (how.ends_with("exit")) std::exit(0);
  if (given[0] == "static") a = {};
  if (how == "error") std::exit(7);
}

/// Holds the array open until its input ends.
void hold(const fs::path& path, const words& given) {
  const st::cache cache;
  const floats a = given[0] == "create"
                       ? cache.create<float, 2>(path, {16, 1024}, {.overwrite = true})
                       : cache.open<float, 2>(path, {.shared = given[0] == "shared"});
  say("open");
  std::cin.get();
}

template <class Work>
bool throws(const Work& work) {
  try {
    work();
  } catch (const st::error&) {
    return true;
  }
  return false;
}

/// Forks while changes are pending. Each child works with arrays of its own, is refused its
/// parent's, and ends normally. The parent then ends without a flush.
int fork_children(const fs::path& path) {
  const st::array<float, 1> ones({1 << 20}, 1.0F);
  const auto sums_right = [&] { return st::sum(st::cpu.threads(2), ones) == 1 << 20; };
  const st::cache cache;
  const floats a = cache.open<float, 2>(path);
  const floats made = cache.create<float, 2>(path.string() + ".new", {16, 1024});
  const floats spilled = small_cache(path).temporary<float, 2>({64, 1024});
  const auto b = cache.add(st::array<float, 2>({1, 1}));
  const auto lease = st::read<st::host>(b);
  a += 1;
  made += 1;
  spilled += 1;
  if (!sums_right()) return 2;
  for (const bool calls_exit : {true, false}) {
    if (fork() == 0) {
      alarm(60);
      const floats own = small_cache(path).temporary<float, 2>({64, 1024});
      own += 2;
      const bool is_right = sums_right() && st::sum(own) == 2 * 64 * 1024 &&
                            throws([&] { st::sum(a); }) && throws([&] { a.flush(); }) &&
                            throws([&] { (void)st::read<st::host>(b); }) &&
                            throws([&] { cache.temporary<float, 2>({1, 1}); }) &&
                            throws([&] { st::cache().open<float, 2>(path); });
      if (calls_exit) std::exit(is_right ? 0 : 3);
      return is_right ? 0 : 3;
    }
    int status = 0;
    wait(&status);
    if (status != 0) return 4;
  }
  const bool is_intact = st::sum(spilled) == 64 * 1024 && !fs::exists(path.string() + ".new");
  made.flush();
  _exit(is_intact ? 0 : 5);
}

}  // namespace
// NOLINTEND(concurrency-mt-unsafe)

int main(int argc, char** argv) try {
  if (argc < 3) return 2;
  const std::string action = argv[1];
  const words given(argv + 3, argv + argc);
  if (action == "update") update(argv[2], given);
  if (action == "replace") replace(argv[2], given);
  if (action == "show") show(argv[2]);
  if (action == "end") end(argv[2], given);
  if (action == "hold") hold(argv[2], given);
  return action == "fork" ? fork_children(argv[2]) : 0;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 9;
}
