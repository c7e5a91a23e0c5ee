// Tests that the CF attributes of Zarr and netCDF variables are applied in reading and in writing.
#include <strata/netcdf.hpp>
#include <strata/zarr.hpp>

#include "../support/formats.hpp"

namespace {

const fs::path reported_cf = "tests/data/reported/cf.zarr";
const fs::path cf_variants = "tests/data/variants/cf.nc";

/// The elements of a variable of rank 1, in any format.
template <class T>
std::vector<T> cf_values(const fs::path& path, const st::load_options& options = {}) {
  return elements(cache_of(1_MiB).open<const T, 1>(path, options));
}

template <class T>
std::string cf_objection(const fs::path& path, const st::load_options& options = {}) {
  return message_of<st::io_error>([&] { cf_values<T>(path, options); });
}

/// Sets one element and flushes. Returns the message of any io_error.
std::string cf_write(const fs::path& path, index_t index, float value) {
  const auto a = cache_of(1_MiB).open<float, 1>(path);
  const floats before = elements(a);
  std::string said = message_of<st::io_error>([&] {
    st::fill(a.slice(st::range(index, index + 1)), value);
    a.flush();
  });
  if (said != "nothing thrown") st::fill(a.slice(st::range(index, index + 1)), before[index]);
  return said;
}

void check_reported_cf(const fs::path& path) {
  const floats kelvin{280, 281, no_number, 282};
  CHECK(same_numbers(cf_values<float>(path, {"filled"}), kelvin));
  CHECK(same_numbers(cf_values<float>(path, {"packed"}), kelvin));
  CHECK(same_numbers(cf_values<float>(path, {"packed", true}), kelvin));
  CHECK(same_numbers(cf_values<float>(path, {"packed", false, true}), kelvin));
  CHECK(cf_values<float>(path, {"filled", false, false}) == floats{280, 281, 1e20F, 282});
  CHECK(cf_values<float>(path, {"packed", true, false}) == floats{700, 800, -32767, 900});
  CHECK(cf_values<short>(path, {"packed", false, false}) ==
        std::vector<short>{700, 800, -32767, 900});
  CHECK(has(cf_objection<float>(path, {"packed", false, false}), ".convert = true"));
  CHECK(has(cf_objection<short>(path, {"packed"}), ".decode_cf = false"));
  CHECK(has(cf_objection<index_t>(path, {"packed", true}), ".decode_cf = false"));
}

}  // namespace

TEST_CASE("a real type gets the physical values of a Zarr variable") {
  check_reported_cf(reported_cf);
  CHECK(same_numbers(elements(st::zarr::load<float, 1>(reported_cf / "packed")),
                     {280, 281, no_number, 282}));
}

TEST_CASE("a real type gets the physical values of a netCDF variable" *
          doctest::skip(lacks_netcdf())) {
  check_reported_cf("tests/data/reported/cf.nc");
  CHECK(same_numbers(elements(st::netcdf::load<float, 1>("tests/data/reported/cf.nc", {"packed"})),
                     {280, 281, no_number, 282}));
}

TEST_CASE("netCDF's default fill is missing by default" * doctest::skip(lacks_netcdf())) {
  for (const char* name : {"unwritten_float", "unwritten_double", "unwritten_short"})
    CHECK(same_numbers(cf_values<float>(cf_variants, {name, true}), {1, 2, no_number}));
  CHECK(cf_values<float>(cf_variants, {"unwritten_float", false, true})[2] > 9e36);
  CHECK(cf_values<short>(cf_variants, {"unwritten_short"})[2] == -32767);
  CHECK(has(cf_objection<float>(cf_variants, {"unwritten_short"}), ".convert = true"));
  CHECK(cf_values<float>(cf_variants, {"bytes", true}) == floats{1, 2, 255});
}

TEST_CASE("an integer type gets the stored values" * doctest::skip(lacks_netcdf())) {
  CHECK(cf_values<short>(cf_variants, {"counts"}) == std::vector<short>{1, 2, -9});
  CHECK(same_numbers(cf_values<float>(cf_variants, {"counts"}), {1, 2, no_number}));
  CHECK(has(cf_objection<index_t>(cf_variants, {"counts"}), ".convert = true"));
  CHECK(has(cf_objection<short>(cf_variants, {"counts", false, true}), "holds nan"));
  CHECK(cf_values<index_t>(cf_variants, {"identity", true}) == longs{1, 2, 16777217});
  CHECK(cf_values<index_t>(cf_variants, {"unsigned", true}) == longs{1, 200, 255});
  CHECK(same_numbers(cf_values<float>(cf_variants, {"unsigned"}), {1, 200, no_number}));
}

