// The codecs from bytes to bytes that Zarr arrays may have. Errors are io_error with the cause
// alone.
#pragma once

#include <cstdint>
#include <span>
#include <strata/tiered/backend_api.hpp>
#include <string>

namespace strata::inline STRATA_ABI::detail {

struct byte_codec {
  enum { zstd, gzip, zlib, blosc, crc32c } kind;
  int level = 0;
  bool checksum = false;  // zstd's own
  // Blosc's
  std::string inner{};
  int shuffle = 0, element_size = 1, block_size = 0;
};

using byte_span = std::span<char>;

/// Continues from the checksum of the bytes before.
std::uint32_t crc32c_of(byte_span bytes, std::uint32_t before = 0);

/// An unsigned integer whose low byte comes first.
std::uint64_t little_endian(byte_span bytes);

/// Throws unless this build can decode the codec, or with `writes` encode it too.
void check_available(const byte_codec& c, bool writes);

/// The most that one codec makes of that many bytes.
inline index_t encoded_bound(index_t bytes) { return bytes + bytes / 64 + 512; }

/// These return the start of `room` that they have filled; but a checksum is just cut off `from`.
byte_span decode(const byte_codec& c, byte_span from, byte_span room);
byte_span encode(const byte_codec& c, byte_span from, byte_span room);

}  // namespace strata::inline STRATA_ABI::detail
