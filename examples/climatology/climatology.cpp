// From files of daily values to a data set of monthly means, anomalies, the 90th percentile, the
// days above it, and regional means. The files hold tas(time, lat, lon), and region(lat, lon) from
// 0 up.
#include <iostream>
#include <numbers>
#include <strata/dataset.hpp>
#include <strata/statistics.hpp>

namespace st = strata;
using namespace st::literals;

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("usage: climatology OUTPUT.nc|OUTPUT.zarr INPUT...");
  const st::cache cache({.device = 32_MiB, .pinned = 8_MiB, .host = 24_MiB});
  cache.on_progress([](st::index_t done, st::index_t total) {
    std::cerr << "\rThis pass: " << 100 * done / total << "%  " << std::flush;
  });
  const st::dataset in(cache, std::vector<std::string>(argv + 2, argv + argc));
  const auto tas = in.open<float, 3, st::device>("tas");
  const auto region = in.load<int, 2>("region");
  const auto lat = in.load<double, 1, st::device>("lat");
  const auto area = st::eval(st::cos(lat.slice(st::all, st::newaxis) * (std::numbers::pi / 180)));
  std::vector<int> month;
  for (const st::date& day : in.dates("time")) month.push_back(day.month - 1);

  const auto normal = st::nanmean(tas, st::by(month, 12, st::axes{0}));
  const auto p90 = st::nanquantile(tas, 0.9, 0);
  const auto regions = st::by(region, st::max(region) + 1, st::axes{1, 2});
  const st::variable_options in_units{
      {{"units", in.info("tas").attributes.get<std::string>("units")}}};

  st::dataset_writer out(cache, argv[1], {.overwrite = true});
  out.set_attribute("title", "Climatology of tas");
  for (const char* name : {"time", "lat", "lon"}) out.copy(in, name);
  out.add("month", {"month"}, std::vector{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
  out.add("normal", {"month", "lat", "lon"}, normal, in_units);
  out.add("anomaly", {"time", "lat", "lon"}, tas - st::taken(normal, month, 0), in_units);
  out.add("p90", {"lat", "lon"}, p90, in_units);
  out.add("days_above", {"lat", "lon"}, st::count_nonzero(tas > p90, 0));
  out.add("regional_mean", {"time", "region"}, st::nanmean(tas, regions, st::weights(area)),
          in_units);
  out.commit();
  std::cerr << "\rWrote " << argv[1] << "          \n";
} catch (const std::exception& e) {
  std::cerr << "\rclimatology: " << e.what() << '\n';
  return 1;
}