TEST_CASE("CF attributes may be text" * doctest::skip(lacks_netcdf())) {
  for (const std::optional<bool> decode : {std::optional<bool>(), std::optional(true)}) {
    CHECK(same_numbers(cf_values<float>("tests/data/reported/text_missing.nc", {"", false, decode}),
                       {1, 2, no_number}));
  }
  CHECK(same_numbers(cf_values<float>(cf_variants, {"text_list"}), {1, no_number, no_number}));
  CHECK(cf_values<float>(cf_variants, {"text_word"}) == floats{1, 2, 3});
  CHECK(cf_values<float>(cf_variants, {"text_scale"}) == floats{1, 2, 3});
  CHECK(has(cf_objection<float>(cf_variants, {"bad_scale"}), "scale_factor is not one finite"));
  CHECK(cf_values<float>(cf_variants, {"bad_scale", true, false}) == floats{2, 4, 6});
}

TEST_CASE("Zarr attributes may mix numbers, text and base64, and _Unsigned may be a bool") {
  const workspace here;
  put_zarr2(here / "a", floats{1, 2, 3, 4, 5}, "null",
            R"("missing_value": [1, "2.f, none", "AAAAAAAACEA=", [4], null], "scale_factor": null,
               "units": "K", "history": {"steps": [1, 2]})");
  CHECK(same_numbers(cf_values<float>(here / "a"), {no_number, no_number, no_number, 4, 5}));
  for (const std::string sign : {"true", R"("true")"}) {
    put_zarr2(here / "a", std::vector<short>{-1}, "null", R"("_Unsigned": )" + sign);
    CHECK(cf_values<int>(here / "a", {.convert = true}) == ints{65535});
  }
  put_zarr2(here / "a", floats{1}, "null", R"("add_offset": [1, 2])");
  CHECK(has(cf_objection<float>(here / "a"), "add_offset is not one finite"));
}

TEST_CASE("a netCDF attribute whose name is not UTF-8 is skipped" * doctest::skip(lacks_netcdf())) {
  const workspace here;
  const auto words = [](const ints& values) {
    std::string bytes;
    for (const int value : values) bytes += std::string(3, '\0') + static_cast<char>(value);
    return bytes;
  };
  const auto name = [&](char letter) { return words({1}) + letter + std::string(3, '\0'); };
  // A classic file with the dimension x = 2 and `int a(x)`, whose attribute has a Latin-1 name.
  put(here / "a.nc", "CDF\1" + words({0, 10, 1}) + name('x') + words({2, 0, 0, 11, 1}) + name('a') +
                         words({1, 0, 12, 1}) + name('\xb5') + words({4, 1, 9, 4, 8, 100, 5, 6}));
  CHECK(cf_values<int>(here / "a.nc") == ints{5, 6});
}

TEST_CASE("64-bit integers in netCDF are not rounded" * doctest::skip(lacks_netcdf())) {
  const index_t base = 1700000000000000000;
  CHECK(cf_values<index_t>("tests/data/reported/nanoseconds.nc", {.decode_cf = true}) ==
        longs{base + 1, base + 123, base + 999999999});
  CHECK(
      same_numbers(cf_values<float>(cf_variants, {"near_fill"}), {-0x1p63F, no_number, -0x1p63F}));
  CHECK(same_numbers(cf_values<float>(cf_variants, {"near_unsigned_fill"}),
                     {0x1p64F, no_number, 0x1p64F}));
}

