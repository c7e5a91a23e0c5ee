// A libFuzzer target for the Zarr parsers. Any bytes, read as metadata of either version or as a
// shard, must give an io_error or a result within the documented limits.
#include "../../src/store/zarr/shard.hpp"

namespace sd = strata::detail;
using strata::index_t;

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void check(const sd::zarr_metadata& m) {
  if (m.is_group) return;
  require(m.type.is_supported() && m.chunks.size() == m.shape.size() &&
          m.axes.size() == m.shape.size());
  index_t bytes = m.type.size;
  for (const int axis : m.axes) bytes *= m.chunks.at(axis);
  require(bytes >= 1 && bytes <= sd::largest_chunk && std::ssize(m.codecs) <= sd::zarr_codec_limit);
  require(!m.shard || m.shard->chunk_count <= sd::shard_chunk_limit);
}

struct shard_in_memory {
  index_t size() const { return std::ssize(bytes); }
  void read(char* to, index_t offset, index_t count) const {
    require(offset >= 0 && count <= size() - offset);
    bytes.copy(to, count, offset);
  }

  std::string_view bytes;
};

/// The first byte chooses the layout.
void check_shard(std::string_view bytes) {
  if (bytes.empty()) return;
  const auto choices = static_cast<unsigned char>(bytes[0]);
  const sd::shard_layout layout{
      {}, {}, 1 + choices / 8, (choices & 1) != 0, (choices & 2) != 0, (choices & 4) != 0};
  const shard_in_memory shard{bytes.substr(1)};
  const sd::shard_index index(shard, layout);
  for (index_t k = 0; k < layout.chunk_count; ++k) {
    if (const auto range = index.find(k))
      require(range->offset >= 0 && range->size >= 0 &&
              range->offset + range->size <= shard.size());
  }
  index.verify();
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const unsigned char* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  for (int way = 0; way < 3; ++way) {
    try {
      way == 0   ? check(sd::parse_zarr3(bytes, true))
      : way == 1 ? check(sd::parse_zarr2(bytes, bytes))
                 : check_shard(bytes);
    } catch (const strata::io_error&) {  // NOLINT(bugprone-empty-catch): it is a right answer
    }
  }
  return 0;
}
