// Reads the CF meanings out of a variable's attribute map, in the same way for every format.
#pragma once

#include <charconv>
#include <string_view>

#include "attributes.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The value of a stored element that is not complex.
inline exact_number exact_value(dtype type, const char* element) {
  exact_number value = 0;
  convert_elements(type, element, &value, 1);
  return value;
}

/// Parses a number as C, Fortran or netCDF's CDL spells it, such as "-999.f" or "1d20".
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

/// The values of an attribute as numbers, with nullopt for each value that is not a number. Text
/// counts as a list of words, since some files write numbers as text. Empty if `name` is absent.
inline std::vector<std::optional<exact_number>> numbers_in(const attribute_map& attributes,
                                                           const char* name) {
  std::vector<std::optional<exact_number>> numbers;
  const auto found = attributes.find(name);
  if (found == attributes.end()) return numbers;
  for (const attribute_value& value : internals::of(found->second).values) {
    if (const auto* const text = std::get_if<std::string>(&value)) {
      const char* const separators = ", \t\n";
      for (std::size_t start = text->find_first_not_of(separators); start != std::string::npos;) {
        const std::size_t end = text->find_first_of(separators, start);
        numbers.push_back(number_in_text(text->substr(start, end - start)));
        start = text->find_first_not_of(separators, end);
      }
    } else {
      const auto* const number = std::get_if<exact_number>(&value);
      numbers.push_back(number != nullptr ? std::optional(*number) : std::nullopt);
    }
  }
  return numbers;
}

/// The CF meanings of the attributes of a variable whose elements have the type `stored`. Throws
/// io_error without a path. Fill values that are not attributes are left for the format to add.
inline cf_attributes read_cf_attributes(const attribute_map& attributes, dtype stored) {
  cf_attributes cf;
  for (const auto& [key, to] : {std::pair{"scale_factor", &cf.scale}, {"add_offset", &cf.offset}}) {
    const auto found = numbers_in(attributes, key);
    if (found.empty()) continue;
    *to = static_cast<double>(found[0].value_or(HUGE_VAL));
    if (found.size() == 1 && std::isfinite(to->value_or(0))) continue;
    throw io_error(std::string("its ") + key +
                   " is not one finite number; {.decode_cf = false} gives the stored values");
  }
  // xarray unpacks in single precision if the attributes are float32, unless there is an offset and
  // the elements are 32-bit integers.
  const auto is_float = [&](const char* key) {
    return attributes.contains(key) && internals::of(attributes.at(key)).type == dtype_of<float>();
  };
  cf.in_float =
      is_float("scale_factor") &&
      (!cf.offset || (is_float("add_offset") && (stored.kind == 'f' || stored.size != 4)));
  // Text such as "none" equals no stored value, so it is skipped.
  for (const char* key : {"_FillValue", "missing_value"}) {
    for (const std::optional<exact_number>& value : numbers_in(attributes, key)) {
      if (value) cf.missing.push_back(*value);
    }
  }
  const std::string sign =
      attributes.contains("_Unsigned") ? internals::of(attributes.at("_Unsigned")).text() : "";
  if (sign == "true" || sign == "True") cf.is_unsigned = true;
  if (sign == "false" || sign == "False") cf.is_unsigned = false;
  return cf;
}

}  // namespace strata::inline STRATA_ABI::detail
