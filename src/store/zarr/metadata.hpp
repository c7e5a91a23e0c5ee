// What the JSON files of a Zarr array say. Errors are io_error with the cause alone.
#pragma once

#include "../store.hpp"
#include "codecs.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr index_t zarr_metadata_limit = 16 << 20;  // bytes
inline constexpr int zarr_nesting_limit = 64;
inline constexpr index_t zarr_codec_limit = 8;
inline constexpr index_t shard_chunk_limit = 1 << 22;

/// The table in a shard of where its chunks lie.
struct shard_layout {
  std::vector<index_t> shape;  // of the shard, for each axis of the array
  std::vector<int> axes;       // of the array, in the order that the table runs over them
  index_t chunk_count = 0;
  bool index_first = false, big_endian = false, has_checksum = false;
};

struct zarr_metadata {
  bool is_group = false;
  std::vector<index_t> shape, chunks;  // the chunks are those inside a shard, if there are shards
  dtype type;
  std::array<char, 16> fill{};  // an element
  std::vector<int> axes;        // of the array, in the order that a chunk is stored
  bool swapped = false;
  std::vector<byte_codec> codecs;
  std::optional<shard_layout> shard;
  bool has_prefix = false;  // whether keys start with "c"
  char separator = '.';
  bool states_separator = true;  // old writers of version 2 left it out, whichever they used
  cf_attributes cf;
};

/// From zarr.json. The CF attributes are read only with `wants_cf`.
zarr_metadata parse_zarr3(std::string_view text, bool wants_cf);
/// From .zarray, and from .zattrs unless that is empty.
zarr_metadata parse_zarr2(std::string_view text, std::string_view attributes);

}  // namespace strata::inline STRATA_ABI::detail
