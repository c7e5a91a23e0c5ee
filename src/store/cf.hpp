// The CF attributes that change what stored values mean.
#pragma once

#include <optional>
#include <strata/core/config.hpp>
#include <vector>

namespace strata::inline STRATA_ABI::detail {

/// What the CF conventions say of a variable's values.
struct cf_attributes {
  std::optional<double> scale, offset;
  bool in_float = false;  // whether unpacking is done in single precision
  std::vector<double> missing;
  std::optional<bool> is_unsigned;
};

}  // namespace strata::inline STRATA_ABI::detail
