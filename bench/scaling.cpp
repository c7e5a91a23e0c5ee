// strata-bench-scaling [N [NAME]]: the CPU time of tiered loops over N and over 10 N small chunks.
// The ratio should be about 10. NAME selects the cases whose names contain it.
#include <cmath>
#include <cstdio>
#include <ctime>
#include <functional>
#include <strata/tiered.hpp>
#include <string>

namespace {

namespace st = strata;
namespace fs = std::filesystem;
using namespace st::literals;
using st::index_t;
using cube = st::tiered_array<float, 3>;
using shape3 = st::shape<3>;
using work = std::function<void()>;

/// The cache and the directory of one measurement.
struct setting {
  setting(index_t budget, std::string kind) : cache({.host = budget}), suffix(std::move(kind)) {
    if (mkdtemp(directory.data()) == nullptr) throw std::runtime_error("cannot make " + directory);
  }
  setting(const setting&) = delete;
  ~setting() {
    std::error_code ignored;
    fs::remove_all(directory, ignored);
  }

  /// An array of ones: a temporary, or a file if there is a suffix.
  cube ones(const shape3& extents, const shape3& chunks) {
    const fs::path path = fs::path(directory) / (std::to_string(++files) + suffix);
    const cube a = suffix.empty()     ? cache.temporary<float, 3>(extents, {.chunks = chunks})
                   : suffix == ".npy" ? cache.create<float, 3>(path, extents)
                                      : cache.create<float, 3>(path, extents, {.chunks = chunks});
    st::fill(a, 1);
    a.flush();
    return a;
  }

  cube time_steps(index_t n) { return ones({n, 32, 32}, {1, 32, 32}); }

  st::cache cache;
  std::string suffix;
  std::string directory = fs::temp_directory_path() / "strata-scaling-XXXXXX";
  int files = 0;
};

index_t root_of(index_t n) { return std::lround(std::sqrt(n)); }

work read_lanes(setting& s, index_t n) {
  return [a = s.time_steps(n)] {
    st::array<float, 2> last({32, 32});
    st::foreach(last, st::lanes(a.as_const(), 0),
                [](float& x, const auto& lane) { x = lane(lane.size() - 1); });
  };
}

work update_lanes(setting& s, index_t n) {
  return [a = s.time_steps(n)] {
    st::foreach(st::lanes(a, 0), [](const auto& lane) { lane(0) += lane(lane.size() - 1); });
  };
}

work transposing(const cube& from, const cube& to) {
  return [=] { st::copy(to, from.permuted({0, 2, 1})); };
}

work transpose_tiles(setting& s, index_t n) {
  const shape3 square{1, 32 * root_of(n), 32 * root_of(n)};
  return transposing(s.ones(square, {1, 32, 32}), s.ones(square, {1, 32, 32}));
}

/// Chunks are whole rows, so the array has a tenth as many of them as the other cases have.
work transpose_rows(setting& s, index_t n) {
  const index_t side = 32 * root_of(n);
  return transposing(s.ones({1, side, side}, {1, 1, side}), s.ones({1, side, side}, {1, 1, side}));
}

work transpose_tall(setting& s, index_t n) {
  return transposing(s.ones({1, n, 1024}, {1, 1, 1024}), s.ones({1, 1024, n}, {1, 1, 1024}));
}

work steps_to_series(setting& s, index_t n) {
  return [from = s.time_steps(n), to = s.ones({n, 32, 32}, {n, 1, 1})] { st::copy(to, from); };
}

work series_to_steps(setting& s, index_t n) {
  return [from = s.ones({n, 32, 32}, {n, 1, 1}), to = s.time_steps(n)] { st::copy(to, from); };
}

template <int Axis>
work sum_over(setting& s, index_t n) {
  return [a = s.time_steps(n)] { static_cast<void>(st::sum(a, Axis)); };
}

work windows(setting& s, index_t n) {
  return [from = s.time_steps(n), to = s.time_steps(n)] {
    st::foreach(st::discard(to), st::windows(from, 1, st::edge::wrap),
                [](float& x, const auto& w) { x = w(-1, 0, 0) + w(1, 1, 1); });
  };
}

template <bool Flushes>
work steps(setting& s, index_t n) {
  return [a = s.time_steps(n), n] {
    for (index_t k = 0; k < n; ++k) {
      st::fill(a.slice(st::range(k, k + 1)), 2);
      if (Flushes) a.flush();
    }
  };
}

work many_arrays(setting& s, index_t n) {
  return [&s, n] {
    std::vector<cube> all;
    all.reserve(n);
    for (index_t k = 0; k < n; ++k) all.push_back(s.time_steps(1));
  };
}

struct scaling_case {
  const char* name;
  work (*prepare)(setting&, index_t n);
  std::vector<std::string> suffixes;
};

double cpu_seconds(const scaling_case& c, const std::string& suffix, index_t budget, index_t n) {
  setting s(budget, suffix);
  const work run = c.prepare(s, n);
  const std::clock_t start = std::clock();
  run();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

}  // namespace

int main(int argc, char** argv) try {
  const index_t n = argc > 1 ? std::stol(argv[1]) : 4000;
  const std::string wanted = argc > 2 ? argv[2] : "";
  const scaling_case cases[] = {{"read_lanes", read_lanes, {"", ".zarr", ".npy"}},
                                {"update_lanes", update_lanes, {"", ".zarr"}},
                                {"transpose_tiles", transpose_tiles, {"", ".zarr", ".npy"}},
                                {"transpose_rows", transpose_rows, {"", ".zarr"}},
                                {"transpose_tall", transpose_tall, {""}},
                                {"steps_to_series", steps_to_series, {""}},
                                {"series_to_steps", series_to_steps, {""}},
                                {"sum_axis_0", sum_over<0>, {""}},
                                {"sum_axis_1", sum_over<1>, {""}},
                                {"sum_axis_2", sum_over<2>, {""}},
                                {"windows", windows, {""}},
                                {"one_chunk_steps", steps<false>, {""}},
                                {"flushed_steps", steps<true>, {".zarr"}},
                                {"many_arrays", many_arrays, {""}}};
  // The small budget holds a quarter of N chunks, and the large one holds everything. The medium
  // one holds N chunks but not 10 N, so its ratio includes the step from memory to disk.
  const std::pair<const char*, index_t> budgets[] = {
      {"/small", n * 1_KiB}, {"/medium", n * 16_KiB}, {"/large", n * 256_KiB}};
  std::printf("%-32s %10s %10s %7s\n", "case/store/budget", "N (s)", "10 N (s)", "ratio");
  for (const scaling_case& c : cases) {
    for (const std::string& suffix : c.suffixes) {
      for (const auto& [size, budget] : budgets) {
        const std::string name =
            c.name + ("/" + (suffix.empty() ? "temporary" : suffix.substr(1))) + size;
        if (name.find(wanted) == std::string::npos) continue;
        const double few = cpu_seconds(c, suffix, budget, n);
        const double many = cpu_seconds(c, suffix, budget, 10 * n);
        std::printf("%-32s %10.3f %10.3f %7.1f\n", name.c_str(), few, many, many / few);
        std::fflush(stdout);
      }
    }
  }
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
