// What every public header for libstrata's file formats includes, besides the functions that load
// and save: reading a variable's description, and .npz archives for `npy::load`.
#pragma once

#include "../io/attributes.hpp"
#include "files.hpp"

namespace strata::inline STRATA_ABI::detail {

/// An empty `variable` stands for the only one there is. Throws io_error.
variable_info describe_zarr(const file_name& name, const std::string& variable);
variable_info describe_netcdf(const file_name& name, const std::string& variable);

[[gnu::used]] inline const bool reads_npz = (npz_opener = open_npz_member, true);

}  // namespace strata::inline STRATA_ABI::detail
