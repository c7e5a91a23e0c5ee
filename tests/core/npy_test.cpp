// Tests st::npy::load, save and info on files that NumPy wrote, damaged ones, and Strata's own.
#include <sys/resource.h>

#include <complex>
#include <csignal>
#include <fstream>
#include <sstream>
#include <strata/npy.hpp>

#include "../support/file_cases.hpp"
#include "../support/matrix.hpp"

namespace {

namespace fs = std::filesystem;
using number = std::complex<double>;

const char* const data = "tests/data/files";  // tests run in the source directory

std::string contents(const fs::path& path) {
  std::ostringstream all;
  all << std::ifstream(path, std::ios::binary).rdbuf();
  return all.str();
}

struct scratch {
  fs::path directory = fs::temp_directory_path() / ("strata-npy-" + std::to_string(getpid()));
  fs::path file = directory / "a.npy";

  scratch() { fs::create_directory(directory); }
  scratch(const scratch&) = delete;
  ~scratch() { fs::remove_all(directory); }

  void write(const std::string& dictionary, const std::string& values = "") const {
    std::ofstream(file, std::ios::binary)
        << "\x93NUMPY\1" << '\0' << char(dictionary.size()) << '\0' << dictionary << values;
  }
};

/// The expected files are float64 or complex64 in C order, so their last bytes are the values.
std::vector<number> expected_values(const fs::path& path, std::size_t count) {
  const std::string bytes = contents(path);
  std::vector<number> values;
  for (std::size_t k = count; k > 0; --k) {
    double real = 0;
    float parts[2];
    std::memcpy(&real, &bytes[bytes.size() - 8 * k], 8);
    std::memcpy(parts, &real, 8);
    values.push_back(has(bytes.substr(0, 64), "<c8") ? number(parts[0], parts[1]) : real);
  }
  return values;
}

template <class T, int N, class Space = st::host>
std::vector<number> loaded(const fs::path& path, bool convert) {
  const auto a = st::to<st::host>(st::npy::load<T, N, Space>(path, {.convert = convert}));
  return {a.begin(), a.end()};
}

/// Files of rank 3 cover every type, so they are also loaded as their own and written back.
template <class... T>
void check_own_type(const fs::path& path, const std::string& dtype,
                    const std::vector<number>& wanted) {
  const auto check = [&]<class U>(U) {
    if (st::detail::dtype_of<U>().name() != dtype) return;
    CHECK(loaded<U, 3>(path, false) == wanted);
    if (path.stem() != dtype) return;
    const scratch s;
    st::npy::save(s.file, st::npy::load<U, 3>(path));
    CHECK(contents(s.file) == contents(path));
  };
  (check(T{}), ...);
}

}  // namespace

TEST_CASE("every file in cases.tsv gives its values or its error") {
  int rows = 0;
  for (const file_case& row : file_cases(data)) {
    if (row.format != "npy") continue;
    ++rows;
    const fs::path path = fs::path(data) / row.path;
    CAPTURE(row.line);
    if (row.expected.starts_with("error:")) {
      const std::string said = message_of<st::io_error>([&] { loaded<number, 3>(path, true); });
      REQUIRE(has(said, path.string()));
      CHECK(has(said.substr(said.find(path.string()) + path.string().size()),
                row.expected.substr(6)));
      continue;
    }
    const auto [shape, dtype] = st::npy::info(path);
    std::string extents;
    for (const index_t n : shape)
      extents.append(extents.empty() ? "" : ",").append(std::to_string(n));
    CHECK(dtype == row.dtype);
    CHECK((extents.empty() ? "-" : extents) == row.shape);
    const auto wanted =
        expected_values(fs::path(data) / row.expected,
                        std::reduce(shape.begin(), shape.end(), index_t{1}, std::multiplies()));
    if (shape.empty()) CHECK(loaded<double, 0>(path, false) == wanted);
    if (shape.size() == 1) CHECK(loaded<float, 1>(path, false) == wanted);
    if (shape.size() == 2) CHECK(loaded<float, 2>(path, false) == wanted);
    if (shape.size() != 3) continue;
    CHECK(loaded<number, 3, st::device>(path, true) == wanted);
    check_own_type<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t,
                   std::uint32_t, std::int64_t, std::uint64_t, float, double, std::complex<float>>(
        path, dtype, wanted);
  }
  CHECK(rows == 29);
}

