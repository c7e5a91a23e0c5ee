// Tests of a cache's budgets, of which chunks it moves, of its use from many threads, and of
// progress.
#include <strata/zarr.hpp>
#include <thread>

#include "../../src/cache/memory/free_memory.hpp"
#include "../../src/tiling/thread_throttle.hpp"
#include "../support/tiered.hpp"

namespace {

template <class Space>
index_t fetched(const st::cache& cache) {
  return std::is_same_v<Space, st::device> ? cache.stats().bytes_uploaded
                                           : cache.stats().bytes_read;
}

/// Each thread counts up a row of its own, on the executor that it makes.
template <class MakeExecutor>
void flush_from_many_threads(const MakeExecutor& make_executor) {
  const workspace here;
  const st::cache cache = cache_of(1_MiB);
  const index_t count = std::thread::hardware_concurrency() + 6;
  const auto a = cache.create<int, 2, st::device>(here / "a", {count, 64}, {.chunks = {1, 64}});
  {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (index_t k = 0; k < count; ++k) {
      threads.emplace_back([&, k] {
        const auto on = make_executor();
        for (int pass = 0; pass < 5; ++pass) {
          const auto ones = cache.temporary<int, 2, st::device>({1, 64});
          st::foreach(on, ones, increment{});
          st::foreach(on, a.slice(st::range(k, k + 1)), ones, add_to{});
          a.flush();
        }
      });
    }
  }
  CHECK(elements(a) == ints(count * 64, 5));
}

}  // namespace

TEST_CASE_TEMPLATE("repeated passes move only what does not fit", Space, TIERED_SPACES) {
  const st::cache cache({.device = 64_KiB, .pinned = 1_MiB, .host = 64_KiB});
  const auto t = counting_in<Space>(cache, st::shape{20, 1024}, {1, 1024});
  for (int pass = 0; pass < 10; ++pass) {
    const index_t before = fetched<Space>(cache);
    st::foreach(t, increment{});
    CHECK(fetched<Space>(cache) - before == 16_KiB);
  }
  CHECK(t.at(19, 1023) == 20 * 1024 + 9);
}

TEST_CASE_TEMPLATE("clean chunks are not written, and discarded ones not read", Space,
                   TIERED_SPACES) {
  const workspace here;
  const auto values = counting(st::shape{40, 64});
  {
    const auto made =
        cache_of(4_KiB).create<int, 2, Space>(here / "a", {40, 64}, {.chunks = {4, 16}});
    st::copy(made, values);
  }
  {
    const st::cache cache = cache_of(4_KiB);
    const auto a = cache.open<int, 2, Space>(here / "a");
    CHECK(elements(a) == elements(values));
    a.flush();
    CHECK(cache.stats().bytes_written + cache.stats().bytes_downloaded == 0);
  }
  const st::cache other = cache_of(4_KiB);
  const auto b = other.open<int, 2, Space>(here / "a");
  st::copy(b.flipped(1), values);
  b.flush();
  CHECK(other.stats().bytes_read + other.stats().bytes_uploaded == 0);
  CHECK(elements(b) == elements(values.flipped(1)));
}

TEST_CASE_TEMPLATE("too small a budget is refused at once, with the one needed", Space,
                   TIERED_SPACES) {
  const st::cache cache = cache_of(2_KiB);
  const auto make = [&](index_t n) {
    return cache.temporary<int, 2, Space>({8, 256}, {.chunks = {n, 256}});
  };
  const std::string said =
      message_of<st::memory_error>([&] { st::foreach(make(1), make(2), add_to{}); });
  CHECK(has(said, "foreach: this loop needs a"));
  CHECK(has(said, "budget of at least 3072 bytes, but it is 2048"));
  st::foreach(make(1), make(1), add_to{});
  CHECK_THROWS_AS(st::cache({.host = -1}), st::error);
}

TEST_CASE("the budget that is named leaves room to gather in a few passes") {
  const auto bytes_written_under = [](index_t budget) {
    const st::cache cache({.host = budget});
    const auto from = counting_in<st::host>(cache, st::shape{128, 64}, {1, 64});
    st::copy(cache.temporary<int, 2>({128, 64}, {.chunks = {64, 64}}).transposed(),
             from.transposed());
    return cache.stats().bytes_written;
  };
  const std::string said = message_of<st::memory_error>([&] { bytes_written_under(16_KiB + 4); });
  REQUIRE(has(said, "at least "));
  const index_t named = std::stol(said.substr(said.find("at least ") + 9));
  CHECK(named <= 18_KiB);
  CHECK(bytes_written_under(named) <= 12 * 32_KiB);
}

