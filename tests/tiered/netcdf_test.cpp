// Tests netCDF files that have unusual layouts, are damaged, change while open, or are open in
// large numbers.
#include <sys/resource.h>
#include <sys/wait.h>

#include <atomic>
#include <strata/netcdf.hpp>
#include <thread>

#include "../support/formats.hpp"

namespace {

const fs::path netcdf_layouts = "tests/data/variants/layouts.nc";
const fs::path netcdf_classic = "tests/data/variants/cdf1_fixed.nc";
const fs::path netcdf_unlimited = "tests/data/reported/two_unlimited.nc";
const ints classic_values{256, 257, 258, 259, 260, 261};

template <int N>
ints netcdf_ints(const fs::path& path, const std::string& variable) {
  return elements(st::netcdf::load<int, N>(path, {.variable = variable, .convert = true}));
}

st::tiered_array<const int, 2> netcdf_opened(const st::cache& cache, const fs::path& path,
                                             const std::string& variable) {
  return cache.open<const int, 2>(path, {.variable = variable, .convert = true});
}

std::vector<fs::path> classic_files() {
  std::vector<fs::path> paths;
  for (const std::string version : {"cdf1_", "cdf2_", "cdf5_"}) {
    for (const char* kind : {"fixed.nc", "one_record.nc", "two_records.nc"})
      paths.push_back(netcdf_classic.parent_path() / (version + kind));
  }
  return paths;
}

// In a child, GCC's sanitizer may wait for a lock that another thread of the parent held.
#ifdef __SANITIZE_ADDRESS__
constexpr bool forks_beside_threads = false;
#else
constexpr bool forks_beside_threads = true;
#endif

index_t open_descriptors() { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); }

}  // namespace

