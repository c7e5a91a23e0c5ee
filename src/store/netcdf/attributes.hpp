// Reads the attributes of a netCDF variable into an attribute_map, and knows netCDF's default fill
// values. The caller must hold a `strata_netcdf::session`.
#pragma once

#include "../cf/reading.hpp"
#include "file.hpp"

namespace strata::inline STRATA_ABI::detail {

inline attribute read_netcdf_attribute(const netcdf_file& file, int group, int variable,
                                       const char* name) {
  const auto stored = file.ask<nc_type>(nc_inq_atttype, group, variable, name);
  const auto length = file.ask<std::size_t>(nc_inq_attlen, group, variable, name);
  attribute result{{}, stored != NC_CHAR && length != 1, file.dtype_for(group, stored)};
  if (stored == NC_CHAR) {
    std::string text(length, '\0');
    file.expect(nc_get_att_text(group, variable, name, text.data()));
    result.values.emplace_back(text.substr(0, text.find('\0')));
  } else if (stored == NC_STRING) {
    if (length == 0) return result;
    std::vector<char*> strings(length);
    file.expect(nc_get_att_string(group, variable, name, strings.data()));
    for (const char* one : strings) result.values.emplace_back(one != nullptr ? one : "");
    nc_free_string(strings.size(), strings.data());
  } else if (result.type.size == 0) {
    result.values.emplace_back();
  } else {
    std::string bytes(length * result.type.size, '\0');
    file.expect(nc_get_att(group, variable, name, bytes.data()));
    for (std::size_t at = 0; at < bytes.size(); at += result.type.size)
      result.values.emplace_back(exact_value(result.type, &bytes[at]));
  }
  return result;
}

inline attribute_map read_netcdf_attributes(const netcdf_file& file, int group, int variable) {
  attribute_map attributes;
  const int count = file.ask<int>(nc_inq_varnatts, group, variable);
  for (int k = 0; k < count; ++k) {
    const std::string name = file.name_from(nc_inq_attname, group, variable, k);
    // libnetcdf lists a name that is not normalised UTF-8, but cannot look it up.
    if (nc_inq_attid(group, variable, name.c_str(), nullptr) != NC_NOERR) continue;
    attributes[name] = read_netcdf_attribute(file, group, variable, name.c_str());
  }
  return attributes;
}

/// The value of the unwritten elements of a variable that has no _FillValue.
inline exact_number netcdf_default_fill(dtype type) {
  if (type.kind == 'f') return type.size == 4 ? exact_number{NC_FILL_FLOAT} : NC_FILL_DOUBLE;
  const std::array<exact_number, 4> with_sign{NC_FILL_BYTE, NC_FILL_SHORT, NC_FILL_INT,
                                              NC_FILL_INT64};
  const std::array<exact_number, 4> without{NC_FILL_UBYTE, NC_FILL_USHORT, NC_FILL_UINT,
                                            NC_FILL_UINT64};
  return (type.kind == 'i' ? with_sign : without)[log2_down(type.size)];
}

}  // namespace strata::inline STRATA_ABI::detail
