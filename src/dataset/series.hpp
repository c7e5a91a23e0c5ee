// A *series*: the files of a data set, checked against each other and put in order.
#pragma once

#include "member_file.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A variable of all the files together.
struct series_variable {
  variable_info info;           // as in the first file, but with the joined shape
  int axis = -1;                // along which it is joined, if it is
  bool is_stored_alike = true;  // whether all files give it one type, packing and fill value
  bool is_packed_alike = true;  // the same, but the types may differ
  bool has_one_unit = true;     // false for times that the files count in different ways
  bool needs_doubles = false;   // whether some file has values that a float cannot hold
  bool is_compared = false;     // whether it is known to be the same in all files
  std::string problem{};        // why it cannot be read, starting with a file's path
};

struct file_series {
  /// Reads the metadata and the coordinates of each file. Throws io_error, with both paths if two
  /// files do not join.
  file_series(const char* call, const std::vector<std::filesystem::path>& paths,
              std::string along_given);

  std::vector<member_file> files;  // in order
  std::vector<index_t> starts;     // of each file along the joined dimension, and then its length
  std::string along;               // that dimension; empty for a single file
  attribute_map attributes;
  std::map<std::string, series_variable> variables;
};

/// The attributes that say how values are stored, and not what they mean.
inline constexpr std::array storage_attributes{"scale_factor",  "add_offset", "_FillValue",
                                               "missing_value", "_Unsigned",  "dtype"};

/// Removes those attributes, and any that give a range of packed values.
void drop_storage_attributes(attribute_map& attributes);

/// The cause for a file that differs from `other`.
std::string does_not_join(const std::filesystem::path& other, const std::string& difference);

}  // namespace strata::inline STRATA_ABI::detail
