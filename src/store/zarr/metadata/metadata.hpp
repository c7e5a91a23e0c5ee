// The metadata of a Zarr array, in one form for both versions. The parsers throw io_error without a
// path, which the caller adds.
#pragma once

#include "../../codecs/codecs.hpp"
#include "../../store.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr index_t zarr_metadata_limit = 16 << 20;  // bytes
inline constexpr int zarr_nesting_limit = 64;
inline constexpr index_t zarr_codec_limit = 8;
inline constexpr index_t shard_chunk_limit = 1 << 22;

/// A *shard* is one file that holds many chunks, and an index of where each chunk lies in it.
struct shard_layout {
  index_t index_bytes() const { return 16 * chunk_count + (has_checksum ? 4 : 0); }

  std::vector<index_t> shape;  // of the shard, for each axis of the array
  std::vector<int> axes;       // of the array, in the order that the index runs over them
  index_t chunk_count = 0;
  bool index_first = false, big_endian = false, has_checksum = false;
};

struct zarr_metadata {
  bool is_group = false;
  std::vector<index_t> shape, chunks;  // the chunks are those inside a shard, if there are shards
  dtype type;
  std::array<char, 16> fill{};     // the value of an absent chunk's elements, in native byte order
  std::vector<int> axes;           // of the array, in the order that a chunk is stored
  bool swapped = false;            // whether the stored byte order differs from this machine's
  std::vector<byte_codec> codecs;  // in the order of encoding
  std::optional<shard_layout> shard;
  bool has_prefix = false;  // whether keys start with "c"
  char separator = '.';
  bool states_separator = true;  // old writers of version 2 left it out, whichever they used
  attribute_map attributes;
  cf_attributes cf;
};

/// Parses the text of zarr.json. It reads and checks the CF attributes only with `wants_cf`.
zarr_metadata parse_zarr3(std::string_view text, bool wants_cf);
/// Parses the texts of .zarray and .zattrs. The second may be empty.
zarr_metadata parse_zarr2(std::string_view text, std::string_view attributes);

}  // namespace strata::inline STRATA_ABI::detail
