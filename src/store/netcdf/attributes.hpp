// The attributes of a netCDF variable that say what its stored values mean.
#pragma once

#include "../cf/coder.hpp"
#include "../zarr/directory.hpp"
#include "file.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Lives within one session.
class netcdf_attributes {
 public:
  netcdf_attributes(const netcdf_file& file, int group, int variable)
      : file_(file),
        group_(group),
        variable_(variable),
        stored_type_(file.ask<nc_type>(nc_inq_vartype, group, variable)),
        type_(file.dtype_for(group, stored_type_)) {}

  /// What the parts that were never written hold.
  element_bytes fill() const {
    const attribute_values given = values("_FillValue");
    const exact_number value = given.empty() ? default_fill() : given[0].value_or(default_fill());
    return element_for(value, type_).value_or(element_bytes{});
  }

  cf_attributes cf() const {
    cf_attributes found;
    naming(file_, "", [&] {
      read_cf_attributes([&](const char* name) { return values(name); }, text("_Unsigned"), found);
    });
    // xarray's choice of precision.
    found.in_float = type_of("scale_factor") == NC_FLOAT &&
                     (!found.offset || (type_of("add_offset") == NC_FLOAT &&
                                        (type_.kind == 'f' || type_.size != 4)));
    // netCDF's conventions count every value of a byte as data. Under _Unsigned, and in an
    // enumeration, the default fill is an ordinary value too.
    const bool changes_sign = found.is_unsigned.value_or(type_.kind == 'u') != (type_.kind == 'u');
    if (type_of("_FillValue") == NC_NAT && type_.size > 1 && stored_type_ <= NC_UINT64 &&
        !(changes_sign && type_.is_integer()))
      found.default_fill = default_fill();
    return found;
  }

 private:
  exact_number default_fill() const {
    if (type_.kind == 'f') return type_.size == 4 ? exact_number{NC_FILL_FLOAT} : NC_FILL_DOUBLE;
    const std::array<exact_number, 4> with_sign{NC_FILL_BYTE, NC_FILL_SHORT, NC_FILL_INT,
                                                NC_FILL_INT64};
    const std::array<exact_number, 4> without{NC_FILL_UBYTE, NC_FILL_USHORT, NC_FILL_UINT,
                                              NC_FILL_UINT64};
    return (type_.kind == 'i' ? with_sign : without)[log2_down(type_.size)];
  }

  /// NC_NAT if there is no such attribute.
  nc_type type_of(const char* name) const {
    nc_type found = NC_NAT;
    return nc_inq_atttype(group_, variable_, name, &found) == NC_NOERR ? found : NC_NAT;
  }

  std::size_t length_of(const char* name) const {
    return file_.ask<std::size_t>(nc_inq_attlen, group_, variable_, name);
  }

  attribute_values values(const char* name) const {
    attribute_values found;
    const nc_type stored = type_of(name);
    if (stored == NC_NAT || stored == NC_CHAR || stored == NC_STRING) {
      append_numbers(text(name), found);
      return found;
    }
    const dtype type = file_.dtype_for(group_, stored);
    if (type.size == 0) return {std::nullopt};
    std::string bytes(length_of(name) * type.size, '\0');
    file_.expect(nc_get_att(group_, variable_, name, bytes.data()));
    for (std::size_t at = 0; at < bytes.size(); at += type.size)
      found.emplace_back(exact_value(type, &bytes[at]));
    return found;
  }

  /// Several strings are joined with spaces.
  std::string text(const char* name) const {
    std::string value;
    if (type_of(name) == NC_CHAR) {
      value.resize(length_of(name));
      file_.expect(nc_get_att_text(group_, variable_, name, value.data()));
    } else if (type_of(name) == NC_STRING && length_of(name) > 0) {
      std::vector<char*> strings(length_of(name));
      file_.expect(nc_get_att_string(group_, variable_, name, strings.data()));
      for (const char* one : strings)
        value.append(value.empty() ? "" : " ").append(one != nullptr ? one : "");
      nc_free_string(strings.size(), strings.data());
    }
    return value.substr(0, value.find('\0'));
  }

  const netcdf_file& file_;
  int group_, variable_;
  nc_type stored_type_;
  dtype type_;
};

}  // namespace strata::inline STRATA_ABI::detail
