// What check.py needs Strata to do, so that it can compare the outcome with Python's libraries.
// Usage: dataset-tool ACTION [WORD...]
#include <map>
#include <strata/dataset.hpp>
#include <strata/statistics.hpp>
#include <strata/zarr.hpp>

#include "../support/system_calls.hpp"

namespace st = strata;
namespace fs = std::filesystem;
using namespace st::literals;

namespace {

using words = std::vector<std::string>;

st::cache small_cache() { return st::cache({.host = 2_MiB}); }

/// FOLDER: reads x, w and labels there, and saves each statistic along axis 1 under its name.
void statistics(const words& given) {
  const fs::path here = given.at(0);
  const auto x = st::npy::load<double, 3>(here / "x.npy");
  const auto w = st::npy::load<double, 2>(here / "w.npy");
  const auto by = st::by(st::npy::load<long, 1>(here / "labels.npy"), 5, 1);
  const auto save = [&](const std::string& name, const auto& result) {
    st::npy::save(here / (name + ".npy"), result);
  };
  save("var", st::var(x, 1, {.ddof = 1}));
  save("nanstd", st::nanstddev(x, 1, {.ddof = 1}));
  save("quantile", st::quantile(x, 0.9, 1));
  save("nanquantile", st::nanquantile(x, 0.9, 1));
  save("nanmedian", st::nanmedian(x, 1));
  save("nanargmax", st::nanargmax(x.slice(0), 1));
  save("by-nansum", st::nansum(x, by));
  save("by-mean", st::mean(x, by));
  save("by-nanmean", st::nanmean(x, by));
  save("by-min", st::min(x, by));
  save("by-nanmax", st::nanmax(x, by));
  save("by-nanvar", st::nanvar(x, by));
  save("weighted", st::nanmean(x, by, st::weights(w)));
}

/// PATH...: prints the dates of each variable whose name starts with "time".
void dates(const words& paths) {
  const st::dataset in(small_cache(), paths);
  for (const std::string& name : in.variables()) {
    if (!name.starts_with("time")) continue;
    for (const st::date& d : in.dates(name))
      std::cout << name << ' ' << d << ' ' << d.day_of_year << '\n';
  }
}

/// OUTPUT ALONG INPUT...: copies all variables and attributes.
void copy(const words& given) {
  const st::cache cache = small_cache();
  const st::dataset in(cache, words(given.begin() + 2, given.end()), {.along = given.at(1)});
  st::dataset_writer out(cache, given.at(0), {.overwrite = true});
  for (const auto& [name, value] : in.attributes()) out.set_attribute(name, value);
  for (const std::string& name : in.variables()) out.copy(in, name);
  out.commit();
  if (cache.stats().host.peak_bytes > 2_MiB) throw std::runtime_error("the budget was exceeded");
}

/// PATH: writes variables of many kinds.
void sample(const words& given) {
  st::dataset_writer out(small_cache(), given.at(0));
  out.set_attribute("title", "Température");
  out.set_attribute("levels", {850, 500});
  out.set_attribute("sources", {"a", "NaN"});
  out.set_attribute("legacy", "20 \260C");
  const std::vector<float> row{1.5, 2.5, 3.5};
  const st::view<const float, 1> x(row.data(), {3});
  out.add("x", {"x"}, x, {.attributes = {{"units", "m"}}});
  out.add("is_far", {"x"}, x > 2);
  out.add("height", {}, 2.0);
  out.add("nothing", {"none", "x"}, st::array<int, 2>({0, 3}));
  out.add(
      "packed", {"x"}, std::vector<short>{1, -9, 3},
      {.attributes = {{"scale_factor", 0.5}, {"_FillValue", -9}}, .compression = st::codec::raw});
  st::fill(out.create<float, 2>("reals", {"y", "x"}, {4, 3}, {.chunks = {2, 2}}).slice(0), 7);
  st::variable_options tiles{.chunks = {2, 2}};
  if (given.at(0).ends_with(".zarr")) tiles.shards = {2, 4};
  st::fill(out.create<int, 2>("integers", {"y", "x"}, {4, 3}, tiles).slice(0), 7);
  for (int step = 0; step < 5; ++step) {
    out.append("u", {"time", "x"}, x * step, {.chunks = {2, 3}});
    out.append("raw", {"time", "x"}, x * step, {.compression = st::codec::raw});
    out.append("time", {"time"}, step, {.attributes = {{"units", "hours since 2000-01-01"}}});
  }
  out.add("label", {"time"}, std::vector{5, 4, 3, 2, 1});
  out.commit();
}

/// PATH new|append STEPS: appends the step's number to two variables, and prints each that it has
/// committed. A new netCDF file is committed once, at the end.
void series(const words& given) {
  const bool appends = given.at(1) == "append";
  const st::cache cache = small_cache();
  st::index_t step = appends ? st::dataset(cache, given[0]).info("step").shape[0] : 0;
  st::dataset_writer out(cache, given[0], {.overwrite = !appends, .append = appends});
  for (const st::index_t end = step + std::stoi(given.at(2)); step < end;) {
    out.append("u", {"step", "x"}, st::array<float, 1>({6}, float(step)), {.chunks = {2, 3}});
    out.append("step", {"step"}, step);
    out.set_attribute("steps", ++step);
    if (!given[0].ends_with(".zarr") && step < end) continue;
    out.commit();
    std::cout << step
              << std::endl;  // NOLINT(performance-avoid-endl): the process may be killed next
  }
}

/// PATH VARIABLE OUTPUT: saves an array of rank 2 as doubles, after reading it in small pieces.
void read_array(const words& given) {
  const st::cache cache({.host = 512_KiB});
  const st::load_options options{.variable = given.at(1), .convert = true};
  const auto values = st::to<st::host>(cache.open<const double, 2>(given[0], options));
  if (given[0].ends_with(".npz")) {
    const auto whole = st::npy::load<double, 2>(given[0], options);
    if (st::any_of(whole != values) ||
        st::npy::info(given[0], options).shape[1] != values.extent(1))
      throw std::runtime_error("npy::load and cache.open differ");
  }
  st::npy::save(given.at(2), values);
}

/// PATH: adds 1 to a corner of a Zarr array of int or float.
void update(const words& given) {
  const auto add = [&]<class T>(T one) {
    const auto a = small_cache().open<T, 2>(given.at(0));
    a.slice(st::range(3, 9), st::range(0, 5)) += one;
    a.flush();
  };
  st::zarr::info(given.at(0)).dtype == "int32" ? add(1) : add(1.0F);
}

/// INPUT.npy OUTPUT: saves floats in shards.
void shard(const words& given) {
  st::zarr::save(given.at(1), st::npy::load<float, 2>(given[0]),
                 {.chunks = {2, 3}, .dimension_names = {"y", "x"}, .shards = {8, 6}});
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)(const words&)> actions{
      {"statistics", statistics}, {"dates", dates},     {"copy", copy},     {"sample", sample},
      {"series", series},         {"read", read_array}, {"update", update}, {"shard", shard}};
  actions.at(argv[1])({argv + 2, argv + argc});
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
