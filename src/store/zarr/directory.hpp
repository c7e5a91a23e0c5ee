// The directories of Zarr arrays and groups: what they hold, and which may be replaced.
#pragma once

#include "metadata.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Calls `work`, and puts the call, the path and `context` before the cause of its io_error.
template <class Work>
auto naming(const file_name& name, const std::string& context, const Work& work) {
  try {
    return work();
  } catch (const io_error& cause) {
    if (std::string_view(cause.what()).starts_with(name.call() + std::string(": "))) throw;
    name.refuse(context + cause.what());
  }
}

struct zarr_array {
  file_name name;
  zarr_metadata metadata;
};

/// The array at the path, or the one in that group which the options name.
zarr_array find_zarr_array(const opening& o);

/// Refuses a path at which there is anything but one Zarr array or an empty directory.
void check_replaceable(const file_name& name);

}  // namespace strata::inline STRATA_ABI::detail
