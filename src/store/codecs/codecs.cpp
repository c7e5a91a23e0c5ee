// Calls zstd, zlib, Blosc and LZ4 for the codecs, and computes CRC-32C checksums.
#include "codecs.hpp"

#include <zlib.h>
#include <zstd.h>

#include <memory>

#include "filters.hpp"

#ifdef STRATA_LZ4
#include <lz4.h>
#endif
#ifdef STRATA_BLOSC
#include <blosc.h>
#endif

namespace strata::inline STRATA_ABI::detail {
namespace {

/// Table k continues a byte's checksum over k more zeros, so that 8 bytes take one step.
constexpr auto crc_tables = [] {
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte != 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit != 8; ++bit) crc = crc >> 1 ^ ((crc & 1U) != 0 ? 0x82f63b78U : 0);
      table[byte] = crc;
    }
  }
  return tables;
}();

std::size_t checked_zstd(std::size_t result) {
  if (ZSTD_isError(result) != 0) throw io_error(std::string("zstd: ") + ZSTD_getErrorName(result));
  return result;
}

template <class Context>
Context* check_allocated(Context* context) {
  if (context == nullptr) throw memory_error("zstd: cannot allocate a context");
  return context;
}

std::size_t unzstd(byte_span from, byte_span room) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(
      check_allocated(ZSTD_createDCtx()), ZSTD_freeDCtx);
  return checked_zstd(
      ZSTD_decompressDCtx(context.get(), room.data(), room.size(), from.data(), from.size()));
}

std::size_t zstd(const byte_codec& c, byte_span from, byte_span room) {
  thread_local std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(nullptr, ZSTD_freeCCtx);
  if (!context) context.reset(check_allocated(ZSTD_createCCtx()));
  checked_zstd(ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, c.level));
  checked_zstd(ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, c.checksum ? 1 : 0));
  const std::size_t made =
      ZSTD_compress2(context.get(), room.data(), room.size(), from.data(), from.size());
  constexpr std::size_t most_kept = 4 << 20;  // bytes; the context of a high level is much larger
  if (ZSTD_sizeof_CCtx(context.get()) > most_kept) context.reset();
  return checked_zstd(made);
}

std::size_t run_zlib(const byte_codec& c, bool encodes, byte_span from, byte_span room) {
  z_stream z{};
  z.next_in = reinterpret_cast<Bytef*>(from.data());
  z.avail_in = static_cast<uInt>(from.size());
  z.next_out = reinterpret_cast<Bytef*>(room.data());
  z.avail_out = static_cast<uInt>(room.size());
  const int window = MAX_WBITS + (c.kind == byte_codec::gzip ? 16 : 0);
  int status = encodes ? deflateInit2(&z, c.level, Z_DEFLATED, window, 8, c.strategy)
                       : inflateInit2(&z, window);
  if (status == Z_OK) status = encodes ? deflate(&z, Z_FINISH) : inflate(&z, Z_FINISH);
  // Gzip data may be several members, each of which may be followed by zeros.
  while (!encodes && c.kind == byte_codec::gzip && status == Z_STREAM_END) {
    for (; z.avail_in > 0 && *z.next_in == 0; --z.avail_in) ++z.next_in;
    if (z.avail_in == 0) break;
    status = inflateReset(&z);
    if (status == Z_OK) status = inflate(&z, Z_FINISH);
  }
  const std::string cause = z.msg != nullptr        ? z.msg
                            : status != Z_BUF_ERROR ? zError(status)
                            : z.avail_in == 0       ? "the data is truncated"
                                                    : "the data is too long";
  encodes ? deflateEnd(&z) : inflateEnd(&z);
  if (status == Z_STREAM_END) return room.size() - z.avail_out;
  throw io_error((c.kind == byte_codec::gzip ? "gzip: " : "zlib: ") + cause);
}

std::size_t run_blosc([[maybe_unused]] const byte_codec& c, [[maybe_unused]] bool encodes,
                      [[maybe_unused]] byte_span from, [[maybe_unused]] byte_span room) {
  int made = 0;
#ifdef STRATA_BLOSC
  const std::size_t most = lesser<std::size_t>(room.size(), INT_MAX);
  if (encodes) {
    made = blosc_compress_ctx(c.level, c.blosc_shuffle, c.element_size, from.size(), from.data(),
                              room.data(), most, c.inner.c_str(), c.block_size, 1);
  } else if (std::size_t bytes = 0; blosc_cbuffer_validate(from.data(), from.size(), &bytes) == 0) {
    made = blosc_decompress_ctx(from.data(), room.data(), most, 1);
  }
#endif
  if (made > 0) return made;
  throw io_error(encodes ? "blosc: compression failed" : "blosc: decompression failed");
}

