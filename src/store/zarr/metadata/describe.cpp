// Reads the shape, type, dimension names and attributes from the JSON of a Zarr node.
#include "describe.hpp"

#include <strata/tiered/formats.hpp>

#include "document.hpp"
#include "values.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

std::vector<std::string> dimension_names_in(const json& names) {
  std::vector<std::string> found;
  for (const json& name : names) {
    if (!name.is_string()) return {};
    found.push_back(plain_string(name));
  }
  return found;
}

void describe_version_3(const json& root, variable_info& info) {
  info.attributes = to_attribute_map(member(root, "attributes"));
  if (member(root, "node_type") == "group") return;
  const json& type = required(root, "data_type");
  const json& name = type.is_object() ? member(type, "name") : type;
  info.dtype = name.is_string() ? name.get<std::string>() : shown(type);
  info.shape = extents_in(root, "shape", 0);
  info.dimensions = dimension_names_in(member(root, "dimension_names"));
  const json* chunking = &member(member(root, "chunk_grid"), "configuration");
  for (const json& codec : member(root, "codecs")) {
    if (member(codec, "name") == "sharding_indexed") chunking = &member(codec, "configuration");
  }
  if (chunking->contains("chunk_shape")) info.chunks = extents_in(*chunking, "chunk_shape", 0);
}

void describe_version_2(const json& root, json attributes, variable_info& info) {
  const bool is_from_xarray = attributes.contains("_ARRAY_DIMENSIONS");
  if (is_from_xarray) {
    info.dimensions = dimension_names_in(attributes["_ARRAY_DIMENSIONS"]);
    attributes.erase("_ARRAY_DIMENSIONS");
  }
  info.attributes = to_attribute_map(attributes);
  if (root.is_null()) return;
  const std::optional<stored_type> stored = parse_type_code(required(root, "dtype"));
  info.dtype = stored                      ? stored->type.name()
               : root["dtype"].is_string() ? root["dtype"].get<std::string>()
                                           : "record";
  info.shape = extents_in(root, "shape", 0);
  info.chunks = extents_in(root, "chunks", 0);
  // xarray keeps a variable's _FillValue in fill_value.
  const json& fill = member(root, "fill_value");
  if (is_from_xarray && stored && (fill.is_number() || fill.is_string())) {
    const json number = fill.is_string() ? json(plain_string(fill)) : fill;
    info.attributes.merge(to_attribute_map({{"_FillValue", number}}));
  }
}

}  // namespace

variable_info describe_node(const zarr_tree& tree, const std::filesystem::path& node) {
  const auto document = [&](const char* file) { return parse_document(tree.text_of(node / file)); };
  return with_path_in_errors(tree.name_of(node), "", [&] {
    variable_info info;
    tree.has(node / "zarr.json")
        ? describe_version_3(document("zarr.json"), info)
        : describe_version_2(document(".zarray"), document(".zattrs"), info);
    if (info.dimensions.size() != info.shape.size()) info.dimensions.clear();
    note_stored_type(info);
    return info;
  });
}

file_contents list_zarr(const file_name& name) {
  const zarr_tree tree(name);
  if (!tree.is_node("")) tree.refuse("is not a Zarr group: it has no zarr.json or .zgroup");
  variable_info root = describe_node(tree, "");
  if (!root.dtype.empty()) tree.refuse("is a Zarr array, but a data set is a group of them");
  file_contents contents{std::move(root.attributes), {}};
  for (const std::string& member : tree.members_of("")) {
    variable_info info = describe_node(tree, member);
    if (!info.dtype.empty()) contents.variables[member] = std::move(info);
  }
  return contents;
}

// Strata decodes no text, so these are the chunks as they are stored.
std::string zarr_text_bytes(const file_name& name, const std::string& variable) {
  const zarr_tree tree(name);
  std::string all;
  std::vector<std::filesystem::path> folders{variable};
  for (std::size_t k = 0; k != folders.size(); ++k) {
    for (const std::string& entry : tree.entries_in(folders[k])) {
      const std::filesystem::path file = folders[k] / entry;
      if (entry.empty() || entry.starts_with('.') || entry == "zarr.json") continue;
      if (tree.is_zipped() ? !tree.has(file) : std::filesystem::is_directory(tree.path() / file)) {
        folders.push_back(file);
      } else {
        all += file.string() + '\0' + tree.text_of(file);
      }
    }
  }
  return all;
}

variable_info describe_zarr(const file_name& name, const std::string& variable) {
  const zarr_tree tree(name);
  const auto is_group = [&](const std::filesystem::path& node) {
    return describe_node(tree, node).dtype.empty();
  };
  return describe_node(tree, find_array_node(tree, variable, is_group));
}

}  // namespace strata::inline STRATA_ABI::detail
