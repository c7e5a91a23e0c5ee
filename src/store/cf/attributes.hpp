// The CF attributes that change what stored values mean.
#pragma once

#include <limits>
#include <optional>
#include <strata/core/config.hpp>
#include <vector>

namespace strata::inline STRATA_ABI::detail {

/// Holds any double and any 64-bit integer without rounding.
using exact_number = long double;
static_assert(std::numeric_limits<exact_number>::digits >= 64);

/// What the CF conventions say of a variable's values.
struct cf_attributes {
  std::optional<double> scale, offset;
  bool in_float = false;  // whether unpacking is done in single precision
  /// The stored values that mark missing data. The fill value, if there is one, comes first.
  std::vector<exact_number> missing;
  std::optional<bool> is_unsigned;
  /// What netCDF leaves in the unwritten parts of a variable that has no _FillValue. It marks
  /// missing data when `decode_cf` is unset.
  std::optional<exact_number> default_fill;
  /// The fill_value of a Zarr 2 array that xarray did not write. It is often an ordinary 0, so it
  /// marks missing data only when `decode_cf` is true.
  std::optional<exact_number> plain_fill;

  /// Whether the variable has any of the attributes.
  bool is_given() const { return scale || offset || !missing.empty() || is_unsigned.has_value(); }
  /// Some writers give every variable a scale of 1 and an offset of 0, which is no packing.
  bool is_packed() const { return scale.value_or(1) != 1 || offset.value_or(0) != 0; }
};

}  // namespace strata::inline STRATA_ABI::detail
