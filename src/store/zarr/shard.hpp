// Finds a chunk in a shard's index. Errors are io_error without a path, which the caller adds.
#pragma once

#include "metadata.hpp"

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
    const index_t bytes = entries_ + (layout.has_checksum ? 4 : 0);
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

}  // namespace strata::inline STRATA_ABI::detail
