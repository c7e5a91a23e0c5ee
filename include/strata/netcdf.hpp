// netCDF files: st::netcdf::load. Link libstrata.
#pragma once

#include "strata.hpp"
#include "tiered/files.hpp"

namespace strata::inline STRATA_ABI::netcdf {
inline namespace STRATA_BUILD {

/// `load<T, N, Space>([executor,] path, options)` reads a variable of a classic or netCDF-4 file.
/// Throws io_error with the path and the cause.
STRATA_LOAD(netcdf)

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::netcdf
