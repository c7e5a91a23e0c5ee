// Checks the names and attributes that a user gives to a data set, and makes them fit for any
// format.
#pragma once

#include "draft.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Throws io_error unless the name of a variable or a dimension is plain text that names no other
/// place as a path. `what` is "variable" or "dimension".
void check_plain_name(const char* call, const dataset_draft& draft, const char* what,
                      const std::string& name);

/// Throws io_error for a name that an attribute cannot have. Returns the attribute with its texts
/// in UTF-8.
attribute checked_attribute(const char* call, const dataset_draft& draft, const std::string& name,
                            const attribute& value);

/// Sets the attributes and the fill value of a new variable, whose type is set.
void set_attributes(const char* call, const dataset_draft& draft, attribute_map given,
                    variable_spec& spec);

}  // namespace strata::inline STRATA_ABI::detail
