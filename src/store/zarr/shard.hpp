// Finds a chunk in a shard's index, and builds a shard. Errors are io_error without a path, which
// the caller adds.
#pragma once

#include "metadata/metadata.hpp"

namespace strata::inline STRATA_ABI::detail {

struct byte_range {
  index_t offset, size;
};

/// Reads entries from the file as they are needed, so that a large index takes no memory. `Shard`
/// is a file, or anything else with `size()` and `read(to, offset, bytes)`.
template <class Shard>
class shard_index {
 public:
  shard_index(const Shard& shard, const shard_layout& layout)
      : shard_(shard), layout_(layout), entries_(layout.chunk_count * 16) {
    const index_t bytes = layout.index_bytes();
    if (shard.size() < bytes) throw io_error("the shard is truncated: its index is cut off");
    start_ = layout.index_first ? 0 : shard.size() - bytes;
  }

  /// Throws io_error if the index has a checksum that does not match.
  void verify() const {
    if (!layout_.has_checksum) return;
    std::array<char, 1 << 14> buffer;
    std::uint32_t crc = 0;
    for (index_t done = 0; done < entries_; done += std::ssize(buffer)) {
      const index_t bytes = lesser(std::ssize(buffer), entries_ - done);
      shard_.read(buffer.data(), start_ + done, bytes);
      crc = crc32c_of(byte_span(buffer).first(bytes), crc);
    }
    shard_.read(buffer.data(), start_ + entries_, 4);
    if (crc != little_endian(byte_span(buffer).first(4)))
      throw io_error("the crc32c checksum of the shard's index does not match");
  }

  /// The bytes of the shard's chunk of that number, or nullopt if the chunk is absent.
  std::optional<byte_range> find(index_t number) const {
    std::array<char, 16> entry;
    shard_.read(entry.data(), start_ + number * 16, 16);
    if (layout_.big_endian) swap_bytes({'u', 8}, entry.data(), 2);
    const std::uint64_t offset = little_endian(byte_span(entry).first(8));
    const std::uint64_t size = little_endian(byte_span(entry).last(8));
    if ((offset & size) == ~std::uint64_t{0}) return std::nullopt;
    const auto end = static_cast<std::uint64_t>(shard_.size());
    if (offset > end || size > end - offset)
      throw io_error("the shard is truncated or damaged: its index points beyond its end");
    return byte_range{static_cast<index_t>(offset), static_cast<index_t>(size)};
  }

 private:
  const Shard& shard_;
  const shard_layout& layout_;
  index_t entries_, start_ = 0;
};

/// Packs encoded chunks and their index into a buffer that has room for all of them.
class shard_builder {
 public:
  shard_builder(const shard_layout& layout, byte_span room)
      : layout_(layout),
        room_(room),
        index_(layout.index_first ? room.first(layout.index_bytes())
                                  : room.last(layout.index_bytes())),
        end_(layout.index_first ? layout.index_bytes() : 0) {
    std::ranges::fill(index_, '\xff');  // marks each chunk as absent
  }

  void add(index_t number, byte_span encoded) {
    const std::array<std::uint64_t, 2> entry{static_cast<std::uint64_t>(end_), encoded.size()};
    char* const place = index_.data() + number * 16;
    std::memcpy(place, entry.data(), sizeof entry);
    if (layout_.big_endian != (native_order == '>')) swap_bytes({'u', 8}, place, 2);
    std::ranges::copy(encoded, room_.data() + end_);
    end_ += std::ssize(encoded);
  }

  /// The whole shard.
  byte_span finish() {
    if (layout_.has_checksum) encode({byte_codec::crc32c}, index_.first(index_.size() - 4), index_);
    if (layout_.index_first) return room_.first(end_);
    std::memmove(room_.data() + end_, index_.data(), index_.size());
    return room_.first(end_ + index_.size());
  }

 private:
  const shard_layout& layout_;
  byte_span room_, index_;
  index_t end_;
};

}  // namespace strata::inline STRATA_ABI::detail
