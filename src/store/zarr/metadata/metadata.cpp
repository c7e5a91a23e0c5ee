// Parses and checks the metadata of Zarr arrays of version 2 and 3.
#include <numeric>

#include "values.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// The name of a codec or an extension. Version 3 allows a bare string if there are no settings.
std::string name_of(const json& entry, const char* key) {
  const json& name = entry.is_string() ? entry : member(entry, key);
  if (!name.is_string()) refuse_value("codec or extension", entry);
  const std::string text = name.get<std::string>();
  return text.starts_with("numcodecs.") ? text.substr(10) : text;
}

/// Reads the settings of delta or bitround, whose input is the elements or the last filter's
/// output.
void read_filter(const json& settings, const zarr_metadata& m, byte_codec& c) {
  c.elements = m.codecs.empty() || m.codecs.back().stored.type.size == 0
                   ? stored_type{m.type, m.swapped}
                   : m.codecs.back().stored;
  c.stored = c.elements;
  if (c.kind == byte_codec::bitround) {
    c.level = static_cast<int>(integer_in(required(settings, "keepbits"), "keepbits", 0, 64));
    if (c.elements.type.kind != 'f') refuse_value("bitround codec for", c.elements.type.name());
    return;
  }
  const auto type_in = [&](const char* key, stored_type otherwise) {
    if (member(settings, key).is_null()) return otherwise;
    const stored_type found = parse_type_code(settings[key]).value_or(stored_type{});
    if (!found.type.is_integer() && (found.type.kind != 'f' || found.type.size == 2))
      refuse_value(std::string("delta ") + key, settings[key]);
    return found;
  };
  c.elements = type_in("dtype", c.elements);
  c.stored = type_in("astype", c.elements);
  const bool are_integers = c.elements.type.is_integer() && c.stored.type.is_integer();
  const auto is_real = [](dtype type) { return type.kind == 'f' && type.size > 2; };
  if (!are_integers && !(is_real(c.elements.type) && is_real(c.stored.type)))
    refuse_value("delta codec", settings);
}

void add_byte_codec(const json& entry, const std::string& name, const json& settings,
                    zarr_metadata& m) {
  const std::array names{"zstd", "gzip",    "zlib",  "blosc",   "crc32c",
                         "lz4",  "shuffle", "delta", "bitround"};
  const auto kind = std::ranges::find(names, name) - names.begin();
  if (kind == std::ssize(names) || member(settings, "location") == "start")
    refuse_value("codec", entry.contains("id") ? entry["id"]
                          : entry.is_object()  ? entry["name"]
                                               : entry);
  byte_codec c{static_cast<decltype(c.kind)>(kind)};
  c.level = setting(settings, "level", c.kind == byte_codec::zstd ? 0 : 1);
  c.checksum = member(settings, "checksum") == true;
  if (c.kind == byte_codec::blosc) {
    c.inner = settings.contains("cname") ? name_of(settings, "cname") : "lz4";
    c.level = setting(settings, "clevel", 5);
    c.element_size = clamped(setting(settings, "typesize", m.type.size), 1, 255);
    c.block_size = greater(setting(settings, "blocksize", 0), 0);
    c.blosc_shuffle = member(settings, "shuffle").is_string()
                          ? choice(settings, "shuffle", {"noshuffle", "shuffle", "bitshuffle"})
                          : setting(settings, "shuffle", 1);
    if (c.blosc_shuffle < 0 || c.blosc_shuffle > 2) c.blosc_shuffle = m.type.size == 1 ? 2 : 1;
  }
  if (c.kind == byte_codec::lz4) c.level = setting(settings, "acceleration", 1);
  if (c.kind == byte_codec::shuffle)
    c.element_size = greater(setting(settings, "elementsize", 4), 1);
  if (c.kind == byte_codec::delta || c.kind == byte_codec::bitround) read_filter(settings, m, c);
  if (std::ssize(m.codecs) == zarr_codec_limit) throw io_error("has more than 8 codecs");
  m.codecs.push_back(c);
}

/// Reads the shape of a chunk. zarr-python gives an empty array chunks with extents of 0, which
/// become 1 here.
std::vector<index_t> chunks_in(const json& object, const char* key, const zarr_metadata& m) {
  std::vector<index_t> chunks = extents_in(object, key, std::ranges::count(m.shape, 0) > 0 ? 0 : 1);
  std::ranges::replace(chunks, 0, 1);
  return chunks;
}

