// What a writer needs from a data set that is open for reading.
#pragma once

#include <strata/dataset/backend_api.hpp>

namespace strata::inline STRATA_ABI::detail {

struct variable_copy {
  variable_info info;
  dtype type;
  selection values;  // for the host tier
};

/// Integers that all files store alike are given as they are stored, so that they stay packed.
/// Anything else is decoded.
variable_copy open_to_copy(const char* call, const handle& dataset, const std::string& name);

}  // namespace strata::inline STRATA_ABI::detail