TEST_CASE_TEMPLATE("a strided view is saved from any space and loaded into it", Space,
                   EVERY_SPACE) {
  const scratch s;
  const auto a = counting<Space>(st::shape{2, 1, 3});
  st::npy::save(s.file, a.transposed());
  CHECK(elements(st::npy::load<int, 3, Space>(s.file)) == ints{0, 3, 1, 4, 2, 5});
}

TEST_CASE("a file larger than one piece") {
  const scratch s;
  const auto a = counting<st::device>(st::shape{1, 3001, 3003});
  st::npy::save(s.file, a.transposed());
  CHECK(elements(st::npy::load<int, 3, st::device>(s.file)) == elements(a.transposed()));
}

TEST_CASE("another rank or type, or a value that does not fit, is refused by name") {
  const scratch s;
  st::npy::save(s.file, counting(st::shape{300}));
  const auto said = [](const auto& call) { return message_of<st::io_error>(call); };
  CHECK(has(said([&] { loaded<float, 2>(s.file, true); }), "rank 1 and shape (300,), but rank 2"));
  CHECK(has(said([&] { loaded<float, 1>(s.file, false); }), "holds int32, but float32"));
  CHECK(has(said([&] { loaded<std::uint8_t, 1>(s.file, true); }), "holds 256 at place 256"));
  CHECK(has(said([&] { st::npy::info(s.directory / "none.npy"); }), "No such file"));
  CHECK(has(said([&] { st::npy::info(s.directory); }), "is a directory"));
  st::npy::save(s.file, st::array<double, 1>({1}, NAN));
  CHECK(has(said([&] { loaded<std::uint8_t, 1>(s.file, true); }), "does not fit"));
}

TEST_CASE("any byte but zero is true") {
  const scratch s;
  s.write("{'descr': '|b1', 'fortran_order': False, 'shape': (3,), }", std::string("\0\2\377", 3));
  CHECK(loaded<float, 1>(s.file, true) == std::vector<number>{0, 1, 1});
}

TEST_CASE("huge shapes: an empty one is kept, and one with no data is refused before allocating") {
  const scratch s;
  s.write("{'descr': '<f4', 'fortran_order': False, 'shape': (2147483649, 0), }");
  CHECK(st::npy::load<float, 2>(s.file).shape() == st::shape{2147483649, 0});
  s.write("{'descr': '<f4', 'fortran_order': False, 'shape': (281474976710656,), }",
          std::string(120, 'x'));
  CHECK(has(message_of<st::io_error>([&] { st::npy::load<float, 1>(s.file); }), "truncated"));
}

TEST_CASE("a save that runs out of room leaves the old file and nothing else") {
  const scratch s;
  st::npy::save(s.file, counting(st::shape{3}));
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{4096, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const auto said =
      message_of<st::io_error>([&] { st::npy::save(s.file, counting(st::shape{9000})); });
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  CHECK(has(said, s.file.string()));
  CHECK(elements(st::npy::load<int, 1>(s.file)) == ints{0, 1, 2});
  CHECK(std::distance(fs::directory_iterator(s.directory), {}) == 1);
}

TEST_CASE("a save goes through a link and keeps permissions") {
  const scratch s;
  st::npy::save(s.file, counting(st::shape{3}));
  fs::permissions(s.file, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("a.npy", s.directory / "link.npy");
  st::npy::save(s.directory / "link.npy", counting(st::shape{2}));
  CHECK(elements(st::npy::load<int, 1>(s.file)) == ints{0, 1});
  CHECK(fs::status(s.file).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}
