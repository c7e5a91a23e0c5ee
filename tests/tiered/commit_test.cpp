// Tests when changes reach a file, and who else may have the file open meanwhile. The cases that
// need a process to exit or be killed are in tests/programs/crashes.py.
#include <sys/resource.h>

#include <random>
#include <strata/zarr.hpp>
#include <thread>

#include "../support/tiered.hpp"

namespace {

using stored_ints = st::tiered_array<int, 2>;

const st::shape<2> file_shape{8, 1024};
constexpr index_t file_size = 8 * 1024;
constexpr std::array both_formats{"a.zarr", "a.npy"};

/// A cache that holds half of an array of `file_shape`, so that every pass evicts.
st::cache half_a_file() { return cache_of(16_KiB); }

void save_all(const fs::path& path, int value) {
  const st::array<int, 2> values(file_shape, value);
  path.extension() == ".npy"
      ? st::npy::save(path, values)
      : st::zarr::save(path, values, {.chunks = {1, 1024}, .compression = st::codec::raw});
}

ints on_disk(const fs::path& path, const st::load_options& options = {}) {
  return elements(st::cache().open<const int, 2>(path, options));
}

stored_ints create_over(const fs::path& path) {
  return half_a_file().create<int, 2>(path, file_shape, {.overwrite = true});
}

stored_ints rows_of(const stored_ints& a, index_t first, index_t end) {
  return a.slice(st::range(first, end));
}

/// Adds 1 to all but the last elements, and then throws.
void fail_near_the_end(const stored_ints& a) {
  st::foreach(st::serial, a, st::indices, [](int& x, st::coords<2> at) {
    if (at[0] == 7) throw std::range_error("stop");
    ++x;
  });
}

template <class Work>
bool is_refused(const Work& work, const std::string& cause) {
  return has(message_of<st::io_error>(work), cause);
}

}  // namespace

TEST_CASE("a created array appears at its first flush or its normal end, and never in unwinding") {
  for (const char* name : both_formats) {
    CAPTURE(name);
    const workspace here;
    const fs::path path = here / name;
    CHECK_THROWS_AS(fail_near_the_end(create_over(path)), std::range_error);
    CHECK(here.entries() == 0);
    save_all(path, 7);
    const auto fill_and_fail = [&](bool flushes) {
      const stored_ints a = create_over(path);
      st::foreach(a, increment{});
      CHECK(on_disk(path) == ints(file_size, 7));
      if (flushes) a.flush();
      throw std::range_error("stop");
    };
    CHECK_THROWS_AS(fill_and_fail(false), std::range_error);
    CHECK(on_disk(path) == ints(file_size, 7));
    CHECK_THROWS_AS(fill_and_fail(true), std::range_error);
    CHECK(on_disk(path) == ints(file_size, 1));
    {
      const stored_ints a = create_over(path);
      CHECK_THROWS_AS(fail_near_the_end(a), std::range_error);
    }
    CHECK(on_disk(path) == ints(file_size, 1));
    create_over(path);
    CHECK(on_disk(path) == ints(file_size, 0));
    CHECK(here.entries() == 1);
  }
}

TEST_CASE("unwinding commits an opened array, unless a call was cut off in it") {
  const workspace here;
  for (const char* name : both_formats) {
    save_all(here / name, 7);
    const auto update_and_fail = [&] {
      const auto a = half_a_file().open<int, 2>(here / name);
      st::foreach(a, increment{});
      throw std::range_error("stop");
    };
    CHECK_THROWS_AS(update_and_fail(), std::range_error);
    CHECK(on_disk(here / name) == ints(file_size, 8));
    CHECK_THROWS_AS(fail_near_the_end(half_a_file().open<int, 2>(here / name)), std::range_error);
  }
  CHECK(on_disk(here / "a.zarr") == ints(file_size, 8));

  const fs::path cut = here / "a.npy";
  CHECK(is_refused([&] { on_disk(cut); }, "an update was cut off"));
  CHECK(is_refused([&] { st::npy::load<int, 2>(cut); }, "{.accept_interrupted = true}"));
  CHECK(is_refused([&] { on_disk(cut, {.shared = true}); }, "an update was cut off"));
  const ints mix = elements(st::npy::load<int, 2>(cut, {.accept_interrupted = true}));
  CHECK((std::ranges::count(mix, 9) > 0 && mix.back() == 8));
  half_a_file().open<int, 2>(cut, {.accept_interrupted = true}).flush();
  CHECK(on_disk(cut) == mix);
}

