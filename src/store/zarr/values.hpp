// Fill values and CF attributes in Zarr's metadata. Errors are io_error with the cause alone.
#pragma once

#include "../cf/reading.hpp"
#include "json.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The bits of a value that is not complex.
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

/// Null stands for zero.
inline void read_fill(const json& value, zarr_metadata& m) {
  if (value.is_null()) return;
  const bool is_pair = m.type.kind == 'c';
  if (is_pair && (!value.is_array() || value.size() != 2)) refuse_value("fill_value", value);
  const dtype part = is_pair ? dtype{'f', m.type.size / 2} : m.type;
  for (int k = 0; k != (is_pair ? 2 : 1); ++k) {
    const std::uint64_t bits = fill_bits(is_pair ? value[k] : value, part);
    for (int b = 0; b != part.size; ++b)
      m.fill[k * part.size + b] = static_cast<char>(bits >> 8 * b);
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

inline attribute_values values_in(const json& attribute) {
  attribute_values found;
  for (const json& value : attribute) {  // a single value is its own range
    if (value.is_number_unsigned()) {
      found.emplace_back(value.get<std::uint64_t>());
    } else if (value.is_number_integer()) {
      found.emplace_back(value.get<std::int64_t>());
    } else if (const std::optional<double> real = real_in(value)) {
      found.emplace_back(*real);
    } else if (const std::optional<double> encoded = base64_double(value)) {
      found.emplace_back(*encoded);
    } else if (value.is_string()) {
      append_numbers(value.get<std::string>(), found);
    } else {
      found.emplace_back();
    }
  }
  return found;
}

inline void read_cf(const json& attributes, cf_attributes& cf) {
  const json& sign = member(attributes, "_Unsigned");
  read_cf_attributes([&](const char* key) { return values_in(member(attributes, key)); },
                     sign.is_string() ? sign.get<std::string>() : shown(sign), cf);
}

}  // namespace strata::inline STRATA_ABI::detail
