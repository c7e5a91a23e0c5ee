// One file of a data set, whatever its format: what it holds, and the values of its small
// variables.
#pragma once

#include "../store/store.hpp"
#include "calendar.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A netCDF file or a Zarr group. Members throw io_error, and name `call` in it.
class member_file {
 public:
  member_file(const char* call, const std::filesystem::path& given);

  const std::filesystem::path& path() const { return path_; }
  file_contents list(const char* call) const;

  /// A variable that `list` has described, as the requested type.
  store_ptr open(const char* call, const std::string& variable, const element_request& elements,
                 int rank, std::optional<bool> decode_cf = {}, index_t chunk_bytes = 1 << 20) const;

  /// Calls `visit(position in C order, decoded value)` for each element, in any order.
  void for_each_value(const char* call, const std::string& variable, const variable_info& info,
                      const std::function<void(index_t, exact_number)>& visit) const;
  /// Whether a netCDF variable has unwritten elements, which no attribute marks as missing.
  bool has_default_fill(const char* call, const std::string& variable,
                        const variable_info& info) const;
  /// A hash of the decoded values, which depends neither on their type nor on their chunks.
  /// For text in Zarr, it does.
  std::uint64_t fingerprint_of(const char* call, const std::string& variable,
                               const variable_info& info) const;

  /// The instants that the values of a variable stand for.
  std::vector<index_t> instants_of(const char* call, const file_contents& contents,
                                   const std::string& variable) const;
  calendar calendar_of(const char* call, const file_contents& contents,
                       const std::string& variable) const;

 private:
  /// The version of the file, or of the metadata of a Zarr directory.
  file_version version_now() const;

  std::filesystem::path path_;  // absolute
  file_format format_;
  file_version version_;
};

/// The text of an attribute, or an empty string.
inline std::string text_attribute(const attribute_map& attributes, const std::string& name) {
  const auto found = attributes.find(name);
  return found == attributes.end() ? "" : internals::of(found->second).text();
}

/// The name of the variable that holds the bounds of one with these attributes, or an empty string.
inline std::string bounds_name(const attribute_map& attributes) {
  return text_attribute(attributes, attributes.contains("bounds") ? "bounds" : "climatology");
}

/// A variable's "units" or "calendar". Bounds that have none take that of their coordinate.
std::string inherited_attribute(const file_contents& contents, const std::string& variable,
                                const char* name);

/// The type that a `variable_info` names. Its size is 0 unless it is numeric.
dtype dtype_named(const std::string& name);

/// The request to read elements of a numeric type on the host.
element_request request_to_read(dtype type);

}  // namespace strata::inline STRATA_ABI::detail