TEST_CASE("a persistent block that an exception cut off keeps its last saved elements") {
  const workspace here;
  const auto write_and_fail = [&] {
    const auto b =
        st::cache().add(st::array<int, 2>(file_shape, 7), {st::disk::persistent, here / "a.npy"});
    const auto lease = st::write<st::host>(b);
    lease.view()(0, 0) = 8;
    throw std::range_error("stop");
  };
  CHECK_THROWS_AS(write_and_fail(), std::range_error);
  CHECK(on_disk(here / "a.npy") == ints(file_size, 7));
}

TEST_CASE("a file has one writer, under any of its names and in any cache") {
  for (const char* name : both_formats) {
    CAPTURE(name);
    const workspace here;
    const fs::path path = here / name;
    const fs::path alias = here / (std::string("alias-") + name);
    save_all(path, 7);
    SUBCASE("a symbolic link") { fs::create_symlink(path, alias); }
    SUBCASE("hard links") {
      fs::copy(path, alias, fs::copy_options::recursive | fs::copy_options::create_hard_links);
    }
    {
      const auto a = half_a_file().open<int, 2>(path);
      for (const fs::path& other : {path, alias}) {
        CHECK(is_refused([&] { st::cache().open<int, 2>(other); }, "would be lost"));
        CHECK(is_refused([&] { st::cache().open<int, 2>(other, {.shared = true}); }, "be lost"));
        CHECK(is_refused([&] { create_over(other); }, "would be lost"));
        CHECK(is_refused([&] { save_all(other, 0); }, "would be lost"));
      }
      st::foreach(a, increment{});
    }
    CHECK(on_disk(path) == ints(file_size, 8));
    const auto reader = st::cache().open<const int, 2>(path);
    CHECK(is_refused([&] { save_all(path, 0); }, "is open as an array"));
  }
}

TEST_CASE("shared writers keep each other's chunks, and are refused the same chunk") {
  for (const char* name : both_formats) {
    CAPTURE(name);
    const workspace here;
    const fs::path path = here / name;
    const auto open = [&] { return half_a_file().open<int, 2>(path, {.shared = true}); };
    save_all(path, 7);
    {
      const stored_ints a = open();
      const stored_ints b = open();
      REQUIRE(a.chunks() == st::shape{1, 1024});
      CHECK(a.at(7, 0) == 7);
      st::foreach(rows_of(a, 0, 3), increment{});
      st::foreach(rows_of(b, 3, 8), increment{});
      b.flush();
      a.flush();
      CHECK(elements(a) == ints(file_size, 8));
    }
    CHECK(on_disk(path) == ints(file_size, 8));
    for (const bool first_is_closed : {false, true}) {
      stored_ints a = open();
      const stored_ints b = open();
      st::foreach(a.slice(st::range(0, 1), st::range(0, 512)), increment{});
      st::foreach(b.slice(st::range(0, 1), st::range(512, 1024)), increment{});
      a.flush();
      if (first_is_closed) a = {};
      CHECK(is_refused([&] { b.flush(); }, "needs whole chunks of (1, 1024)"));
    }
    CHECK(std::ranges::count(on_disk(path), 10) == 512);
  }
}

TEST_CASE("an array whose file changes under it throws, and never gives a mix") {
  const std::vector<std::function<void(const fs::path&, const fs::path&)>> changes{
      [](const fs::path& path, const fs::path& other) {  // rewritten in place
        if (!fs::is_directory(path)) return put(path, text_in(other));
        for (const char* key : {"c/0/0", "c/6/0"}) put(path / key, text_in(other / key));
      },
      [](const fs::path& path, const fs::path& other) {  // replaced
        fs::remove_all(path);
        fs::rename(other, path);
      },
      [](const fs::path& path, const fs::path&) { fs::remove_all(path); }};
  for (const char* name : both_formats) {
    for (std::size_t k = 0; k != 2 * changes.size(); ++k) {
      CAPTURE(name);
      CAPTURE(k);
      const workspace here;
      const fs::path other = here / (std::string("other-") + name);
      save_all(here / name, 7);
      save_all(other, 9);
      const bool writes = k % 2 == 1;
      stored_ints writer;
      if (writes) writer = half_a_file().open<int, 2>(here / name);
      const auto a = writes ? writer.as_const() : half_a_file().open<const int, 2>(here / name);
      CHECK(a.at(0, 0) == 7);
      if (writes) st::foreach(rows_of(writer, 0, 1), increment{});
      std::this_thread::sleep_for(std::chrono::milliseconds(11));  // a tick of the files' clock
      changes[k / 2](here / name, other);
      CHECK(is_refused([&] { a.at(6, 0); }, "while it was open"));
      if (writes) CHECK(is_refused([&] { a.flush(); }, "while it was open"));
    }
  }
}

