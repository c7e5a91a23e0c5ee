// What the tests of tiered arrays share.
#pragma once

#include <fstream>
#include <sstream>
#include <strata/tiered.hpp>

#include "matrix.hpp"

namespace fs = std::filesystem;
using namespace st::literals;

// nvcc's build tests the device tier; the C++ compiler's also the host's.
#ifdef __CUDACC__
#define TIERED_SPACES st::device
#else
#define TIERED_SPACES st::device, st::host
#endif

/// An empty directory that is removed afterwards.
struct workspace {
  workspace() {
    std::string pattern = fs::temp_directory_path() / "strata-test-XXXXXX";
    REQUIRE(mkdtemp(pattern.data()) != nullptr);
    path = pattern;
  }
  workspace(const workspace&) = delete;
  ~workspace() { fs::remove_all(path); }

  fs::path operator/(const std::string& name) const { return path / name; }
  index_t entries() const { return std::distance(fs::directory_iterator(path), {}); }

  fs::path path;
};

inline std::string text_in(const fs::path& path) {
  std::ostringstream all;
  all << std::ifstream(path, std::ios::binary).rdbuf();
  return all.str();
}

inline void put(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << text;
}

inline bool within_budgets(const st::cache& cache) {
  const st::cache_stats s = cache.stats();
  return s.device.peak_bytes <= s.device.budget && s.pinned.peak_bytes <= s.pinned.budget &&
         s.host.peak_bytes <= s.host.budget;
}

/// A cache with that many bytes in each tier.
inline st::cache cache_of(index_t bytes) {
  return st::cache(
      {.device = bytes, .pinned = bytes, .host = bytes, .directory = fs::temp_directory_path()});
}

/// 0, 1, 2... in C order.
template <class Space, int N>
st::tiered_array<int, N, Space> counting_in(const st::cache& cache, st::shape<N> shape,
                                            st::shape<N> chunks) {
  auto a = cache.temporary<int, N, Space>(shape, {.chunks = chunks});
  st::copy(a, counting(shape));
  return a;
}

/// Each element of a lane becomes the sum of those up to it.
struct running_sum {
  template <class Lane>
  STRATA_HD void operator()(const Lane& lane) const {
    for (index_t i = 1; i < lane.size(); ++i) lane(i) = (lane(i) + lane(i - 1)) % 1000;
  }
};

/// A number that depends on every element of a lane, and on their order.
struct lane_digest {
  template <class Lane>
  STRATA_HD void operator()(int& digest, const Lane& lane) const {
    digest = 0;
    for (index_t i = 0; i < lane.size(); ++i) digest = (31 * digest + lane(i)) % 997;
  }
};

struct last_of_lane {
  template <class Lane>
  STRATA_HD void operator()(int& last, const Lane& lane) const {
    last = lane(lane.size() - 1);
  }
};
