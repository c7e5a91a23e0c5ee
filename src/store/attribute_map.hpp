// The attributes of a variable, such as "units" and "scale_factor", in one form for all formats.
#pragma once

#include <limits>
#include <map>
#include <strata/io/dtype.hpp>
#include <variant>
#include <vector>

namespace strata::inline STRATA_ABI::detail {

/// Holds any double and any 64-bit integer without rounding.
using exact_number = long double;
static_assert(std::numeric_limits<exact_number>::digits >= 64);

/// A text, a number, or a list. Most lists hold numbers, but both formats allow lists of texts.
struct attribute {
  /// std::monostate stands for anything else, such as a netCDF record or a nested JSON list.
  using value = std::variant<std::monostate, exact_number, std::string>;

  /// The attribute's text, or an empty string if it is not a single text.
  std::string text() const {
    if (is_list || values.empty()) return "";
    const auto* const only = std::get_if<std::string>(values.data());
    return only != nullptr ? *only : "";
  }

  std::vector<value> values;
  bool is_list = false;  ///< If not, `values` has one entry, or none for JSON's null.
  dtype type;            ///< The type of the numbers in the file. Its size is 0 if that is unknown.
};

using attribute_map = std::map<std::string, attribute>;

}  // namespace strata::inline STRATA_ABI::detail