TEST_CASE("a reader of a Zarr array sees one commit, or throws") {
  const workspace here;
  save_all(here / "a", 7);
  const auto writer = half_a_file().open<int, 2>(here / "a");
  st::foreach(writer, increment{});
  const auto reader = half_a_file().open<const int, 2>(here / "a");
  CHECK(elements(reader) == ints(file_size, 7));
  writer.flush();
  CHECK(is_refused([&] { elements(reader); }, "was changed by another writer"));
}

TEST_CASE("any series of commits leaves the right chunks, and nothing else") {
  const st::shape<2> shape{24, 6};
  for (const char* separator : {"", ".", "/"}) {
    CAPTURE(separator);
    const workspace here;
    const fs::path path = here / "a";
    if (*separator == '\0') {
      st::cache().create<int, 2>(path, shape, {.chunks = {1, 2}});
    } else {
      put(path / ".zarray",
          R"({"zarr_format": 2, "shape": [24, 6], "chunks": [1, 2], "dtype": "<i4", "order": "C",
              "fill_value": 0, "compressor": null, "dimension_separator": ")" +
              std::string(separator) + "\"}");
    }
    st::array<int, 2> wanted(shape);
    std::mt19937 random(1);
    const auto some_of = [&](index_t extent, index_t most) {
      const auto first = static_cast<index_t>(random() % extent);
      return st::range(first, first + 1 + static_cast<index_t>(random() % most));
    };
    for (int opening = 0; opening != 3; ++opening) {
      const auto a = cache_of(64_KiB).open<int, 2>(path);
      for (int step = 0; step != 20; ++step) {
        const st::range rows = some_of(24, step % 10 == 0 ? 24 : 2);
        const st::range columns = some_of(6, 6);
        st::foreach(a.slice(rows, columns), increment{});
        for (int& x : wanted.slice(rows, columns)) ++x;
        a.flush();
        REQUIRE(on_disk(path) == elements(wanted));
      }
    }
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(here.path))
      CHECK(!entry.path().filename().string().starts_with(".strata"));
  }
}

TEST_CASE("what another program does to other chunks between two commits is kept") {
  const workspace here;
  st::zarr::save(here / "a", st::array<int, 1>({40}, 7),
                 {.chunks = {1}, .compression = st::codec::raw});
  const auto a = st::cache().open<int, 1>(here / "a");
  st::fill(a.slice(st::range(0, 2)), 1);
  a.flush();
  std::this_thread::sleep_for(std::chrono::milliseconds(11));
  put(here / "fives", std::string(4, '\5'));
  fs::rename(here / "fives", here / "a/c/39");
  fs::remove(here / "a/c/38");
  CHECK(is_refused([&] { a.at(38); }, "was changed by another writer"));
  st::fill(a.slice(st::range(2, 4)), 1);
  a.flush();
  const ints values = elements(st::zarr::load<int, 1>(here / "a"));
  CHECK(ints{values[3], values[37], values[38], values[39]} == ints{1, 7, 0, 0x05050505});
}

TEST_CASE("a loop cannot read one opening of a .npy file and write another") {
  const workspace here;
  save_all(here / "a.npy", 7);
  {
    const st::cache cache = half_a_file();
    const auto in = cache.open<const int, 2>(here / "a.npy");
    const auto out = cache.open<int, 2>(here / "a.npy");
    CHECK_THROWS_AS(st::foreach(out, in, add_to{}), st::overlap_error);
  }
  CHECK(on_disk(here / "a.npy") == ints(file_size, 7));
}

TEST_CASE("a flush commits no part of another thread's call") {
  const workspace here;
  save_all(here / "a", 0);
  const auto a = half_a_file().open<int, 2>(here / "a");
  const std::jthread counting_up([&] {
    for (int pass = 0; pass != 20; ++pass) st::foreach(a, increment{});
  });
  for (int last = 0; last != 20;) {
    a.flush();
    const ints values = on_disk(here / "a");
    REQUIRE(values == ints(file_size, last = values[0]));
  }
}

TEST_CASE("more arrays can be open than files") {
  const workspace here;
  const st::cache cache = cache_of(1_MiB);
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit few{200, before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &few);
  std::vector<stored_ints> arrays;
  const auto path_of = [&](int k) { return here / (std::to_string(k) + both_formats[k % 2]); };
  CHECK_NOTHROW([&] {
    for (int k = 0; k != 420; ++k) {
      arrays.push_back(cache.create<int, 2>(path_of(k), {1, 1}));
      st::fill(arrays.back(), k);
    }
    arrays[418].flush();
    arrays[419].flush();
  }());
  setrlimit(RLIMIT_NOFILE, &before);
  CHECK(is_refused([&] { st::cache().open<int, 2>(path_of(419)); }, "would be lost"));
  arrays.clear();
  for (const int k : {0, 1, 418, 419}) CHECK(on_disk(path_of(k)) == ints{k});
}
