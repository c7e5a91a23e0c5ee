// Tests reading the Zarr, netCDF and .npy files that other tools wrote, and refusing damaged ones.
#include <complex>
#include <strata/netcdf.hpp>
#include <strata/zarr.hpp>

#include "../support/file_cases.hpp"
#include "../support/formats.hpp"

namespace {

using number = std::complex<double>;
const char* const data = "tests/data/files";  // tests run in the source directory

/// The complex elements of an array as pairs of doubles.
doubles flattened(const auto& a) {
  const auto* const first = reinterpret_cast<const double*>(a.data());
  return {first, first + 2 * a.size()};
}

template <int N>
doubles read_as(const std::string& format, const fs::path& path, const st::load_options& options) {
  if (format == "npy") return flattened(st::npy::load<number, N>(path, options));
  if (format == "zarr") return flattened(st::zarr::load<number, N>(path, options));
  if (format == "netcdf") return flattened(st::netcdf::load<number, N>(path, options));
  return flattened(st::to<st::host>(cache_of(16_KiB).open<const number, N>(path, options)));
}

doubles read_rank(index_t rank, const std::string& format, const fs::path& path,
                  const st::load_options& options) {
  return std::array{read_as<0>, read_as<1>, read_as<2>, read_as<3>}.at(rank)(format, path, options);
}

/// Checks each row of cases.tsv that needs `feature`, through both `load` and `cache.open`.
/// Returns the number of such rows.
int check_rows(const std::string& feature) {
  int rows = 0;
  for (const file_case& row : file_cases(data)) {
    const fs::path path = fs::path(data) / row.path;
    const fs::path array = row.variable == "-" ? path : path / row.variable;
    const bool has_blosc = has(text_in(array / ".zarray") + text_in(array / "zarr.json"), "blosc");
    if (feature != (row.format == "netcdf" ? "netcdf" : has_blosc ? "blosc" : "")) continue;
    ++rows;
    CAPTURE(row.line);
    const index_t rank = row.shape == "-" ? 0 : 1 + std::ranges::count(row.shape, ',');
    const st::load_options options{row.variable == "-" ? "" : row.variable, true,
                                   row.decode_cf == "1"};
    for (const std::string& way : {row.format, std::string("open")}) {
      if (row.expected.starts_with("error:")) {
        const std::string said =
            message_of<st::io_error>([&] { read_rank(rank, way, path, options); });
        REQUIRE(has(said, path.string()));
        CHECK(has(said.substr(said.find(path.string()) + path.string().size()),
                  row.expected.substr(6)));
      } else {
        CHECK(
            same_numbers(read_rank(rank, way, path, options),
                         read_rank(rank, "npy", fs::path(data) / row.expected, {.convert = true})));
      }
    }
  }
  return rows;
}

/// The message of the io_error from loading a file.
std::string objection(const std::string& format, const fs::path& path,
                      const st::load_options& options = {.convert = true}) {
  return message_of<st::io_error>([&] { read_as<3>(format, path, options); });
}

const bool lacks_blosc =
    has(objection("zarr", fs::path(data) / "zarr3/blosc.zarr"), "-Dblosc=enabled");

/// A copy of a Zarr array of the test data, with some text of its metadata replaced.
fs::path edited(const workspace& here, const std::string& name, const std::string& from,
                const std::string& to) {
  const fs::path path = here / "edited";
  fs::remove_all(path);
  fs::copy(fs::path(data) / name, path, fs::copy_options::recursive);
  const fs::path metadata = path / (fs::exists(path / ".zarray") ? ".zarray" : "zarr.json");
  std::string text = text_in(metadata);
  REQUIRE(has(text, from));
  put(metadata, text.replace(text.find(from), from.size(), to));
  return path;
}

}  // namespace

TEST_CASE("every file in cases.tsv gives its values or its error") { CHECK(check_rows("") == 53); }
TEST_CASE("so does every one with Blosc" * doctest::skip(lacks_blosc)) {
  CHECK(check_rows("blosc") == 12);
}
TEST_CASE("so does every netCDF file" * doctest::skip(lacks_netcdf())) {
  CHECK(check_rows("netcdf") == 11);
}

