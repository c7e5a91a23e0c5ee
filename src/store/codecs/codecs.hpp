// The codecs from bytes to bytes: compressors, filters and the checksum. Errors are io_error
// without a path, which the caller adds.
#pragma once

#include <cstdint>
#include <span>
#include <strata/tiered/backend_api.hpp>
#include <string>

namespace strata::inline STRATA_ABI::detail {

/// An element type, and whether its byte order differs from this machine's.
struct stored_type {
  dtype type;
  bool swapped = false;
};

/// One codec with its settings.
struct byte_codec {
  /// Whether decoding may give other values than were encoded.
  bool loses_bits() const {
    return kind == bitround || (kind == delta && elements.type.kind == 'f');
  }

  enum { zstd, gzip, zlib, blosc, crc32c, lz4, shuffle, delta, bitround } kind;
  int level = 0;          // for lz4 its acceleration, and for bitround the bits that it keeps
  int strategy = 0;       // zlib's
  bool checksum = false;  // whether zstd adds its own checksum
  int element_size = 1;   // for Blosc and shuffle
  std::string inner{};    // the name of the compressor that Blosc calls
  int blosc_shuffle = 0, block_size = 0;
  stored_type elements{}, stored{};  // before and after delta or bitround
};

using byte_span = std::span<char>;

/// The CRC-32C of `bytes`. To continue a checksum, pass that of the earlier bytes as `before`.
std::uint32_t crc32c_of(byte_span bytes, std::uint32_t before = 0);

/// Reads an unsigned integer of up to 8 bytes whose low byte comes first.
std::uint64_t little_endian(byte_span bytes);

/// Throws unless this build can decode the codec, or with `writes` encode it too.
void check_available(const byte_codec& c, bool writes);

/// The most bytes that a codec can turn `bytes` into, and at least that many.
inline index_t encoded_bound(const byte_codec& c, index_t bytes) {
  if (c.kind == byte_codec::delta)
    return bytes * divide_up(c.stored.type.size, c.elements.type.size);
  return bytes + bytes / 64 + 512;
}

/// These write their result to the start of `room`, and return the span that it fills. Decoding
/// crc32c or bitround copies nothing: it returns `from`, without any checksum.
byte_span decode(const byte_codec& c, byte_span from, byte_span room);
byte_span encode(const byte_codec& c, byte_span from, byte_span room);

}  // namespace strata::inline STRATA_ABI::detail