/// numcodecs puts the decoded size before the block, in four bytes.
std::size_t run_lz4([[maybe_unused]] const byte_codec& c, bool encodes,
                    [[maybe_unused]] byte_span from, [[maybe_unused]] byte_span room) {
#ifdef STRATA_LZ4
  const auto size_of = [](byte_span bytes) {
    return static_cast<int>(lesser<std::size_t>(bytes.size(), INT_MAX));
  };
  if (encodes) {
    for (int k = 0; k != 4; ++k) room[k] = static_cast<char>(from.size() >> 8 * k);
    const int made =
        LZ4_compress_fast(from.data(), room.data() + 4, size_of(from), size_of(room) - 4, c.level);
    if (made > 0) return made + 4;
  } else if (from.size() >= 4) {
    const int made =
        LZ4_decompress_safe(from.data() + 4, room.data(), size_of(from) - 4, size_of(room));
    if (std::cmp_equal(made, little_endian(from.first(4)))) return made;
  }
#endif
  throw io_error(encodes ? "lz4: compression failed" : "lz4: decompression failed");
}

/// Runs a codec that has a result of its own in both directions, and returns the bytes of that.
std::size_t run_codec(const byte_codec& c, bool encodes, byte_span from, byte_span room) {
  switch (c.kind) {
    case byte_codec::zstd:
      return encodes ? zstd(c, from, room) : unzstd(from, room);
    case byte_codec::blosc:
      return run_blosc(c, encodes, from, room);
    case byte_codec::lz4:
      return run_lz4(c, encodes, from, room);
    case byte_codec::delta:
      return run_delta(c, encodes, from, room);
    case byte_codec::shuffle:
      if (from.size() > room.size()) throw io_error("shuffle: the data is too long");
      shuffle_bytes(encodes, c.element_size, from, room.data());
      return from.size();
    default:
      return run_zlib(c, encodes, from, room);
  }
}

}  // namespace

std::uint64_t little_endian(byte_span bytes) {
  std::uint64_t value = 0;
  for (std::size_t k = 0; k != bytes.size(); ++k)
    value |= std::uint64_t{static_cast<unsigned char>(bytes[k])} << 8 * k;
  return value;
}

std::uint32_t crc32c_of(byte_span bytes, std::uint32_t before) {
  std::uint32_t crc = ~before;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    const std::uint64_t word = little_endian(bytes.first(8)) ^ crc;
    crc = 0;
    for (int k = 0; k != 8; ++k) crc ^= crc_tables[7 - k][word >> 8 * k & 255];
  }
  for (const char byte : bytes)
    crc = crc >> 8 ^ crc_tables[0][(crc ^ static_cast<unsigned char>(byte)) & 255];
  return ~crc;
}

void check_available(const byte_codec& c, [[maybe_unused]] bool writes) {
#ifndef STRATA_LZ4
  if (c.kind == byte_codec::lz4)
    throw io_error("needs LZ4, which this build of Strata lacks: -Dlz4=enabled adds it");
#endif
  // The differences might not fit a narrower type, and a NaN would spoil all the reals after it.
  if (writes && c.kind == byte_codec::delta && (c.stored.type != c.elements.type || c.loses_bits()))
    throw io_error(
        "has a delta filter that could lose values, so it is only read; open it with const "
        "elements");
  const bool has_levels_to_9 =
      c.kind == byte_codec::gzip || c.kind == byte_codec::zlib || c.kind == byte_codec::blosc;
  if (writes && has_levels_to_9 &&
      (c.level < (c.kind == byte_codec::blosc ? 0 : -1) || c.level > 9))
    throw io_error("cannot be written with its compression level, " + std::to_string(c.level));
  if (c.kind != byte_codec::blosc) return;
#ifdef STRATA_BLOSC
  if (blosc_compname_to_compcode(c.inner.c_str()) < 0)
    throw io_error("needs the Blosc compressor \"" + c.inner + "\", which this c-blosc lacks");
#else
  throw io_error("needs Blosc, which this build of Strata lacks: -Dblosc=enabled adds it");
#endif
}

byte_span decode(const byte_codec& c, byte_span from, byte_span room) {
  if (c.kind == byte_codec::bitround) return from;
  if (c.kind != byte_codec::crc32c) return room.first(run_codec(c, false, from, room));
  if (from.size() < 4 || crc32c_of(from.first(from.size() - 4)) != little_endian(from.last(4)))
    throw io_error("its crc32c checksum does not match");
  return from.first(from.size() - 4);
}

byte_span encode(const byte_codec& c, byte_span from, byte_span room) {
  if (c.kind == byte_codec::bitround) {
    round_bits(c, from, room.data());
    return room.first(from.size());
  }
  if (c.kind != byte_codec::crc32c) return room.first(run_codec(c, true, from, room));
  const std::uint32_t crc = crc32c_of(from);
  std::memmove(room.data(), from.data(), from.size());
  for (int k = 0; k != 4; ++k) room[from.size() + k] = static_cast<char>(crc >> 8 * k);
  return room.first(from.size() + 4);
}

}  // namespace strata::inline STRATA_ABI::detail
