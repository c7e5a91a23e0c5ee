// Parses the JSON that Zarr's writers produce, and reads checked values from it. Errors are
// io_error without a path, which the caller adds.
#pragma once

#include <nlohmann/json.hpp>

#include "metadata.hpp"

namespace strata::inline STRATA_ABI::detail {

using json = nlohmann::json;

/// The start of a value, for a message.
inline std::string shown(const json& value) {
  const std::string text = value.dump(-1, ' ', true);
  return text.size() <= 60 ? text : text.substr(0, 57) + "...";
}

[[noreturn]] inline void refuse_value(const std::string& key, const json& value) {
  throw io_error("has the bad or unsupported " + key + " " + shown(value));
}

/// Parses a JSON object. Python writes NaN and Infinity without quotes, which JSON does not allow,
/// so they become strings.
inline json parse_json(std::string_view text) {
  std::string valid;
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const std::string_view rest = text.substr(i);
    const std::size_t word = quoted                          ? 0
                             : rest.starts_with("NaN")       ? 3
                             : rest.starts_with("Infinity")  ? 8
                             : rest.starts_with("-Infinity") ? 9
                                                             : 0;
    if (word > 0) {
      valid.append(1, '"').append(rest.substr(0, word)).append(1, '"');
      i += word - 1;
      continue;
    }
    valid += c;
    if (quoted && c == '\\' && i + 1 < text.size()) valid += text[++i];
    quoted = quoted != (c == '"');
    if (!quoted) depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
    if (depth > zarr_nesting_limit) throw io_error("has metadata nested more than 64 deep");
  }
  try {
    json result = json::parse(valid);
    if (!result.is_object()) refuse_value("metadata", result);
    return result;
  } catch (const json::exception& e) {
    throw io_error("has metadata that is not JSON: " + std::string(e.what()).substr(0, 200));
  }
}

/// The text of a string, without the mark that document.hpp gives to some.
inline std::string plain_string(const json& value) {
  const std::string text = value.get<std::string>();
  return text == "\1NaN" || text == "\1Infinity" || text == "\1-Infinity" ? text.substr(1) : text;
}

/// The value of `key` in an object, or null if the key is absent.
inline const json& member(const json& object, const char* key) {
  static const json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

inline const json& required(const json& object, const char* key) {
  if (!object.contains(key)) throw io_error(std::string("has metadata without \"") + key + '"');
  return member(object, key);
}

inline index_t integer_in(const json& value, const char* key, index_t least, index_t most) {
  if (!value.is_number_integer() ||
      (value.is_number_unsigned() && value.get<std::uint64_t>() > std::uint64_t{max_index}) ||
      value.get<index_t>() < least || value.get<index_t>() > most)
    refuse_value(key, value);
  return value.get<index_t>();
}

/// The integer value of `key`, or `otherwise` if the key is absent.
inline int setting(const json& object, const char* key, int otherwise) {
  const json& value = member(object, key);
  return value.is_null() ? otherwise : static_cast<int>(integer_in(value, key, INT_MIN, INT_MAX));
}

/// The index in `choices` of the string value of `key`, or 0 if the key is absent.
inline int choice(const json& object, const char* key, std::initializer_list<const char*> choices) {
  const json& value = member(object, key);
  const auto* const found = std::ranges::find(choices, value);
  if (!value.is_null() && found == choices.end()) refuse_value(key, value);
  return value.is_null() ? 0 : static_cast<int>(found - choices.begin());
}

inline std::vector<index_t> extents_in(const json& object, const char* key, index_t least) {
  const json& values = required(object, key);
  if (!values.is_array() || values.size() > npy_rank_limit) refuse_value(key, values);
  std::vector<index_t> result;
  for (const json& value : values) result.push_back(integer_in(value, key, least, max_index));
  return result;
}

/// The value of a number, or of the strings "NaN", "Infinity" and "-Infinity".
inline std::optional<double> real_in(const json& value) {
  if (value.is_number()) return value.get<double>();
  if (value == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (value == "Infinity") return HUGE_VAL;
  if (value == "-Infinity") return -HUGE_VAL;
  return std::nullopt;
}

}  // namespace strata::inline STRATA_ABI::detail