TEST_CASE("with no tier below the device, eviction is refused and nothing is lost") {
  const st::cache cache({.device = 2_KiB, .pinned = 0, .host = 0});
  const auto t = cache.temporary<int, 2, st::device>({3, 256}, {.chunks = {1, 256}});
  st::foreach(t.slice(st::range(0, 2)), increment{});
  CHECK(
      has(message_of<st::memory_error>([&] { st::foreach(t.slice(st::range(2, 3)), increment{}); }),
          "budget of at least 1024 bytes"));
  CHECK(elements(t.slice(st::range(0, 2))) == ints(512, 1));
}

TEST_CASE_TEMPLATE("threads that share chunks and a small budget lose nothing", Space,
                   TIERED_SPACES) {
  const workspace here;
  const st::cache cache = cache_of(3_KiB);
  const auto t = cache.create<int, 2, Space>(here / "a", {12, 256}, {.chunks = {1, 256}});
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int k = 0; k < 4; ++k) {
      threads.emplace_back([&t, k] {
        const st::stream s;
        const auto own = t.slice(st::all, st::range(64 * k, 64 * k + 64));
        for (int pass = 0; pass < 5 + k; ++pass) {
          if constexpr (std::is_same_v<Space, st::device>) {
            st::foreach(s, own, increment{});
          } else {
            st::foreach(own, increment{});
          }
          if (pass == k) t.flush();
        }
      });
    }
  }
  ints wanted(12 * 256);
  for (int i = 0; i < 12 * 256; ++i) wanted[i] = 5 + i % 256 / 64;
  CHECK(elements(t) == wanted);
  CHECK(within_budgets(cache));
}

TEST_CASE("more threads than workers loop and flush, on their own streams") {
  flush_from_many_threads([] { return st::stream(); });
}

TEST_CASE("more threads than workers loop and flush, all on one stream") {
  flush_from_many_threads([] { return st::gpu; });
}

TEST_CASE("an array that is too large or cannot be written leaves the others working") {
  const workspace here;
  const st::cache cache({.device = 4_KiB, .pinned = 0, .host = 8_KiB});
  const auto large = cache.create<int, 2>(here / "large", {1, 8192}, {.chunks = {1, 8192}});
  CHECK_THROWS_AS(st::foreach(large, increment{}), st::memory_error);
  const auto moved = cache.create<int, 2>(here / "a", {1, 256}, {.chunks = {1, 256}});
  moved.flush();
  st::foreach(moved, increment{});
  fs::rename(here / "a", here / "b");
  const auto on_device = counting_in<st::device>(cache, st::shape{16, 512}, {1, 512});
  const auto on_host = cache.temporary<int, 2>({16, 512}, {.chunks = {2, 512}});
  st::copy(on_host, on_device);
  CHECK(elements(on_host) == elements(counting(st::shape{16, 512})));
  CHECK_THROWS_AS(moved.flush(), st::io_error);
  fs::rename(here / "b", here / "a");
  moved.flush();
  const auto endless = cache.temporary<int, 2>({1, 1_TiB}, {.chunks = {1, 1}});
  CHECK(has(message_of<st::shape_error>([&] { st::foreach(endless, increment{}); }),
            "chunks along an axis"));
}

TEST_CASE_TEMPLATE("lanes along time read the data at most three times", Space, TIERED_SPACES) {
  const workspace here;
  const st::shape shape{200, 60, 90};
  const auto values = counting(shape);
  for (const std::string name : {"", "a.zarr", "a.npy"}) {
    CAPTURE(name);
    const st::cache cache = cache_of(256_KiB);
    const auto t = name.empty()      ? cache.temporary<int, 3, Space>(shape)
                   : name == "a.npy" ? cache.create<int, 3, Space>(here / name, shape)
                                     : cache.create<int, 3, Space>(here / name, shape,
                                                                   {.compression = st::codec::raw});
    st::copy(t, values);
    const st::cache_stats before = cache.stats();
    st::array<int, 2, Space> last({60, 90});
    st::foreach(last, st::lanes(t.as_const(), 0), last_of_lane{});
    CHECK(elements(last) == elements(values.slice(-1)));
    CHECK(cache.stats().bytes_read - before.bytes_read <= 3 * 4 * t.size());
    CHECK(cache.stats().bytes_uploaded - before.bytes_uploaded <= 3 * 4 * t.size());
    CHECK(within_budgets(cache));
  }
}

