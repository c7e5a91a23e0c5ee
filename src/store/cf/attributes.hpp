// What the CF (Climate and Forecast) conventions say about a variable's stored values: how they are
// packed, and which of them mean "missing".
#pragma once

#include <optional>

#include <strata/io/attributes.hpp>

namespace strata::inline STRATA_ABI::detail {

/// The value of the unwritten elements of a netCDF variable that has no _FillValue.
inline exact_number netcdf_default_fill(dtype type) {
  if (type.kind == 'f') return 0x1.ep+122;
  const exact_number count = std::ldexp(exact_number{1}, 8 * type.size);
  const int margin = type.size == 8 ? 2 : 1;
  return type.kind == 'i' ? margin - count / 2 : count - margin;
}

/// A physical value is `stored * scale + offset`, unless the stored value is missing.
struct cf_attributes {
  std::optional<double> scale, offset;
  bool in_float = false;  // whether unpacking is done in single precision
  /// The stored values that mean missing data. The first is the one that NaN is written as.
  std::vector<exact_number> missing;
  std::optional<bool> is_unsigned;  // from _Unsigned, which overrides the sign of an integer type
  /// What netCDF puts in the unwritten elements of a variable that has no _FillValue. It means
  /// missing data when `decode_cf` is unset.
  std::optional<exact_number> default_fill;
  /// The fill_value of a Zarr 2 array that xarray did not write. It is often an ordinary 0, so it
  /// means missing data only when `decode_cf` is true.
  std::optional<exact_number> plain_fill;

  /// Whether the variable has any of the attributes.
  bool is_given() const { return scale || offset || !missing.empty() || is_unsigned.has_value(); }
  /// Some writers give every variable a scale of 1 and an offset of 0, which is no packing.
  bool is_packed() const { return scale.value_or(1) != 1 || offset.value_or(0) != 0; }
};

}  // namespace strata::inline STRATA_ABI::detail
