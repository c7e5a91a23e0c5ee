// netCDF files: st::netcdf::info and load. Link libstrata.
#pragma once

#include "strata.hpp"
#include "tiered/formats.hpp"

namespace strata::inline STRATA_ABI::netcdf {

/// Reads only the metadata of the variable `options.variable`. Throws io_error with the path and
/// the cause.
inline variable_info info(const std::filesystem::path& path, const load_options& options = {}) {
  return detail::describe_netcdf({"netcdf::info", path}, options.variable);
}

inline namespace STRATA_BUILD {

/// `load<T, N, Space>([executor,] path, options)` reads a variable of a classic or netCDF-4 file.
/// Throws io_error with the path and the cause.
template <class T, int N, class Space = host>
array<T, N, Space> load(const detail::executor auto& on, const std::filesystem::path& path,
                        const load_options& options = {}) {
  return detail::load_whole<T, N, Space>("netcdf::load", on, path, detail::file_format::netcdf,
                                         options);
}

template <class T, int N, class Space = host>
array<T, N, Space> load(const std::filesystem::path& path, const load_options& options = {}) {
  return netcdf::load<T, N, Space>(detail::default_executor<Space>{}, path, options);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::netcdf