TEST_CASE("another type or rank, or a missing variable, is named") {
  const fs::path ragged = fs::path(data) / "zarr3/ragged.zarr";
  const fs::path group = fs::path(data) / "zarr3/xarray_group.zarr";
  CHECK(has(objection("zarr", ragged, {}), "holds float32, but complex128 was asked for"));
  CHECK(has(message_of<st::io_error>([&] { read_as<2>("open", ragged, {}); }), "has rank 3"));
  CHECK(
      has(objection("zarr", group), "is a Zarr group; {.variable = ...} picks from pr, tas, time"));
  CHECK(has(objection("zarr", group, {.variable = "../ragged.zarr"}), "has no variable"));
  CHECK(has(objection("open", "no such file"), "No such file"));
  CHECK(has(objection("open", data), "is not a Zarr array"));
  CHECK(has(objection("open", fs::path(data) / "cases.tsv"),
            "is not a Zarr directory, a .npy file or"));
  const st::cache cache = cache_of(1_MiB);
  CHECK(has(message_of<st::io_error>([&] { cache.open<int, 3>(ragged, {.convert = true}); }),
            "only const elements are converted"));
  CHECK(has(message_of<st::io_error>(
                [&] { st::zarr::load<int, 3>(group, {.variable = "pr", .decode_cf = true}); }),
            "holds nan, which does not fit in int32"));
}

TEST_CASE("bad metadata and metadata beyond the limits are refused") {
  const workspace here;
  const auto said = [&](const std::string& from, const std::string& to) {
    return objection("zarr", edited(here, "zarr3/ragged.zarr", from, to));
  };
  CHECK(has(said("{", "{,"), "is not JSON"));
  CHECK(has(said("{", "{\"x\": " + std::string(100, '[')), "nested more than 64"));
  CHECK(has(said("{", "{" + std::string(16_MiB, ' ')), "the limit for metadata is 16 MiB"));
  CHECK(has(said("\"chunk_shape\": [", "\"chunk_shape\": [99999, 99999, 9], \"x\": ["),
            "beyond the limit of 2 GiB"));
  CHECK(has(said("\"chunk_shape\": [", "\"chunk_shape\": [0, 1, 1], \"x\": ["), "chunk_shape 0"));
  CHECK(has(said("\"shape\": [", "\"shape\": [4000000000, 4000000000, 9], \"dimension_names\": ["),
            "64 bits"));
  CHECK(has(said("float32", "string"), "data_type \"string\""));
  for (const std::string value : {"{}", "1", "null", "false", "\"text\"", "[]"})
    CHECK(has(said("{", "{\"future\": " + value + ", "), "extension \"future\""));
  CHECK(said("{",
             "\xef\xbb\xbf{\"note\": {\"must_understand\": false, "
             "\"values\": [NaN, -Infinity, \"a \\\" NaN [[\"]}, ") == "nothing thrown");
}

TEST_CASE("the limit for metadata also holds for a group that is saved into") {
  const workspace here;
  put(here / "group/zarr.json",
      R"({"zarr_format": 3, "node_type": "group"})" + std::string(16_MiB, ' '));
  CHECK(has(
      message_of<st::io_error>([&] { st::zarr::save(here / "group/a", st::array<int, 1>({2})); }),
      "the limit for metadata is 16 MiB"));
  CHECK(!fs::exists(here / "group/a"));
}

TEST_CASE("a .npy header is believed only as far as the file goes") {
  const workspace here;
  const st::cache cache = cache_of(1_KiB);
  const auto header = [&](index_t rows, index_t columns) {
    put(here / "a.npy", st::detail::format_npy_header({'c', 16}, {rows, columns}));
  };
  header(2147483649, 0);
  CHECK(st::to<st::host>(cache.open<const number, 2>(here / "a.npy")).shape() ==
        st::shape{2147483649, 0});
  header(1 << 23, 1 << 23);
  CHECK(has(message_of<st::io_error>([&] { cache.open<const number, 2>(here / "a.npy"); }),
            "truncated"));
  CHECK(cache.stats().host.peak_bytes == 0);
}

