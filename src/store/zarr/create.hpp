// The metadata of new Zarr arrays.
#pragma once

#include "metadata.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Whether zarr.json is that of an array, however unusual.
bool describes_array(std::string_view text);

/// Writes into `directory` the metadata of a new array that is to be at the path of `at`.
///
/// It is of version 3, unless its group is of version 2. In place of a variable of a group, it
/// keeps the dimension names, and those attributes that do not describe how the old values were
/// stored.
void write_new_metadata(const file_name& at, const std::filesystem::path& directory, dtype type,
                        const grid& g, const create_options& options);

}  // namespace strata::inline STRATA_ABI::detail
