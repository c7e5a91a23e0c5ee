// Tells whether a directory is a Zarr array or group, of which version, and if it may be replaced.
#pragma once

#include "metadata/metadata.hpp"
#include "tree.hpp"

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
std::string read_metadata_text(const file_name& name, const byte_source& in);

/// Whether a path is a Strata writer's hidden work, either in progress or left by a killed process.
inline bool is_hidden_work(const std::filesystem::path& path) {
  return path.filename().native().starts_with(".strata-");
}

/// The root of a store, or the node that `variable` names in it. Throws io_error unless that is an
/// array. `is_group` is called for the root, and then for any other such node.
std::filesystem::path find_array_node(
    const zarr_tree& tree, const std::string& variable,
    const std::function<bool(const std::filesystem::path&)>& is_group);

struct zarr_array {
  std::filesystem::path node;
  zarr_metadata metadata;
};

/// Finds the array at the path, or the requested variable if the path is a group. Throws io_error.
zarr_array find_zarr_array(const zarr_tree& tree, const load_options& options);

/// Throws io_error if the path holds anything but an empty directory or one Zarr array, or with
/// `may_be_group` one group.
void check_replaceable(const file_name& name, bool may_be_group = false);

/// If a new array's directory is to be inside one whose name ends in ".zarr", makes that one and
/// any in between groups, where they are missing or empty.
void make_missing_groups(const file_name& array);

}  // namespace strata::inline STRATA_ABI::detail
