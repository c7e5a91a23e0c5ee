// What the tests of data sets share.
#pragma once

#include <strata/dataset.hpp>

#include "../support/tiered.hpp"

/// The suffixes of the formats that this build writes.
inline std::vector<std::string> dataset_suffixes(const workspace& here) {
  const std::string said =
      message_of<st::io_error>([&] { st::dataset_writer(cache_of(1_MiB), here / "probe.nc"); });
  if (!has(said, "this build of Strata lacks")) return {".zarr", ".nc"};
  MESSAGE("netCDF is skipped: ", said);
  return {".zarr"};
}
