// Zarr arrays: st::zarr::info, load and save. Link libstrata.
#pragma once

#include "strata.hpp"
#include "tiered/formats.hpp"

namespace strata::inline STRATA_ABI::zarr {

/// Reads only the metadata of an array, or with `options.variable` of one in a group. Throws
/// io_error with the path and the cause.
inline variable_info info(const std::filesystem::path& path, const load_options& options = {}) {
  return detail::describe_zarr({"zarr::info", path}, options.variable);
}

inline namespace STRATA_BUILD {

/// `load<T, N, Space>([executor,] path, options)` reads an array of Zarr version 2 or 3, or with
/// `options.variable` one in a group. Throws io_error with the path and the cause.
template <class T, int N, class Space = host>
array<T, N, Space> load(const detail::executor auto& on, const std::filesystem::path& path,
                        const load_options& options = {}) {
  return detail::load_whole<T, N, Space>("zarr::load", on, path, detail::file_format::zarr,
                                         options);
}

template <class T, int N, class Space = host>
array<T, N, Space> load(const std::filesystem::path& path, const load_options& options = {}) {
  return zarr::load<T, N, Space>(detail::default_executor<Space>{}, path, options);
}

/// `save([executor,] path, a, options)` writes an array, a view or a tiered array, and replaces any
/// Zarr array at `path`. It writes version 3, or version 2 in a group of that version. Throws
/// io_error, and then leaves what was there.
template <detail::stored A>
void save(const detail::executor auto& on, const std::filesystem::path& path, const A& a,
          const save_options& options = {}) {
  detail::save_whole("zarr::save", on, path, detail::file_format::zarr, a, options);
}

template <detail::stored A>
void save(const std::filesystem::path& path, const A& a, const save_options& options = {}) {
  zarr::save(detail::default_executor<typename A::space>{}, path, a, options);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::zarr