TEST_SUITE("netCDF" * doctest::skip(lacks_netcdf())) {
  TEST_CASE("a variable may end before several unlimited axes") {
    CHECK(netcdf_ints<2>(netcdf_unlimited, "narrow") ==
          ints{1, 2, 3, -1, -1, 11, 12, 13, -1, -1, 21, 22, 23, -1, -1, 31, 32, 33, -1, -1});
    ints corner(120, -1);
    CHECK(netcdf_ints<3>(netcdf_layouts, "inner/empty") == corner);
    for (int n = 0; n < 18; ++n) corner[n / 6 * 30 + n / 3 % 2 * 6 + n % 3] = n;
    CHECK(netcdf_ints<3>(netcdf_layouts, "inner/corner") == corner);
    // This budget makes chunks that lie wholly, partly and not at all in the written extents.
    CHECK(elements(cache_of(1_KiB).open<const int, 3>(netcdf_layouts, {"/inner/corner"})) ==
          corner);
  }

  TEST_CASE("what was not written in no-fill mode is missing") {
    CHECK(same_numbers(elements(st::netcdf::load<float, 1>(netcdf_layouts, {"unfilled"})),
                       {1, 2, no_number, no_number}));
  }

  TEST_CASE("a variable may have the name of a dimension that it does not use") {
    CHECK(netcdf_ints<1>(netcdf_layouts, "row") == ints{5, 6, 7, 8});
  }

  TEST_CASE("an enumeration gives its integers") {
    CHECK(netcdf_ints<1>("tests/data/reported/enum.nc", "") == ints{0, 2, 1, 255});
    CHECK(same_numbers(elements(st::netcdf::load<float, 1>("tests/data/reported/enum.nc")),
                       {0, 2, 1, no_number}));
  }

  TEST_CASE("bytes_read counts compressed chunks as they are stored") {
    for (const index_t budget : {64_KiB, 16_MiB}) {
      const st::cache cache = cache_of(budget);
      CHECK(elements(netcdf_opened(cache, netcdf_layouts, "deflated")) ==
            elements(counting(st::shape{100, 200})));
      CHECK(cache.stats().bytes_read == 2553);
    }
  }

  TEST_CASE("a classic file is refused as soon as it lacks one byte of its data") {
    const workspace here;
    for (const fs::path& path : classic_files()) {
      CAPTURE(path);
      const std::string whole = text_in(path);
      const std::size_t end = whole.rfind("\1\5") + 2;
      put(here / "a.nc", whole.substr(0, end));
      CHECK(netcdf_ints<2>(here / "a.nc", "a") == classic_values);
      for (std::size_t size = end - 1; size >= 3; --size) {
        fs::resize_file(here / "a.nc", size);
        REQUIRE(has(message_of<st::io_error>([&] { netcdf_ints<2>(here / "a.nc", "a"); }),
                    "truncated"));
      }
    }
  }

  TEST_CASE("a classic header is believed only as far as the file goes") {
    const workspace here;
    const st::cache cache = cache_of(1_MiB);
    for (const fs::path& path : classic_files()) {
      CAPTURE(path);
      const std::string whole = text_in(path);
      int counts = 0;
      for (std::size_t at = 4; at < whole.size(); at += 4) {
        for (const char* word : {"\x0f\xff\xff\xff", "\xff\xff\xff\xff"}) {
          put(here / "a.nc", std::string(whole).replace(at, 4, word));
          index_t size = 0;
          const std::string said = message_of<st::io_error>(
              [&] { size = netcdf_opened(cache, here / "a.nc", "a").size(); });
          REQUIRE(size <= 6);
          counts += has(said, "more than the file can hold") ? 1 : 0;
        }
      }
      CHECK(counts >= 20);
    }
  }

  TEST_CASE("a path may have characters that mean something to libnetcdf") {
    const workspace here;
    for (const char* name : {"a\\b.nc", "c\\d/e.nc", "f#mode=zarr.nc", "[g]?h %20.nc", "\xff.nc"}) {
      put(here / name, text_in(netcdf_classic));
      CHECK(netcdf_ints<2>(here / name, "a") == classic_values);
      put(here / name, text_in(netcdf_unlimited));
      CHECK(netcdf_ints<2>(here / name, "full") == ints(20, 1));
    }
  }

  TEST_CASE("other threads open files without HDF5's diagnostics") {
    const workspace here;
    put(here / "cut.nc", text_in(netcdf_unlimited).substr(0, 2000));
    ints values;
    std::string said;
    const int saved = ::dup(STDERR_FILENO);
    const int log = ::creat((here / "log").c_str(), 0600);
    ::dup2(log, STDERR_FILENO);
    std::thread([&] {
      values = netcdf_ints<2>(netcdf_unlimited, "full");
      said = message_of<st::io_error>([&] { netcdf_ints<2>(here / "cut.nc", "full"); });
    }).join();
    ::dup2(saved, STDERR_FILENO);
    ::close(saved);
    ::close(log);
    CHECK(values == ints(20, 1));
    CHECK(has(said, "truncated"));
    CHECK(text_in(here / "log").empty());
  }

  TEST_CASE("more files can be open than the process has descriptors") {
    const workspace here;
    rlimit usual{};
    REQUIRE(::getrlimit(RLIMIT_NOFILE, &usual) == 0);
    const rlimit low{static_cast<rlim_t>(open_descriptors() + 50), usual.rlim_max};
    REQUIRE(::setrlimit(RLIMIT_NOFILE, &low) == 0);
    CHECK_NOTHROW([&] {
      const st::cache cache = cache_of(1_MiB);
      std::vector<st::tiered_array<const int, 2>> all;
      for (int k = 0; k < 200; ++k) {
        const fs::path path = here / std::to_string(k);
        fs::copy(k % 2 == 0 ? netcdf_classic : netcdf_unlimited, path);
        all.push_back(netcdf_opened(cache, path, k % 2 == 0 ? "a" : "full"));
      }
      for (int k = 0; k < 200; ++k)
        CHECK(elements(all[k]) == (k % 2 == 0 ? classic_values : ints(20, 1)));
    }());
    ::setrlimit(RLIMIT_NOFILE, &usual);
  }

  TEST_CASE("a file that is rewritten, replaced or deleted while it is open is refused") {
    const workspace here;
    const fs::path path = here / "a.nc";
    for (const auto& [source, variable] :
         {std::pair{netcdf_classic, "a"}, {netcdf_unlimited, "full"}}) {
      for (const std::string change : {"changed", "replaced", "deleted"}) {
        put(path, text_in(source));
        fs::last_write_time(path, fs::last_write_time(path) - std::chrono::seconds(1));
        const auto a = netcdf_opened(cache_of(1_MiB), path, variable);
        if (change != "changed") fs::remove(path);
        if (change != "deleted") put(path, text_in(netcdf_layouts));
        CHECK(has(message_of<st::io_error>([&] { elements(a); }), change));
        if (change != "deleted") CHECK(netcdf_ints<1>(path, "row") == ints{5, 6, 7, 8});
      }
    }
  }

  TEST_CASE("an open file does not depend on the working directory") {
    const fs::path start = fs::current_path();
    const auto a = netcdf_opened(cache_of(1_MiB), netcdf_classic, "a");
    netcdf_ints<2>(netcdf_classic, "a");  // closes the file, so that `a` must open it again
    fs::current_path("/");
    CHECK_NOTHROW(CHECK(elements(a) == classic_values));
    fs::current_path(start);
  }

  TEST_CASE("a child process loads a file while its parent reads it" *
            doctest::skip(lacks_netcdf() || !forks_beside_threads)) {
    const ints wanted = elements(counting(st::shape{100, 200}));
    std::atomic<bool> is_done = false;
    bool is_undisturbed = true;
    std::thread reader([&] {
      const auto a = netcdf_opened(cache_of(64_KiB), netcdf_layouts, "deflated");
      while (!is_done) is_undisturbed = is_undisturbed && elements(a) == wanted;
    });
    for (int k = 0; k < 10; ++k) {
      const pid_t child = ::fork();
      if (child == 0) {
        ::alarm(60);
        bool is_right = true;  // an error is allowed too
        message_of<st::error>(
            [&] { is_right = netcdf_ints<2>(netcdf_layouts, "deflated") == wanted; });
        ::_exit(is_right ? 0 : 1);
      }
      int status = -1;
      ::waitpid(child, &status, 0);
      CHECK(status == 0);
    }
    is_done = true;
    reader.join();
    CHECK(is_undisturbed);
  }
}