TEST_CASE_TEMPLATE("lanes decode a chunk once, however few fit", Space, TIERED_SPACES) {
  const workspace here;
  const auto values = counting(st::shape{100, 60, 90});
  st::array<int, 2> wanted({60, 90});
  for (index_t i = 0; i < wanted.size(); ++i)
    lane_digest{}(wanted.data()[i], values.slice(st::all, i / 90, i % 90));
  const st::save_options layouts[] = {{}, {.chunks = {1, 60, 90}}, {.chunks = {4, 30, 45}}};
  for (st::save_options layout : layouts) {
    layout.compression = st::codec::raw;
    st::zarr::save(here / "a", values, layout);
    for (const bool tiered_output : {false, true}) {
      const st::cache cache = cache_of(128_KiB);
      const auto t = cache.open<const int, 3, Space>(here / "a");
      CAPTURE(t.chunks());
      CAPTURE(tiered_output);
      const auto check = [&](const auto& digests) {
        st::foreach(st::discard(digests), st::lanes(t, 0), lane_digest{});
        CHECK(cache.stats().bytes_read <= 3 * 4 * t.size());
        CHECK(elements(digests) == elements(wanted));
      };
      st::array<int, 2, Space> in_memory({60, 90});
      if (!tiered_output) check(in_memory.view());
      if (tiered_output) check(cache.temporary<int, 2, Space>({60, 90}, {.chunks = {7, 11}}));
      CHECK(within_budgets(cache));
    }
  }
}

TEST_CASE("a loop over an array that is in no cache throws") {
  const st::tiered_array<int, 0> none;
  CHECK(has(message_of<st::error>([&] { none.at(); }), "is in no cache"));
}

TEST_CASE("progress rises to the total, and can end the loop") {
  const st::cache cache = cache_of(8_KiB);
  const auto t = cache.temporary<int, 2, st::device>({4, 256}, {.chunks = {1, 256}});
  longs seen;
  cache.on_progress([&](index_t done, index_t total) {
    seen.insert(seen.end(), {done, total + t.at(0, 0) - 1});
  });
  st::foreach(t, increment{});
  CHECK(seen == longs{256, 1024, 512, 1024, 768, 1024, 1024, 1024});
  cache.on_progress([](index_t, index_t) { throw std::range_error("enough"); });
  CHECK_THROWS_AS(st::foreach(t, increment{}), std::range_error);
  cache.on_progress(nullptr);
  CHECK(std::ranges::count(elements(t), 2) == 256);
}

TEST_CASE("spilling leaves the directory as it was") {
  const workspace here;
  put(here / "mine.txt", "mine");
  const auto spilled = [&] {
    return counting_in<st::host>(st::cache({.host = 1_KiB, .directory = here.path}),
                                 st::shape{64, 64}, {1, 64});
  };
  const auto a = spilled();
  const auto b = spilled();
  CHECK(here.entries() == 1);
  CHECK(elements(a) == elements(b));
  CHECK(text_in(here / "mine.txt") == "mine");
  CHECK(has(message_of<st::io_error>([&] { st::cache({.directory = here / "mine.txt"}); }),
            "mine.txt"));
}

TEST_CASE("the tightest control group bounds the default budgets") {
  const workspace root;
  CHECK(st::detail::left_by_cgroups(root.path) == st::detail::max_index);
  put(root / "proc/self/cgroup", "0::/job/step\n");
  put(root / "sys/fs/cgroup/job/memory.max", "1000\n");
  put(root / "sys/fs/cgroup/job/memory.stat", "anon 100\nfile 700\n");
  put(root / "sys/fs/cgroup/job/step/memory.max", "max\n");
  CHECK(st::detail::left_by_cgroups(root.path) == 900);
  put(root / "proc/self/cgroup", "5:cpu:/x\n4:memory:/docker/abc\n");
  put(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", "500\n");
  CHECK(st::detail::left_by_cgroups(root.path) == 500);
  const index_t budget = st::cache().stats().host.budget;
  CHECK((budget > 0 && budget < st::detail::total_on_host()));
}

#ifdef _OPENMP
TEST_CASE("a loop that waits for chunks gives up threads, and is ever slower to take them again") {
  const int before = omp_get_max_threads();
  omp_set_num_threads(2);
  {
    st::detail::thread_throttle throttle;
    for (const int wanted : {1, 2, 4, 8}) {
      throttle.loop_waited();
      int idle = 0;
      for (; omp_get_max_threads() == 1 && idle < 100; ++idle) throttle.workers_were_idle();
      CHECK(idle == wanted);
    }
    throttle.loop_waited();
  }
  CHECK(omp_get_max_threads() == 2);
  omp_set_num_threads(before);
}
#endif
