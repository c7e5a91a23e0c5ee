// Builds the JSON of a new Zarr array, with what it inherits from the variable that it replaces.
#include "create.hpp"

#include "../group.hpp"
#include "document.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

namespace fs = std::filesystem;

/// The metadata that a new array can inherit.
struct inherited_metadata {
  json attributes = json::object();
  json dimension_names;  // null if it has none
  json missing_value;    // the `fill_value` of version 2, which xarray takes for `_FillValue`
};

/// What a new array of that type and rank inherits from the variable at `path`, if there is one.
inherited_metadata inherited_from(const file_name& at, const fs::path& path, dtype type, int rank) {
  const json version_3 = read_document(at, path / "zarr.json");
  const json version_2 = read_document(at, path / ".zarray");
  inherited_metadata d;
  json attributes =
      version_3.is_null() ? read_document(at, path / ".zattrs") : member(version_3, "attributes");
  if (attributes.is_object()) d.attributes = std::move(attributes);
  const json names = version_3.is_null() ? member(d.attributes, "_ARRAY_DIMENSIONS")
                                         : member(version_3, "dimension_names");
  if (names.is_array() && std::ssize(names) == rank) d.dimension_names = names;

  const bool was_packed =
      d.attributes.contains("scale_factor") || d.attributes.contains("add_offset");
  const bool has_same_type = member(version_3, "data_type") == type.name() ||
                             member(version_2, "dtype") == type_code(type, '<') ||
                             member(version_2, "dtype") == type_code(type, '>');
  // Integers are loaded as stored, so their missing values keep their meaning. Reals were loaded
  // with NaN for those.
  const bool keeps_missing_values =
      has_same_type && !was_packed && (type.kind == 'i' || type.kind == 'u');
  const auto drop = [&](std::initializer_list<const char*> keys) {
    for (const char* key : keys) d.attributes.erase(key);
  };
  drop({"_ARRAY_DIMENSIONS", "scale_factor", "add_offset", "actual_range"});
  if (was_packed) drop({"valid_range", "valid_min", "valid_max"});
  if (!keeps_missing_values) drop({"_FillValue", "missing_value", "_Unsigned", "dtype"});
  if (keeps_missing_values) d.missing_value = member(version_2, "fill_value");
  return d;
}

std::vector<index_t> first_of(const index_list& list, int rank) {
  return {list.begin(), list.begin() + rank};
}

/// The `fill_value` is null unless it is inherited, since xarray would read a 0 as missing data.
/// The compressor has no checksum, since older versions of numcodecs refuse that key.
json version_2_metadata(dtype type, const chunk_grid& g, codec compression,
                        const inherited_metadata& d) {
  return {{"zarr_format", 2},
          {"shape", first_of(g.extent, g.rank)},
          {"chunks", first_of(g.chunk, g.rank)},
          {"dtype", type_code(type)},
          {"order", "C"},
          {"fill_value", d.missing_value},
          {"filters", nullptr},
          {"dimension_separator", "."},
          {"compressor", compression == codec::zstd ? json{{"id", "zstd"}, {"level", 1}} : json()}};
}

}  // namespace

json version_3_metadata(dtype type, const chunk_grid& g, codec compression,
                        const std::vector<index_t>& shards) {
  const auto named = [](const char* name, const json& settings) {
    return json{{"name", name}, {"configuration", settings}};
  };
  const json bytes = named("bytes", {{"endian", native_order == '<' ? "little" : "big"}});
  const std::vector<index_t> chunks = first_of(g.chunk, g.rank);
  json codecs = json::array({bytes});
  if (compression == codec::zstd)
    codecs.push_back(named("zstd", {{"level", 1}, {"checksum", true}}));
  if (!shards.empty()) {
    codecs =
        json::array({named("sharding_indexed", {{"chunk_shape", chunks},
                                                {"codecs", codecs},
                                                {"index_codecs", {bytes, {{"name", "crc32c"}}}},
                                                {"index_location", "end"}})});
  }
  return {{"zarr_format", 3},
          {"node_type", "array"},
          {"shape", first_of(g.extent, g.rank)},
          {"data_type", type.name()},
          {"chunk_grid", named("regular", {{"chunk_shape", shards.empty() ? chunks : shards}})},
          {"chunk_key_encoding", named("default", {{"separator", "/"}})},
          {"fill_value", type.kind == 'b'   ? json(false)
                         : type.kind == 'c' ? json{0.0, 0.0}
                         : type.kind == 'f' ? json(0.0)
                                            : json(0)},
          {"codecs", codecs},
          {"attributes", json::object()}};
}

json version_3_group(const json& attributes, const json& members) {
  return {{"zarr_format", 3},
          {"node_type", "group"},
          {"attributes", attributes},
          {"consolidated_metadata",
           {{"kind", "inline"}, {"must_understand", false}, {"metadata", members}}}};
}

void write_document(const file_name& at, const fs::path& path, const json& document) {
  const std::string text = document_text(at, document);
  const file out({at.call(), at.path().string() + ": cannot write " + path.filename().string()},
                 path, O_WRONLY | O_CREAT | O_EXCL);
  out.write(text.data(), 0, std::ssize(text));
  out.sync();
}

void write_new_metadata(const file_name& at, const fs::path& directory, dtype type,
                        const chunk_grid& g, const create_options& options) {
  const fs::path target = resolved(at);
  const int group_version = zarr_group_version(target.parent_path());
  const bool in_version_2 = group_version == 2;
  inherited_metadata d;
  if (group_version != 0) d = inherited_from(at, target, type, g.rank);
  if (!options.dimension_names.empty() || (in_version_2 && g.rank == 0)) {
    d.dimension_names = json::array();
    for (const std::string& name : options.dimension_names)
      d.dimension_names.push_back(exact_string(name));
  }
  if (d.dimension_names.is_null() && g.rank > 0 && is_in_xarray_group(at, target))
    at.refuse("needs {.dimension_names = ...}, or xarray could no longer open its group");

  if (in_version_2) {
    if (!options.shards.extents.empty())
      at.refuse("cannot have shards, since its group has Zarr version 2");
    if (!d.dimension_names.is_null()) d.attributes["_ARRAY_DIMENSIONS"] = d.dimension_names;
    write_document(at, directory / ".zarray", version_2_metadata(type, g, options.compression, d));
    write_document(at, directory / ".zattrs", d.attributes);
  } else {
    json root = version_3_metadata(type, g, options.compression, options.shards.extents);
    root["attributes"] = d.attributes;
    if (!d.dimension_names.is_null()) root["dimension_names"] = d.dimension_names;
    write_document(at, directory / "zarr.json", root);
  }
  sync_directory(at, directory);
}

}  // namespace strata::inline STRATA_ABI::detail
