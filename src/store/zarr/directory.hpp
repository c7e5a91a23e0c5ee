// Tells whether a directory is a Zarr array or group, of which version, and if it may be replaced.
#pragma once

#include "metadata.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Whether a directory is an array or a group of version 3. That version wins if both are present.
inline bool is_zarr3_node(const std::filesystem::path& directory) {
  return path_exists(directory / "zarr.json");
}

/// The version of the group at `directory`, or 0 if there is none. It reads no file, so an array of
/// version 3 also gives 3.
inline int zarr_group_version(const std::filesystem::path& directory) {
  return is_zarr3_node(directory) ? 3 : path_exists(directory / ".zgroup") ? 2 : 0;
}

/// An array's zarr.json or .zarray. Writers lock this file, and each commit changes its time.
inline std::filesystem::path metadata_file_in(const std::filesystem::path& directory) {
  return directory / (is_zarr3_node(directory) ? "zarr.json" : ".zarray");
}

/// The text of a metadata file, or an empty string if there is no such file. Throws io_error for a
/// file of more than 16 MiB.
std::string read_metadata_text(const file_name& name, const std::filesystem::path& path);

struct zarr_array {
  file_name name;
  zarr_metadata metadata;
};

/// Finds the array at the path, or the requested variable if the path is a group. Throws io_error.
zarr_array find_zarr_array(const open_request& request);

/// Throws io_error if the path holds anything but one Zarr array or an empty directory.
void check_replaceable(const file_name& name);

}  // namespace strata::inline STRATA_ABI::detail
