// Reads and writes the attributes of netCDF files and variables, and knows netCDF's default fill
// values. The caller must hold a `strata_netcdf::session`.
#pragma once

#include "../cf/coder.hpp"
#include "file.hpp"

namespace strata::inline STRATA_ABI::detail {

inline attribute read_netcdf_attribute(const netcdf_file& file, int group, int variable,
                                       const char* name) {
  const auto stored = file.ask<nc_type>(nc_inq_atttype, group, variable, name);
  const auto length = file.ask<std::size_t>(nc_inq_attlen, group, variable, name);
  attribute_data result;
  result.is_list = stored != NC_CHAR && length != 1;
  result.type = file.dtype_for(group, stored);
  if (stored == NC_CHAR) {
    std::string text(length, '\0');
    file.expect(nc_get_att_text(group, variable, name, text.data()));
    result.values.emplace_back(text.substr(0, text.find('\0')));
  } else if (stored == NC_STRING) {
    if (length == 0) return attribute(std::move(result));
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
  return attribute(std::move(result));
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

/// NC_NAT if netCDF has no such type. A bool is a byte.
inline nc_type netcdf_type_for(dtype type) {
  constexpr std::array with_sign{NC_BYTE, NC_SHORT, NC_INT, NC_INT64};
  constexpr std::array without{NC_UBYTE, NC_USHORT, NC_UINT, NC_UINT64};
  if (type.kind == 'f') return type.size == 4 ? NC_FLOAT : type.size == 8 ? NC_DOUBLE : NC_NAT;
  return type.kind == 'c' ? NC_NAT : (type.kind == 'u' ? without : with_sign)[log2_down(type.size)];
}

/// A list that is not all numbers is written as texts.
inline void write_netcdf_attribute(const netcdf_file& file, int group, int variable,
                                   const std::string& name, const attribute& written) {
  const attribute_data& given = internals::of(written);
  const dtype type = given.type.size != 0 ? given.type : dtype_of<double>();
  std::vector<std::string> texts;
  std::string numbers;
  for (const attribute_value& value : given.values) {
    const auto* const number = std::get_if<exact_number>(&value);
    const auto* const text = std::get_if<std::string>(&value);
    const element_bytes element =
        element_for(number != nullptr ? *number : 0, type).value_or(element_bytes{});
    if (number != nullptr) numbers.append(element.data(), type.size);
    texts.push_back(number != nullptr ? value_text(type, element.data())
                    : text != nullptr ? *text
                                      : "");
  }
  if (numbers.size() == texts.size() * type.size && (given.is_list || !texts.empty()))
    return file.expect(nc_put_att(group, variable, name.c_str(), netcdf_type_for(type),
                                  texts.size(), numbers.data()));
  if (!given.is_list) {
    const std::string text = given.text();
    return file.expect(nc_put_att_text(group, variable, name.c_str(), text.size(), text.data()));
  }
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  file.expect(nc_put_att_string(group, variable, name.c_str(), pointers.size(), pointers.data()));
}

}  // namespace strata::inline STRATA_ABI::detail
