// Reads the CF attributes of a variable in any format.
#pragma once

#include <charconv>
#include <strata/io/dtype.hpp>
#include <string_view>

#include "attributes.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The value of a stored element that is not complex.
inline exact_number exact_value(dtype type, const char* element) {
  exact_number value = 0;
  convert_elements(type, element, &value, 1);
  return value;
}

/// A number as C, Fortran or CDL spells it, such as "-999.f" or "1d20".
inline std::optional<exact_number> number_in_text(std::string word) {
  if (word.starts_with('+')) word.erase(0, 1);
  const std::size_t last = word.find_last_not_of("fFdDsSbBlLuU");
  if (last != std::string::npos && word.find_last_of("0123456789.") == last) word.resize(last + 1);
  std::ranges::replace_if(word, [](char c) { return c == 'd' || c == 'D'; }, 'e');
  const auto parses_as = [&](auto& value) {
    const auto [end, problem] = std::from_chars(word.data(), word.data() + word.size(), value);
    return problem == std::errc() && end == word.data() + word.size();
  };
  if (std::int64_t value = 0; parses_as(value)) return value;
  if (std::uint64_t value = 0; parses_as(value)) return value;
  if (double value = 0; parses_as(value)) return value;
  return std::nullopt;
}

/// The values of one attribute, with nullopt for each that is not a number.
using attribute_values = std::vector<std::optional<exact_number>>;

/// Appends the numbers of an attribute that was written as text.
inline void append_numbers(std::string_view text, attribute_values& values) {
  const std::string_view separators = ", \t\n";
  for (std::size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(separators, start);
    values.push_back(number_in_text(std::string(text.substr(start, end - start))));
    start = text.find_first_not_of(separators, end);
  }
}

/// Adds a variable's attributes to `cf`. `values_of(name)` gives the values of an attribute, and
/// `sign` is the text of _Unsigned. Throws io_error with the cause alone.
template <class Lookup>
void read_cf_attributes(const Lookup& values_of, const std::string& sign, cf_attributes& cf) {
  for (const auto& [key, to] : {std::pair{"scale_factor", &cf.scale}, {"add_offset", &cf.offset}}) {
    const attribute_values found = values_of(key);
    if (found.empty()) continue;
    *to = static_cast<double>(found[0].value_or(HUGE_VAL));
    if (found.size() == 1 && std::isfinite(to->value_or(0))) continue;
    throw io_error(std::string("its ") + key +
                   " is not one finite number; {.decode_cf = false} gives the stored values");
  }
  // Text such as "none" equals no stored value, so it marks nothing.
  for (const char* key : {"_FillValue", "missing_value"}) {
    for (const std::optional<exact_number>& value : values_of(key)) {
      if (value) cf.missing.push_back(*value);
    }
  }
  if (sign == "true" || sign == "True") cf.is_unsigned = true;
  if (sign == "false" || sign == "False") cf.is_unsigned = false;
}

}  // namespace strata::inline STRATA_ABI::detail
