// strata-bench-climatology OUTPUT INPUT...: from files of daily values to monthly means and
// anomalies in a new file. scripts/climatology_bench.py makes the input, and times this and xarray.
#include <iostream>
#include <strata/dataset.hpp>
#include <strata/statistics.hpp>

namespace st = strata;
using namespace st::literals;

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("usage: strata-bench-climatology OUTPUT INPUT...");
  const st::cache cache({.host = 64_MiB});
  const st::dataset in(cache, std::vector<std::string>(argv + 2, argv + argc));
  const auto tas = in.open<float, 3>("tas");
  std::vector<int> month;
  for (const st::date& day : in.dates("time")) month.push_back(day.month - 1);
  const auto normal = st::nanmean(tas, st::by(month, 12, st::axes{0}));

  st::dataset_writer out(cache, argv[1], {.overwrite = true});
  for (const char* name : {"time", "lat", "lon"}) out.copy(in, name);
  out.add("normal", {"month", "lat", "lon"}, normal);
  out.add("anomaly", {"time", "lat", "lon"}, tas - st::taken(normal, month, 0));
  out.commit();
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