TEST_CASE("64-bit integers in Zarr are not rounded") {
  const workspace here;
  const index_t fill = 1700000000000000000;
  const std::string text = std::to_string(fill);
  for (const auto& [in_array, attributes] :
       {std::pair{text, std::string(R"("_ARRAY_DIMENSIONS": ["x"])")},
        {"null", R"("missing_value": )" + text}}) {
    put_zarr2(here / "a", longs{fill + 1, fill - 1}, in_array, attributes);
    CHECK(cf_values<index_t>(here / "a", {.decode_cf = true}) == longs{fill + 1, fill - 1});
    put_zarr2(here / "a", longs{fill + 1, fill}, in_array, attributes);
    CHECK(same_numbers(cf_values<float>(here / "a"), {1.7e18F, no_number}));
  }
  // xarray itself rounds this fill value when it writes one.
  const index_t least = std::numeric_limits<index_t>::min();
  put_zarr2(here / "a", longs{least, 1}, "null", R"("_FillValue": -9223372036854775806)");
  CHECK(same_numbers(cf_values<float>(here / "a"), {no_number, 1}));
}

TEST_CASE("a Zarr 2 fill_value is missing by default only where xarray wrote it") {
  const workspace here;
  put_zarr2(here / "a", floats{0, -0.0F, 1}, "0.0", "");
  CHECK(cf_values<float>(here / "a") == floats{0, 0, 1});
  CHECK(same_numbers(cf_values<float>(here / "a", {.decode_cf = true}), {no_number, no_number, 1}));
  put_zarr2(here / "a", floats{0, 1}, "0.0", R"("_ARRAY_DIMENSIONS": ["x"])");
  CHECK(same_numbers(cf_values<float>(here / "a"), {no_number, 1}));
  CHECK(cf_values<float>(here / "a", {.decode_cf = false}) == floats{0, 1});
  put_zarr2(here / "a", ints{0, 1}, "0", "");
  CHECK(has(cf_objection<float>(here / "a"), ".convert = true"));
}

TEST_CASE("a decoded array is encoded on the way back") {
  const workspace here;
  fs::copy(reported_cf, here / "cf.zarr", fs::copy_options::recursive);
  const fs::path packed = here / "cf.zarr/packed";
  const fs::path filled = here / "cf.zarr/filled";
  for (const fs::path& path : {packed, filled}) {
    CHECK(cf_write(path, 0, no_number) == "nothing thrown");
    CHECK(cf_write(path, 1, 272.994F) == "nothing thrown");
    CHECK(cf_write(path, 2, 273.016F) == "nothing thrown");
  }
  CHECK(has(cf_write(packed, 3, 700), "does not fit in int16"));
  CHECK(has(cf_write(packed, 3, infinite), "does not fit in int16"));
  CHECK(has(cf_write(packed, 3, -54.67F), "marks missing values"));
  CHECK(has(cf_write(filled, 3, 1e20F), "marks missing values"));
  CHECK(cf_values<short>(packed, {.decode_cf = false}) == std::vector<short>{-32767, -1, 2, 900});
  CHECK(cf_values<float>(filled, {.decode_cf = false}) == floats{1e20F, 272.994F, 273.016F, 282});

  put_zarr2(here / "a", ints{1, 2}, "null", R"("scale_factor": 0.5)");
  CHECK(has(cf_write(here / "a", 0, no_number), "has no _FillValue"));
}

TEST_CASE("a packed value reads back as stored, however large the cache") {
  const workspace here;
  put_zarr2(here / "a", ints{1, 2}, "null", R"("scale_factor": 0.5)");
  const auto a = st::cache().open<float, 1>(here / "a");
  st::fill(a, 1.2F);
  CHECK(a.at(1) == 1);
}

TEST_CASE("elements that are not written keep their stored bits") {
  const workspace here;
  // A float cannot tell these from their neighbours, nor one kind of missing value from another.
  longs stored(3000);
  std::iota(stored.begin(), stored.end(), 2000000001);
  stored[1] = -1;
  stored[2000] = -2;
  put_zarr2(here / "a", stored, "null", R"("scale_factor": 0.5, "missing_value": [-1, -2])");
  CHECK(cf_write(here / "a", 1500, 3) == "nothing thrown");
  stored[1500] = 6;
  CHECK(cf_values<index_t>(here / "a", {.decode_cf = false}) == stored);

  put_zarr2(here / "b", floats{no_number, -9, 1}, "null", R"("_FillValue": -9)");
  CHECK(cf_write(here / "b", 2, no_number) == "nothing thrown");
  CHECK(same_numbers(cf_values<float>(here / "b", {.decode_cf = false}), {no_number, -9, -9}));
}
