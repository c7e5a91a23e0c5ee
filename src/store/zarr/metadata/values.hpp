// Reads the fill value and the attributes of a Zarr array from its JSON. Errors are io_error
// without a path, which the caller adds.
#pragma once

#include "../../cf/reading.hpp"
#include "json.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The type for a code of NumPy's such as "<f4", or for a name such as "float32".
inline std::optional<stored_type> parse_type_code(const json& code) {
  for (const dtype type : supported_types()) {
    if (code == type.name()) return stored_type{type};
    for (const char order : std::string_view("<>|")) {
      if (code == std::string{order, type.kind} + std::to_string(type.size))
        return stored_type{type, order != '|' && order != native_order};
    }
  }
  return std::nullopt;
}

/// The bits of a fill value of a type that is not complex. JSON may give them in hexadecimal.
inline std::uint64_t fill_bits(const json& value, dtype type) {
  if (value.is_boolean() && type.kind == 'b') return value.get<bool>() ? 1 : 0;
  const std::string text = value.is_string() ? value.get<std::string>() : "";
  if (std::uint64_t bits = 0; text.starts_with("0x") && std::ssize(text) == 2 + 2 * type.size) {
    const char* const end = text.data() + text.size();
    if (std::from_chars(text.data() + 2, end, bits, 16).ptr == end) return bits;
  }
  const std::optional<double> real = real_in(value);
  if (real && type.kind == 'f') {
    return type.size == 2   ? stored_half::nearest(*real).bits
           : type.size == 4 ? std::bit_cast<std::uint32_t>(static_cast<float>(*real))
                            : std::bit_cast<std::uint64_t>(*real);
  }
  const int digits = type.kind == 'b' ? 1 : 8 * type.size - (type.kind == 'i' ? 1 : 0);
  index_t whole = 0;
  if (value.is_number_unsigned()) {
    if (value.get<std::uint64_t>() >> (digits - 1) <= 1) return value.get<std::uint64_t>();
  } else if (real && *real == std::trunc(*real) && convert_value(*real, whole)) {
    if (value.is_number_integer()) whole = value.get<index_t>();
    const index_t top = whole >> (digits - 1);
    if (top <= 1 && top >= (type.kind == 'i' ? -2 : 0)) return whole;
  }
  refuse_value("fill_value for " + type.name(), value);
}

/// Sets `m.fill`. A null fill value stands for zero.
inline void read_fill(const json& value, zarr_metadata& m) {
  if (value.is_null()) return;
  const bool is_pair = m.type.kind == 'c';
  if (is_pair && (!value.is_array() || value.size() != 2)) refuse_value("fill_value", value);
  const dtype component = is_pair ? dtype{'f', m.type.size / 2} : m.type;
  for (int k = 0; k != (is_pair ? 2 : 1); ++k) {
    const std::uint64_t bits = fill_bits(is_pair ? value[k] : value, component);
    for (int b = 0; b != component.size; ++b)
      m.fill[k * component.size + b] = static_cast<char>(bits >> 8 * b);
  }
  if (native_order == '>') swap_bytes(m.type, m.fill.data(), 1);
}

/// In version 3 xarray writes a floating _FillValue as base64 of a little-endian float64.
inline std::optional<double> base64_double(const json& value) {
  const std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const std::string text = value.is_string() ? value.get<std::string>() : "";
  if (text.size() != 12 || text.find_first_not_of(digits) != 11) return std::nullopt;
  std::uint64_t bits = 0;
  for (int k = 0; k != 10; ++k) bits = bits << 6 | digits.find(text[k]);
  return std::bit_cast<double>(__builtin_bswap64(bits << 4 | digits.find(text[10]) >> 2));
}

/// One JSON value in the attribute called `name`. A bool, an object or a list within a list becomes
/// its JSON text.
inline attribute_value to_attribute_value(const std::string& name, const json& value) {
  if (value.is_number_unsigned()) return exact_number(value.get<std::uint64_t>());
  if (value.is_number_integer()) return exact_number(value.get<std::int64_t>());
  // Ordinary text can look like base64, so only attributes that must be numbers are decoded.
  const bool is_numeric = name == "_FillValue" || name == "missing_value" ||
                          name == "scale_factor" || name == "add_offset";
  if (const std::optional<double> real = real_in(value)) return exact_number{*real};
  if (const auto real = is_numeric ? base64_double(value) : std::nullopt)
    return exact_number{*real};
  if (value.is_string()) return plain_string(value);
  if (value.is_null()) return {};
  return value.dump();
}

/// JSON does not say how wide a number is, so all count as having 64 bits.
inline attribute_map to_attribute_map(const json& object) {
  attribute_map attributes;
  if (!object.is_object()) return attributes;
  for (const auto& [name, given] : object.items()) {
    attribute_data converted;
    converted.is_list = given.is_array();
    const auto add = [&, &key = name](const json& value) {
      converted.values.push_back(to_attribute_value(key, value));
      const auto* const number = std::get_if<exact_number>(&converted.values.back());
      if (number == nullptr || converted.type.kind == 'f') return;
      const bool is_unsigned = converted.type.kind == 'u' || *number > exact_number{max_index};
      converted.type = {!value.is_number_integer() ? 'f' : is_unsigned ? 'u' : 'i', 8};
    };
    if (given.is_object()) {
      add(given);
    } else {
      // Iterating over a single value visits that value, and over null visits nothing.
      for (const json& value : given) add(value);
    }
    attributes[name] = attribute(std::move(converted));
  }
  return attributes;
}

}  // namespace strata::inline STRATA_ABI::detail
