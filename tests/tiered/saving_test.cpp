// Tests that saving and creating arrays loses no data, even on a full disk or at a wrong path.
#include <sys/resource.h>

#include <csignal>
#include <strata/zarr.hpp>

#include "../support/tiered.hpp"

namespace {

/// While this object lives, no file can grow beyond `bytes`.
struct full_disk {
  explicit full_disk(rlim_t bytes) {
    std::signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit limit{bytes, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  full_disk(const full_disk&) = delete;
  ~full_disk() { setrlimit(RLIMIT_FSIZE, &before); }

  rlimit before{};
};

}  // namespace

TEST_CASE("Zarr arrays come back as they were saved") {
  const workspace here;
  const auto a = counting<st::device>(st::shape{30, 50});
  st::zarr::save(here / "a", a.transposed(), {.chunks = {7, 9U}});
  CHECK(elements(st::zarr::load<int, 2, st::device>(here / "a")) == elements(a.transposed()));
  const auto t = cache_of(2_KiB).open<const int, 2, st::device>(here / "a");
  st::npy::save(here / "a.npy", t.transposed());
  CHECK(elements(st::npy::load<int, 2>(here / "a.npy")) == elements(a));
  st::zarr::save(here / "b/", t.flipped(0));
  CHECK(elements(st::zarr::load<int, 2>(here / "b")) == elements(a.transposed().flipped(0)));
  st::zarr::save(here / "b", a.slice(st::range(0, 0)));
  CHECK(st::zarr::load<int, 2>(here / "b").shape() == st::shape{0, 50});
  CHECK(here.entries() == 3);
}

TEST_CASE("the last chunk is stored at full size") {
  const workspace here;
  st::zarr::save(here / "a", st::array<int, 2>({1, 5}, -1),
                 {.chunks = {1, 2}, .compression = st::codec::raw});
  CHECK(text_in(here / "a/c/0/2") == std::string(4, '\xff') + std::string(4, '\0'));
}

TEST_CASE("only a Zarr array is replaced, and create must be told to") {
  const workspace here;
  const st::cache cache = cache_of(1_MiB);
  const auto create = [&](const char* name, bool overwrite) {
    return message_of<st::io_error>(
        [&] { cache.create<int, 2>(here / name, {2, 2}, {.overwrite = overwrite}); });
  };
  st::zarr::save(here / "array", counting(st::shape{1, 2}));
  put(here / "papers/thesis.tex", "mine");
  put(here / "group/zarr.json", R"({"zarr_format": 3, "node_type": "group"})");
  CHECK(has(create("array", false), "exists"));
  for (const char* name : {"papers", "papers/thesis.tex", "group"})
    CHECK(has(create(name, true), "is not a Zarr array"));
  put(here / "array/c/notes.txt", "mine");
  CHECK(has(create("array", true), "holds c/notes.txt"));
  fs::remove(here / "array/c/notes.txt");
  {
    const auto open = cache.open<const int, 2>(here / "array");
    CHECK(has(create("array/", true), "is open as an array"));
    CHECK(elements(open) == ints{0, 1});
  }
  CHECK(create("array", true) == "nothing thrown");
  CHECK(elements(st::zarr::load<int, 2>(here / "array")) == ints(4));
  CHECK(has(create("missing/a", false), "No such file"));
  CHECK(text_in(here / "papers/thesis.tex") == "mine");
  CHECK(here.entries() == 3);
}

TEST_CASE("create replaces no array that its cache holds, and no writer names another format") {
  const workspace here;
  const st::cache cache = cache_of(1_MiB);
  const auto create = [&](const char* name) {
    return cache.create<int, 2>(here / name, {2, 2}, {.overwrite = true});
  };
  for (const char* name : {"a.zarr", "a.npy"}) {
    for (const bool opens : {false, true}) {
      const auto a = opens ? cache.open<int, 2>(here / name) : create(name);
      st::foreach(a, increment{});
      CHECK(has(message_of<st::io_error>([&] { create(name); }), "is open as an array"));
      CHECK(elements(a) == ints(4, opens ? 2 : 1));
    }
    CHECK(elements(create(name)) == ints(4));
  }
  for (const char* name : {"a.nc", "a.NC4", "a.h5", "a.npz", "a.zarr.zip"})
    CHECK(has(message_of<st::io_error>([&] { create(name); }), "files are not written"));
  const auto ones = counting(st::shape{2, 2});
  for (const char* name : {"out.nc", "out.nc/", "out.npy"})
    CHECK_THROWS_AS(st::zarr::save(here / name, ones), st::io_error);
  for (const char* name : {"out.nc", "out.npz", "out.zarr"}) {
    CHECK_THROWS_AS(st::npy::save(here / name, ones), st::io_error);
    CHECK_THROWS_AS(cache.add(counting(st::shape{2, 2}), {st::disk::persistent, here / name}),
                    st::io_error);
  }
  CHECK(here.entries() == 2);
}

TEST_CASE("an array that a progress callback holds is saved when the cache goes") {
  const workspace here;
  {
    const st::cache cache = cache_of(1_MiB);
    const auto a = cache.create<int, 2>(here / "a", {2, 2});
    cache.on_progress([a, cache](index_t, index_t total) {
      CHECK((total == a.size() && within_budgets(cache)));
    });
    st::foreach(a, increment{});
  }
  CHECK(elements(st::zarr::load<int, 2>(here / "a")) == ints(4, 1));
}

TEST_CASE("a tiered array is saved within its cache's budgets") {
  const workspace here;
  const st::cache cache = cache_of(2_MiB);
  const st::shape shape{64, 128, 256};
  const auto t = counting_in<st::device>(cache, shape, {1, 128, 256});
  const index_t before = cache.stats().bytes_written;
  st::npy::save(here / "a.npy", t);
  CHECK(cache.stats().bytes_written - before >= 4 * t.size());
  st::zarr::save(here / "a", t);
  CHECK(has(message_of<st::memory_error>([&] { st::zarr::save(here / "a", t, {.chunks = shape}); }),
            "host budget of at least"));
  CHECK(within_budgets(cache));
  CHECK(std::ranges::equal(st::npy::load<int, 3>(here / "a.npy"), counting(shape)));
  CHECK(std::ranges::equal(st::zarr::load<int, 3>(here / "a"), counting(shape)));
}

TEST_CASE("a full disk loses neither changes nor the old file") {
  const workspace here;
  const auto values = counting(st::shape{8, 1024});
  const st::save_options raw{.chunks = {1, 1024}, .compression = st::codec::raw};
  st::zarr::save(here / "a", values, raw);
  st::zarr::save(here / "b", values, raw);
  const st::cache cache({.host = 16_KiB, .directory = here.path});
  const auto a = cache.open<int, 2>(here / "a");
  const auto temporary = cache.temporary<int, 2>({8, 1024}, {.chunks = {1, 1024}});
  st::foreach(a.slice(st::range(0, 4)), increment{});
  std::string said[4];
  {
    const full_disk full(2_KiB);
    said[0] = message_of<st::io_error>([&] { st::zarr::save(here / "b", values.flipped(0), raw); });
    said[1] = message_of<st::io_error>([&] { st::foreach(a.slice(st::range(4, 8)), increment{}); });
    said[2] = message_of<st::io_error>([&] { a.flush(); });
  }
  CHECK(elements(st::zarr::load<int, 2>(here / "a")) == elements(values));
  CHECK(elements(st::zarr::load<int, 2>(here / "b")) == elements(values));
  a.flush();
  CHECK(st::zarr::load<int, 2>(here / "a")(3, 1023) == 4096);
  st::foreach(temporary.slice(st::range(0, 4)), increment{});
  {
    const full_disk full(2_KiB);
    said[3] = message_of<st::io_error>([&] { elements(a); });
  }
  for (const std::string& text : said) {
    CAPTURE(text);
    CHECK((has(text, here.path.string()) && has(text, "File too large")));
  }
  CHECK(elements(temporary.slice(st::range(0, 4))) == ints(4096, 1));
  CHECK(here.entries() == 2);
}
