// Writes the metadata files of a new Zarr array.
#pragma once

#include "json.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The zarr.json of an array of zeros that has no attributes. `shards` is empty, or a multiple of
/// the chunks.
json version_3_metadata(dtype type, const chunk_grid& g, codec compression,
                        const std::vector<index_t>& shards);

/// The zarr.json of a group, with a copy of its members' metadata by their paths.
json version_3_group(const json& attributes, const json& members);

/// Writes a metadata file that does not exist yet, durably.
void write_document(const file_name& at, const std::filesystem::path& path, const json& document);

/// Writes the metadata of a new array into `directory`, the draft that will be published at `at`.
///
/// The array has version 3, unless its group has version 2. If it replaces a variable of a group,
/// it keeps that variable's dimension names and attributes, except the attributes that describe how
/// the old values were stored.
void write_new_metadata(const file_name& at, const std::filesystem::path& directory, dtype type,
                        const chunk_grid& g, const create_options& options);

}  // namespace strata::inline STRATA_ABI::detail
