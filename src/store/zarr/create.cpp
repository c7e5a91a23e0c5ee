#include "create.hpp"

#include "document.hpp"
#include "group.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

namespace fs = std::filesystem;

std::string version_2_name(dtype type, char order) {
  return std::string{type.size == 1 ? '|' : order, type.kind} + std::to_string(type.size);
}

/// What describes an array apart from its shape and its chunks.
struct description {
  json attributes = json::object();
  json dimension_names;  // null if it has none
  json missing_value;    // the `fill_value` of version 2, which xarray takes for `_FillValue`
};

/// What a new array of that type and rank takes over from the variable at `path`.
description inherited_from(const file_name& at, const fs::path& path, dtype type, int rank) {
  const json version_3 = read_document(at, path / "zarr.json");
  const json version_2 = read_document(at, path / ".zarray");
  description d;
  json attributes =
      version_3.is_null() ? read_document(at, path / ".zattrs") : member(version_3, "attributes");
  if (attributes.is_object()) d.attributes = std::move(attributes);
  const json names = version_3.is_null() ? member(d.attributes, "_ARRAY_DIMENSIONS")
                                         : member(version_3, "dimension_names");
  if (names.is_array() && std::ssize(names) == rank) d.dimension_names = names;

  const bool was_packed =
      d.attributes.contains("scale_factor") || d.attributes.contains("add_offset");
  const bool has_same_type = member(version_3, "data_type") == type.name() ||
                             member(version_2, "dtype") == version_2_name(type, '<') ||
                             member(version_2, "dtype") == version_2_name(type, '>');
  // Integers are loaded as stored, so their marks for missing values still hold. Reals have NaN.
  const bool keeps_marks = has_same_type && !was_packed && (type.kind == 'i' || type.kind == 'u');
  const auto drop = [&](std::initializer_list<const char*> keys) {
    for (const char* key : keys) d.attributes.erase(key);
  };
  drop({"_ARRAY_DIMENSIONS", "scale_factor", "add_offset", "actual_range"});
  if (was_packed) drop({"valid_range", "valid_min", "valid_max"});
  if (!keeps_marks) drop({"_FillValue", "missing_value", "_Unsigned", "dtype"});
  if (keeps_marks) d.missing_value = member(version_2, "fill_value");
  return d;
}

std::vector<index_t> first_of(const index_list& list, int rank) {
  return {list.begin(), list.begin() + rank};
}

json version_3_metadata(dtype type, const grid& g, codec compression, const description& d) {
  const auto part = [](const char* name, const json& settings) {
    return json{{"name", name}, {"configuration", settings}};
  };
  json codecs = json::array({part("bytes", {{"endian", native_order == '<' ? "little" : "big"}})});
  if (compression == codec::zstd)
    codecs.push_back(part("zstd", {{"level", 1}, {"checksum", true}}));
  json root{{"zarr_format", 3},
            {"node_type", "array"},
            {"shape", first_of(g.extent, g.rank)},
            {"data_type", type.name()},
            {"chunk_grid", part("regular", {{"chunk_shape", first_of(g.chunk, g.rank)}})},
            {"chunk_key_encoding", part("default", {{"separator", "/"}})},
            {"fill_value", type.kind == 'b'   ? json(false)
                           : type.kind == 'c' ? json{0.0, 0.0}
                           : type.kind == 'f' ? json(0.0)
                                              : json(0)},
            {"codecs", codecs},
            {"attributes", d.attributes}};
  if (!d.dimension_names.is_null()) root["dimension_names"] = d.dimension_names;
  return root;
}

/// Its `fill_value` is not zero, which xarray would read as missing. The compressor has no
/// checksum, since older versions of numcodecs refuse that key.
json version_2_metadata(dtype type, const grid& g, codec compression, const description& d) {
  return {{"zarr_format", 2},
          {"shape", first_of(g.extent, g.rank)},
          {"chunks", first_of(g.chunk, g.rank)},
          {"dtype", version_2_name(type, native_order)},
          {"order", "C"},
          {"fill_value", d.missing_value},
          {"filters", nullptr},
          {"dimension_separator", "."},
          {"compressor", compression == codec::zstd ? json{{"id", "zstd"}, {"level", 1}} : json()}};
}

}  // namespace

bool describes_array(std::string_view text) {
  return member(parse_json(text), "node_type") == "array";
}

void write_new_metadata(const file_name& at, const fs::path& directory, dtype type, const grid& g,
                        const create_options& options) {
  const fs::path target = resolved(at);
  const bool in_version_3 = ::access((target.parent_path() / "zarr.json").c_str(), F_OK) == 0;
  const bool in_version_2 =
      !in_version_3 && ::access((target.parent_path() / ".zgroup").c_str(), F_OK) == 0;
  description d;
  if (in_version_3 || in_version_2) d = inherited_from(at, target, type, g.rank);
  if (!options.dimension_names.empty() || (in_version_2 && g.rank == 0)) {
    d.dimension_names = json::array();
    for (const std::string& name : options.dimension_names)
      d.dimension_names.push_back(exact_string(name));
  }
  if (d.dimension_names.is_null() && g.rank > 0 && is_in_xarray_group(at, target))
    at.refuse("needs {.dimension_names = ...}, or xarray could no longer open its group");

  const auto write = [&](const char* name, const json& document) {
    const std::string text = naming(at, "", [&] { return document_text(document); });
    const file out({at.call(), at.path().string() + ": cannot write " + name}, directory / name,
                   O_WRONLY | O_CREAT | O_EXCL);
    out.write(text.data(), 0, std::ssize(text));
    out.sync();
  };
  if (in_version_2) {
    if (!d.dimension_names.is_null()) d.attributes["_ARRAY_DIMENSIONS"] = d.dimension_names;
    write(".zarray", version_2_metadata(type, g, options.compression, d));
    write(".zattrs", d.attributes);
  } else {
    write("zarr.json", version_3_metadata(type, g, options.compression, d));
  }
  sync_directory(at, directory);
}

}  // namespace strata::inline STRATA_ABI::detail