void read_shape(const json& root, const json& chunking, const char* key, zarr_metadata& m) {
  m.shape = extents_in(root, "shape", 0);
  m.chunks = chunks_in(chunking, key, m);
  if (m.shape.size() != m.chunks.size())
    throw io_error("has shape " + shape_text(m.shape) + ", but chunks " + shape_text(m.chunks));
  m.axes.resize(m.shape.size());
  std::iota(m.axes.begin(), m.axes.end(), 0);
}

void check_chunk_size(const zarr_metadata& m) {
  index_t bytes = m.type.size;
  for (const index_t extent : m.chunks) {
    if (__builtin_mul_overflow(bytes, extent, &bytes) || bytes > largest_chunk)
      throw io_error("has chunks " + shape_text(m.chunks) + ", beyond the limit of 2 GiB each");
  }
}

bool is_big_endian(const json& settings) {
  return choice(settings, "endian", {"little", "big"}) == 1;
}

void transpose(const json& settings, zarr_metadata& m) {
  const std::vector<index_t> order = extents_in(settings, "order", 0);
  if (!std::ranges::is_permutation(order, m.axes))
    refuse_value("transpose order", settings["order"]);
  const std::vector<int> before = m.axes;
  for (std::size_t k = 0; k != order.size(); ++k) m.axes[k] = before[order[k]];
}

void add_shards(const json& settings, zarr_metadata& m) {
  if (m.shard) throw io_error("has shards inside shards, which are not supported");
  shard_layout s{m.chunks, m.axes, 1, choice(settings, "index_location", {"end", "start"}) == 1};
  const std::vector<index_t> inner = chunks_in(settings, "chunk_shape", m);
  if (inner.size() != m.axes.size()) refuse_value("inner chunk_shape", settings["chunk_shape"]);
  for (std::size_t k = 0; k != inner.size(); ++k) {
    const index_t whole = std::exchange(m.chunks[m.axes[k]], inner[k]);
    if (whole % inner[k] != 0) refuse_value("inner chunk_shape", settings["chunk_shape"]);
    if (__builtin_mul_overflow(s.chunk_count, whole / inner[k], &s.chunk_count) ||
        s.chunk_count > shard_chunk_limit)
      throw io_error("has shards of more than " + std::to_string(shard_chunk_limit) + " chunks");
  }
  const json& codecs = required(settings, "index_codecs");
  if (!codecs.is_array() || codecs.empty() || codecs.size() > 2 ||
      name_of(codecs[0], "name") != "bytes" ||
      (codecs.size() == 2 && name_of(codecs[1], "name") != "crc32c"))
    refuse_value("index_codecs", codecs);
  s.big_endian = is_big_endian(member(codecs[0], "configuration"));
  s.has_checksum = codecs.size() == 2;
  m.shard = s;
}

/// Reads version 3's list of codecs: any transposes and filters, then "bytes" and the codecs of
/// bytes, or else a sharding codec with such a list inside it.
void read_codecs(const json& codecs, zarr_metadata& m) {
  if (!codecs.is_array()) refuse_value("codecs", codecs);
  enum { elements, bytes, shards } input = elements;
  for (const json& entry : codecs) {
    const std::string name = name_of(entry, "name");
    const json& settings = member(entry, "configuration");
    if (input == shards) throw io_error("has a codec on whole shards, which is not supported");
    if (input == bytes) {
      add_byte_codec(entry, name, settings, m);
    } else if (name == "delta" || name == "bitround") {
      add_byte_codec(entry, name, settings, m);
    } else if (name != "bytes" &&
               std::ranges::count(m.codecs, byte_codec::delta, &byte_codec::kind) > 0) {
      throw io_error("has the codec " + name + " after delta, which is not supported");
    } else if (name == "transpose") {
      transpose(settings, m);
    } else if (name == "bytes") {
      m.swapped = is_big_endian(settings) != (native_order == '>');
      // The filters so far are run as codecs of bytes, and so see the elements in this byte order.
      for (byte_codec& filter : m.codecs)
        filter.elements.swapped = filter.stored.swapped = m.swapped;
      input = bytes;
    } else if (name == "sharding_indexed") {
      add_shards(settings, m);
      read_codecs(required(settings, "codecs"), m);
      input = shards;
    } else {
      refuse_value("codec", name);
    }
  }
  if (input == elements) throw io_error("has no codec from elements to bytes");
}

