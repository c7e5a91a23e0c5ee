// Zarr's codecs from bytes to bytes: the compressors and the checksum. Errors are io_error without
// a path, which the caller adds.
#pragma once

#include <cstdint>
#include <span>
#include <strata/tiered/backend_api.hpp>
#include <string>

namespace strata::inline STRATA_ABI::detail {

/// One codec with its settings.
struct byte_codec {
  enum { zstd, gzip, zlib, blosc, crc32c } kind;
  int level = 0;
  bool checksum = false;  // whether zstd adds its own checksum
  // The rest is for Blosc.
  std::string inner{};  // the name of the compressor that Blosc calls
  int shuffle = 0, element_size = 1, block_size = 0;
};

using byte_span = std::span<char>;

/// The CRC-32C of `bytes`. To continue a checksum, pass that of the earlier bytes as `before`.
std::uint32_t crc32c_of(byte_span bytes, std::uint32_t before = 0);

/// Reads an unsigned integer of up to 8 bytes whose low byte comes first.
std::uint64_t little_endian(byte_span bytes);

/// Throws unless this build can decode the codec, or with `writes` encode it too.
void check_available(const byte_codec& c, bool writes);

/// The most bytes that any one codec can turn `bytes` into.
inline index_t encoded_bound(index_t bytes) { return bytes + bytes / 64 + 512; }

/// These write their result to the start of `room`, and return the span that it fills. Decoding
/// crc32c copies nothing: it returns `from` without the checksum.
byte_span decode(const byte_codec& c, byte_span from, byte_span room);
byte_span encode(const byte_codec& c, byte_span from, byte_span room);

}  // namespace strata::inline STRATA_ABI::detail
