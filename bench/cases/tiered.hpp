// The cases of tiered arrays.
#pragma once

#include <strata/tiered.hpp>

#include "../harness/backend.hpp"
#include "../peers/files.hpp"
#include "workbench.hpp"

namespace bench {

/// Random values with 12 bits each, so that they compress as measurements do.
struct measured {
  std::uint64_t seed;
  STRATA_HD float operator()(st::coords<1> i) const {
    float x = 0;
    randomise<float>{seed}(x, i);
    return float(int(x * 4096));
  }
};

/// What the cases have in common. Sums are exact in the double precision that they are made in.
template <class Space>
struct tiered_workbench {
  using tiered = st::tiered_array<float, 1, Space>;

  const options& given;
  report& out;
  const char* backend;

  index_t scaled(index_t mebibytes) const { return (mebibytes << 20) / (given.quick ? 16 : 1); }

  static void randomise(const tiered& t, std::uint64_t seed) {
    st::assign(t, st::map(st::box(t.shape()), measured{seed}));
  }

  /// The sum that `randomise` leaves, computed without memory.
  static double total(index_t count, std::uint64_t seed) {
    return st::reduce(st::cpu, 0.0, st::plus, st::box(st::shape{count}), measured{seed});
  }

  static void check_sum(const std::string& name, const st::tiered_array<const float, 1, Space>& t,
                        double wanted) {
    if (st::sum(t) != float(wanted)) throw std::runtime_error(name + ": Strata got the sum wrong");
  }

  void add(const std::string& name, const contenders& all, const stopwatch& time, double bytes,
           double baseline_bytes) {
    out.results.push_back(
        tabulate(name, backend, all, race(all, time, given), bytes, baseline_bytes));
  }

  /// A sum of a file four times all the budgets, from the disk itself.
  void disk() {
    if (!given.wants("tiered_disk")) return;
    const bool is_host = std::is_same_v<Space, st::host>;
    const index_t budget = scaled(512);
    const st::cache cache({.device = is_host ? 0 : budget / 2,
                           .pinned = is_host ? 0 : budget / 2,
                           .host = is_host ? budget : 0});
    const scratch_directory here;
    const auto path = here.path / "values.npy";
    randomise(cache.create<float, 1, Space>(path, {budget}), 1);
    const double wanted = total(budget, 1);
    const auto cold = [&](const std::function<void()>& work) {
      forget_pages(path);
      return wall_seconds(work);
    };
    add("tiered_disk",
        {{"Strata",
          [&] { check_sum("tiered_disk", cache.open<const float, 1, Space>(path), wanted); }},
         {"reading alone", [&] { read_file(path, true); }},
         {"reading on one thread", [&] { read_file(path, false); }}},
        cold, 4.0 * double(budget), 4.0 * double(budget));
  }

  /// A sum of a compressed Zarr array four times the budget, whose files are in the page cache.
  void zstd() {
    if (!given.wants("tiered_zstd")) return;
    const index_t count = scaled(256);
    const st::cache cache({.host = count});
    const scratch_directory here;
    const auto path = here.path / "values.zarr";
    randomise(cache.create<float, 1, Space>(path, {count}), 1);
    const double wanted = total(count, 1);
    add("tiered_zstd",
        {{"Strata",
          [&] { check_sum("tiered_zstd", cache.open<const float, 1, Space>(path), wanted); }},
         decompressing(path / "c")},
        wall_seconds, 4.0 * double(count), 4.0 * double(count));
  }

  /// Two updates and a mean of a new temporary that is `times` the budget.
  void spill(const std::string& name, index_t times) {
    if (!given.wants(name)) return;
    const index_t bytes = times * scaled(32);
    const scratch_directory here;
    const st::cache cache({.host = scaled(32), .directory = here.path});
    const auto check = [&](double mean) {
      if (mean != 2) throw std::runtime_error(name + ": a mean is wrong");
    };
    const auto update = [&] {
      const tiered t = cache.temporary<float, 1, Space>({bytes / 4});
      t += 1;
      t += 1;
      check(st::mean(t));
    };
    add(name,
        {{"Strata", update},
         {"chunk loop", [&] { check(update_through_file(here.path, bytes >> 20)); }}},
        wall_seconds, 4.0 * double(bytes), 4.0 * double(bytes));
  }
};

}  // namespace bench