/// The specification lets a reader ignore an unknown key only if its value says so.
void refuse_extensions(const json& root) {
  const std::array known{
      "attributes",  "chunk_grid", "chunk_key_encoding",   "codecs",
      "data_type",   "fill_value", "dimension_names",      "node_type",
      "zarr_format", "shape",      "storage_transformers", "consolidated_metadata"};
  for (const auto& [key, value] : root.items()) {
    if (std::ranges::find(known, key) == known.end() && member(value, "must_understand") != false)
      refuse_value("extension", key);
  }
  const json& transformers = member(root, "storage_transformers");
  if (!transformers.empty()) refuse_value("storage_transformers", transformers);
}

}  // namespace

zarr_metadata parse_zarr3(std::string_view text, bool wants_cf) {
  const json root = parse_json(text);
  if (required(root, "zarr_format") != 3) refuse_value("zarr_format", root["zarr_format"]);
  zarr_metadata m;
  m.is_group = choice(root, "node_type", {"array", "group"}) == 1;
  refuse_extensions(root);
  if (m.is_group) return m;
  for (const dtype type : supported_types()) {
    if (required(root, "data_type") == type.name()) m.type = type;
  }
  if (m.type.size == 0) refuse_value("data_type", root["data_type"]);
  const json& chunking = required(root, "chunk_grid");
  if (name_of(chunking, "name") != "regular") refuse_value("chunk_grid", chunking);
  read_shape(root, member(chunking, "configuration"), "chunk_shape", m);
  const json& keys = required(root, "chunk_key_encoding");
  m.has_prefix = name_of(keys, "name") == "default";
  if (!m.has_prefix && name_of(keys, "name") != "v2") refuse_value("chunk_key_encoding", keys);
  const char* const usual = m.has_prefix ? "/" : ".";
  const char* const other = m.has_prefix ? "." : "/";
  m.separator =
      *(choice(member(keys, "configuration"), "separator", {usual, other}) == 0 ? usual : other);
  read_fill(required(root, "fill_value"), m);
  read_codecs(required(root, "codecs"), m);
  check_chunk_size(m);
  m.attributes = to_attribute_map(member(root, "attributes"));
  if (wants_cf) m.cf = read_cf_attributes(m.attributes, m.type);
  return m;
}

zarr_metadata parse_zarr2(std::string_view text, std::string_view attributes) {
  const json root = parse_json(text);
  if (required(root, "zarr_format") != 2) refuse_value("zarr_format", root["zarr_format"]);
  zarr_metadata m;
  const std::optional<stored_type> stored = parse_type_code(required(root, "dtype"));
  if (!stored) refuse_value("dtype", root["dtype"]);
  m.type = stored->type;
  m.swapped = stored->swapped;
  read_shape(root, root, "chunks", m);
  check_chunk_size(m);
  if (choice(root, "order", {"C", "F"}) == 1) std::ranges::reverse(m.axes);
  m.separator = "./"[choice(root, "dimension_separator", {".", "/"})];
  m.states_separator = !member(root, "dimension_separator").is_null();
  for (const json& filter : member(root, "filters"))
    add_byte_codec(filter, name_of(filter, "id"), filter, m);
  if (const json& compressor = member(root, "compressor"); !compressor.is_null())
    add_byte_codec(compressor, name_of(compressor, "id"), compressor, m);
  const json& fill = member(root, "fill_value");
  read_fill(fill, m);
  if (!attributes.empty()) m.attributes = to_attribute_map(parse_json(attributes));
  m.cf = read_cf_attributes(m.attributes, m.type);
  if (!fill.is_null() && (m.type.kind == 'f' || m.type.is_integer())) {
    // xarray, which always writes _ARRAY_DIMENSIONS, keeps a variable's _FillValue in fill_value.
    const exact_number value = exact_value(m.type, m.fill.data());
    if (m.attributes.contains("_ARRAY_DIMENSIONS")) {
      m.cf.missing.insert(m.cf.missing.begin(), value);
    } else {
      m.cf.plain_fill = value;
    }
  }
  return m;
}

}  // namespace strata::inline STRATA_ABI::detail
