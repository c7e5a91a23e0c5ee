// The metadata of new Zarr arrays.
#pragma once

#include "zarr_metadata.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Whether zarr.json is that of an array, however unusual.
bool describes_array(std::string_view text);

/// The zarr.json of a new array of zeros.
std::string format_zarr3(dtype type, const grid& g, const create_options& options);

}  // namespace strata::inline STRATA_ABI::detail