TEST_CASE("truncated files are refused" * doctest::skip(lacks_netcdf())) {
  const workspace here;
  for (const char* name : {"classic.nc", "records.nc", "netcdf4_deflate.nc"}) {
    const std::string whole = text_in(fs::path(data) / "netcdf" / name);
    put(here / name, whole.substr(0, whole.size() - 4));
    CHECK(has(objection("open", here / name, {"tas", true}), "truncated"));
  }
  const fs::path sharded = edited(here, "zarr3/sharded.zarr", "{", "{");
  fs::resize_file(sharded / "c/0/0/0", 200);
  CHECK(has(objection("zarr", sharded), "chunk c/0/0/0: the crc32c checksum of the shard's index"));
}

TEST_CASE("a netCDF file that is cut while it is open is refused" * doctest::skip(lacks_netcdf())) {
  const workspace here;
  put(here / "a.nc", text_in(fs::path(data) / "netcdf/classic.nc"));
  const auto a = cache_of(1_MiB).open<const number, 3>(here / "a.nc", {"tas", true});
  fs::resize_file(here / "a.nc", fs::file_size(here / "a.nc") / 2);
  CHECK(has(message_of<st::io_error>([&] { st::to<st::host>(a); }), "truncated while it was open"));
}

TEST_CASE("a netCDF variable may end before its unlimited axis" * doctest::skip(lacks_netcdf())) {
  const char* const path = "tests/data/short.nc";
  CHECK(has(objection("netcdf", path), "it holds run/"));
  for (const char* name : {"run/filled", "run/unfilled"}) {
    const auto a = st::netcdf::load<int, 3>(path, {.variable = name});
    CHECK(elements(a.slice(st::all, st::range(0, 2))) == elements(counting(st::shape{3, 2, 2})));
  }
  const auto t = cache_of(1_KiB).open<const int, 3>(path, {.variable = "run/filled"});
  CHECK(elements(t.slice(st::all, st::range(2, 5))) == ints(18, -9));
}

TEST_CASE("an array opened for writing keeps its format") {
  const workspace here;
  const auto ramp = st::npy::load<double, 3>(fs::path(data) / "expected/ramp.npy");
  for (const std::string name :
       {"zarr3/gzip.zarr", "zarr3/transpose.zarr", "zarr3/crc32c.zarr", "zarr3/dot_separator.zarr",
        "zarr2/zlib.zarr", "zarr2/fortran.zarr", "npy/fortran.npy", "npy/align16.npy"}) {
    if (lacks_blosc && name == "zarr2/fortran.zarr") {
      MESSAGE("Skipped for want of Blosc: ", name);
      continue;
    }
    CAPTURE(name);
    const fs::path path = here / name.substr(name.find('/') + 1).append(name.substr(0, 5), 4);
    fs::copy(fs::path(data) / name, path, fs::copy_options::recursive);
    st::fill(cache_of(8_KiB).open<float, 3>(path).slice(st::all, 3), -1);
    auto wanted = st::to<st::host>(ramp);
    st::fill(wanted.slice(st::all, 3), -1);
    CHECK(elements(cache_of(8_KiB).open<const double, 3>(path, {.convert = true})) ==
          elements(wanted));
  }
  fs::copy(fs::path(data) / "npy/big_endian.npy", here / "big.npy");
  st::copy(cache_of(1_KiB).open<double, 3>(here / "big.npy"), ramp);
  CHECK(elements(st::npy::load<double, 3>(here / "big.npy")) == elements(ramp));
  CHECK(has(text_in(here / "big.npy"), ">f8"));
}

