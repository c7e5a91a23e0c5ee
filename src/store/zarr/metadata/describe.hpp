// Describes the arrays and groups of a Zarr store, also those that Strata could not read.
#pragma once

#include "../tree.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The description of an array. For a group, `dtype` is empty and only the attributes are set.
variable_info describe_node(const zarr_tree& tree, const std::filesystem::path& node);

}  // namespace strata::inline STRATA_ABI::detail
