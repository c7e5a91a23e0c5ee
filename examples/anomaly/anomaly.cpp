// The mean over time of a (time, lat, lon) variable, and each value's departure from it, for a file
// of any size. One source for both back ends.
#include <charconv>
#include <iostream>
#include <strata/tiered.hpp>

namespace st = strata;
using namespace st::literals;

st::index_t budget_in(const std::string& text) {
  int mebibytes = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, mebibytes).ptr != end || mebibytes < 1)
    throw std::runtime_error("the budget must be a whole number of MiB, not " + text);
  return mebibytes * 1_MiB;
}

/// Redraws one line of the terminal.
struct progress_bar {
  void operator()(st::index_t done, st::index_t total) {
    const int percent = static_cast<int>(100.0 * double(done) / double(total));
    if (std::exchange(shown, percent) == percent) return;
    std::cerr << '\r' << title << " [" << std::string(percent / 2, '#')
              << std::string(50 - percent / 2, ' ') << "] " << percent
              << (percent == 100 ? "%\n" : "%");
  }

  const char* title;
  int shown = -1;
};

int main(int argc, char** argv) try {
  if (argc != 5 && argc != 6) {
    std::cerr << "Usage: anomaly INPUT MEAN.zarr ANOMALY.zarr BUDGET_MIB [VARIABLE]\n"
                 "INPUT is a Zarr array or group, a .npy file or a netCDF file. The outputs must "
                 "be new.\n";
    return 2;
  }
  const st::index_t budget = budget_in(argv[4]);
  const st::cache cache({.device = budget / 2, .pinned = budget / 4, .host = budget / 4});
  const auto in = cache.open<const float, 3, st::device>(
      argv[1], {.variable = argc == 6 ? argv[5] : "", .decode_cf = true});
  for (const char* output : {argv[2], argv[3]}) {
    if (std::filesystem::exists(output)) throw std::runtime_error(output + std::string(" exists"));
  }

  cache.on_progress(progress_bar{"mean   "});
  const auto mean = st::nanmean(in, 0);

  // With the input's chunks, each chunk in makes one chunk out.
  const auto out = cache.create<float, 3, st::device>(
      argv[3], in.shape(), {.chunks = in.chunks(), .dimension_names = {"time", "lat", "lon"}});
  cache.on_progress(progress_bar{"anomaly"});
  st::assign(out, in - mean);
  out.flush();
  cache.on_progress(nullptr);
  const auto saved = cache.create<float, 2, st::device>(argv[2], mean.shape(),
                                                        {.dimension_names = {"lat", "lon"}});
  st::copy(saved, mean);
  saved.flush();

  const st::cache_stats s = cache.stats();
  std::cout << "Anomaly of shape " << in.shape() << ", computed on the "
            << (st::has_gpu() ? "GPU" : "CPU") << ": read " << s.bytes_read << " bytes and wrote "
            << s.bytes_written << ", holding at most "
            << s.device.peak_bytes + s.pinned.peak_bytes + s.host.peak_bytes << '\n';
  return 0;
} catch (const std::exception& e) {
  std::cerr << "anomaly: " << e.what() << '\n';
  return 1;
}
