// Writes the metadata files of a new Zarr array.
#pragma once

#include "metadata.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Writes the metadata of a new array into `directory`, the draft that will be published at `at`.
///
/// The array has version 3, unless its group has version 2. If it replaces a variable of a group,
/// it keeps that variable's dimension names and attributes, except the attributes that describe how
/// the old values were stored.
void write_new_metadata(const file_name& at, const std::filesystem::path& directory, dtype type,
                        const chunk_grid& g, const create_options& options);

}  // namespace strata::inline STRATA_ABI::detail