TEST_CASE("what the first release wrote opens whole") {
  const fs::path stored = "tests/data/stored-8e0f5b8";
  CHECK(std::distance(fs::directory_iterator(stored), {}) == 5);
  for (const fs::directory_entry& entry : fs::directory_iterator(stored)) {
    const fs::path& path = entry.path();
    CAPTURE(path);
    doubles wanted(70);
    const int written = path.filename() == "float64_created.zarr" ? 2 : 35;
    for (int k = 0; k < written; ++k) wanted[2 * k] = k;
    for (const char* way : {path.extension() == ".npy" ? "npy" : "zarr", "open"})
      CHECK(read_as<2>(way, path, {.convert = true}) == wanted);
  }
}

TEST_CASE("nested Zarr 2 chunks are found without a dimension_separator") {
  const workspace here;
  const fs::path path = here / "a.zarr";
  fs::copy("tests/data/reported/nested_legacy.zarr", path, fs::copy_options::recursive);
  const auto values = [&] { return elements(st::zarr::load<int, 2>(path)); };
  CHECK(values() == ints(24, 7));
  st::fill(cache_of(1_MiB).open<int, 2>(path), 8);
  CHECK(values() == ints(24, 8));
  CHECK(!fs::exists(path / "0.0"));
  fs::remove_all(path / "0");
  CHECK(values().back() == 8);
  fs::copy(path / "1/0", path / "0.0");
  CHECK(has(message_of<st::io_error>(values), "both like 0.0 and like 0/0"));
}

TEST_CASE("a Zarr array without elements may have chunks without elements") {
  const workspace here;
  CHECK(st::zarr::load<float, 2>("tests/data/reported/empty_chunks.zarr").shape() ==
        st::shape{0, 3});
  put(here / "a/zarr.json", R"({"zarr_format": 3, "node_type": "array", "shape": [3, 0],
      "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [3, 0]}}, "fill_value": 0,
      "data_type": "float32", "chunk_key_encoding": "default", "codecs": ["bytes"]})");
  CHECK(st::zarr::load<float, 2>(here / "a").shape() == st::shape{3, 0});
}

TEST_CASE("a gzip chunk may have several members") {
  using namespace std::string_literals;
  const workspace here;
  const std::string start = "\x1f\x8b\x08\0\0\0\0\0\x02\x03"s;
  const std::string first = start + "\x63\x64\x02\x00\x92\x42\xcc\xb6\x02\x00\x00\x00"s;  // 1 2
  const std::string second =
      start + "\x63\x66\x61\x05\x00\xc0\x56\x01\xe9\x03\x00\x00\x00"s;  // 3 4 5
  put_zarr2(here / "a", std::vector<std::int8_t>(5), "0", "", R"({"id": "gzip"})");
  const auto values = [&](const std::string& chunk) {
    put(here / "a/0", chunk);
    return elements(st::zarr::load<int, 1>(here / "a", {.convert = true}));
  };
  CHECK(values(first + second) == ints{1, 2, 3, 4, 5});
  CHECK(values(second + '\0' + first + '\0') == ints{3, 4, 5, 1, 2});
  CHECK(has(message_of<st::io_error>([&] { values(second + second); }), "too long"));
  CHECK(has(message_of<st::io_error>([&] { values(first + second.substr(0, 12)); }), "truncated"));
}

TEST_CASE("hidden work and .DS_Store are no part of an array or a group") {
  const workspace here;
  const auto a = counting(st::shape{2, 3});
  put(here / "group/.zgroup", R"({"zarr_format": 2})");
  put_zarr2(here / "group/.strata-left", ints{1}, "0", "");
  CHECK(has(objection("zarr", here / "group"), "picks from nothing"));
  CHECK(has(objection("zarr", here / "group", {".strata-left"}), "has no variable"));
  for (int round = 0; round < 2; ++round) {
    put(here / "a/.DS_Store", "");
    put(here / "a/.strata-left/notes.txt", "");
    st::zarr::save(here / "a", a);
    CHECK(elements(st::zarr::load<int, 2>(here / "a")) == elements(a));
  }
}
