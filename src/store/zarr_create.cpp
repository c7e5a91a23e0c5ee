#include "zarr_create.hpp"

#include "zarr_json.hpp"

namespace strata::inline STRATA_ABI::detail {

bool describes_array(std::string_view text) {
  return member(parse_json(text), "node_type") == "array";
}

std::string format_zarr3(dtype type, const grid& g, const create_options& options) {
  const auto part = [](const char* name, const json& settings) {
    return json{{"name", name}, {"configuration", settings}};
  };
  const auto first = [&](const index_list& list) {
    return std::vector<index_t>(list.begin(), list.begin() + g.rank);
  };
  json codecs = json::array({part("bytes", {{"endian", native_order == '<' ? "little" : "big"}})});
  if (options.compression == codec::zstd)
    codecs.push_back(part("zstd", {{"level", 1}, {"checksum", true}}));
  json root{{"zarr_format", 3},
            {"node_type", "array"},
            {"shape", first(g.extent)},
            {"data_type", type.name()},
            {"chunk_grid", part("regular", {{"chunk_shape", first(g.chunk)}})},
            {"chunk_key_encoding", part("default", {{"separator", "/"}})},
            {"fill_value", type.kind == 'b'   ? json(false)
                           : type.kind == 'c' ? json{0.0, 0.0}
                           : type.kind == 'f' ? json(0.0)
                                              : json(0)},
            {"codecs", codecs},
            {"attributes", json::object()}};
  if (!options.dimension_names.empty()) root["dimension_names"] = options.dimension_names;
  try {
    return root.dump(2) + '\n';
  } catch (const json::exception&) {
    throw io_error("cannot have dimension names that are not UTF-8");
  }
}

}  // namespace strata::inline STRATA_ABI::detail
