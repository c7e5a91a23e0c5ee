// The rules for names and attributes that hold for all formats.
#include "names.hpp"

#include <nlohmann/json.hpp>

#include "series.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

bool is_utf8(const std::string& text) try {
  return !nlohmann::json(text).dump().empty();
} catch (const nlohmann::json::exception&) {
  return false;
}

/// Old netCDF files have texts in Latin-1, such as a degree sign in their units.
std::string as_utf8(const std::string& text) {
  if (is_utf8(text)) return text;
  std::string converted;
  for (const unsigned char c : text) {
    if (c >= 0x80) converted += static_cast<char>(0xc0 | c >> 6);
    converted += static_cast<char>(c >= 0x80 ? 0x80 | (c & 0x3f) : c);
  }
  return converted;
}

void check_text(const file_name& at, const char* what, const std::string& name) {
  constexpr std::size_t longest = 255;
  const auto is_control = [](unsigned char c) { return c < 0x20 || c == 0x7f; };
  if (!name.empty() && name.size() <= longest && std::ranges::none_of(name, is_control) &&
      is_utf8(name))
    return;
  at.refuse(std::string("the name of ") + what +
            " must be 1 to 255 bytes of UTF-8 with no control characters");
}

/// The names under which the formats keep their own records.
bool is_reserved_attribute(const std::string& name) {
  const std::array reserved{"_ARRAY_DIMENSIONS",
                            "_NCProperties",
                            "_IsNetcdf4",
                            "_SuperblockVersion",
                            "_Netcdf4Dimid",
                            "_Netcdf4Coordinates",
                            "_Format",
                            "_Codecs",
                            "CLASS",
                            "NAME",
                            "DIMENSION_LIST",
                            "REFERENCE_LIST"};
  return std::ranges::count(reserved, name) > 0;
}

}  // namespace

void check_plain_name(const char* call, const dataset_draft& draft, const char* what,
                      const std::string& name) {
  const file_name at(call, draft.path());
  check_text(at, (std::string("a ") + what).c_str(), name);
  if (name.starts_with('.') || name.find_first_of("/\\") != std::string::npos)
    at.refuse(std::string("a ") + what + " cannot be called \"" + name +
              "\": a name has no slash, and does not start with a dot");
  draft.check_name(call, name);
}

attribute checked_attribute(const char* call, const dataset_draft& draft, const std::string& name,
                            const attribute& value) {
  const file_name at(call, draft.path());
  check_text(at, "an attribute", name);
  if (is_reserved_attribute(name))
    at.refuse("the attribute \"" + name + "\" is reserved for the file format");
  draft.check_attribute_name(call, name);
  attribute_data data = internals::of(value);
  for (attribute_value& one : data.values) {
    if (auto* const text = std::get_if<std::string>(&one)) *text = as_utf8(*text);
  }
  return attribute(std::move(data));
}

void set_attributes(const char* call, const dataset_draft& draft, attribute_map given,
                    variable_spec& spec) {
  // How another variable was stored says nothing about reals, which are given as their values, or
  // about integers of another type.
  bool drops_storage = !spec.type.is_integer();
  for (const char* key : {"scale_factor", "add_offset", "_FillValue", "missing_value"}) {
    if (!given.contains(key)) continue;
    const attribute_data& data = internals::of(given.at(key));
    const bool is_nan = given.at(key) != given.at(key);
    drops_storage =
        drops_storage || (!data.stored_type.empty() && data.stored_type != spec.type.name());
    if (data.stored_type.empty() && !spec.type.is_integer() && !is_nan)
      file_name(call, draft.path())
          .refuse('"' + spec.name + "\" cannot have the attribute " + key +
                  ": reals are written as their values, with NaN for those that are missing");
  }
  if (drops_storage) drop_storage_attributes(given);
  for (const auto& [name, value] : given)
    spec.attributes[name] = checked_attribute(call, draft, name, value);
  if (spec.type.kind == 'f')
    spec.fill = element_for(std::nan(""), spec.type).value_or(element_bytes{});
  if (!spec.attributes.contains("_FillValue")) return;

  const auto numbers = numbers_in(spec.attributes, "_FillValue");
  const exact_number value = numbers.size() == 1 ? numbers[0].value_or(0.5) : 0.5;
  // NaN is the fill value of the reals that these integers were computed from.
  if (std::isnan(value)) return void(spec.attributes.erase("_FillValue"));
  const std::optional<element_bytes> fill =
      value == std::trunc(value) ? element_for(value, spec.type) : std::nullopt;
  if (!fill)
    file_name(call, draft.path())
        .refuse("the _FillValue of \"" + spec.name + "\" is not one " + spec.type.name());
  spec.fill = *fill;
  spec.attributes["_FillValue"] = attribute(attribute_data{{value}, false, spec.type});
}

}  // namespace strata::inline STRATA_ABI::detail
