// What all stores of Zarr arrays share: they decode and encode chunks in the same way, wherever the
// files of those chunks are.
#pragma once

#include <mutex>
#include <set>

#include "metadata/metadata.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Its axes are in the order in which chunks are stored, so a transpose codec or Fortran order
/// moves no element. An array with shards that is only read has the chunks inside those as its
/// chunks. One that is written has whole shards as its chunks, since a shard is written in one
/// piece.
class zarr_chunk_store : public store {
 public:
  index_t read(const chunk_box& box, char* to, char* work) override;
  index_t write(const chunk_box& box, char* from, char* work) override;

 protected:
  zarr_chunk_store(const file_name& name, zarr_metadata metadata, bool writes);

  /// The file that holds a chunk, or null if there is none.
  virtual std::unique_ptr<byte_source> open_chunk(const chunk_box& box) = 0;
  /// Called after reading a chunk from `in`, which is null if it was absent.
  virtual void check_read(const chunk_box& /*box*/, const byte_source* /*in*/) {}
  virtual void write_chunk(const chunk_box& /*box*/, byte_span /*bytes*/) {}

  /// The path under the array's root of the file that holds a chunk, such as "c/0/1" or "0.1".
  std::string key_of(const chunk_box& box) const;
  /// The contents of a chunk's file. They lie in `from` or in `work`.
  byte_span file_for(const chunk_box& box, char* from, char* work) const;

  file_name name_;
  zarr_metadata metadata_;

 private:
  index_t read_file(const byte_source& in, const chunk_box& box, char* to, char* work);
  void verify_once(const byte_source& in, const chunk_box& box);
  index_t number_in_shard(const index_list& offset) const;
  void decode_from(const byte_source& in, index_t offset, index_t bytes, char* to,
                   char* work) const;
  byte_span encoded(byte_span bytes, char* work) const;
  byte_span encoded_shard(const chunk_box& box, const char* from, char* work) const;
  byte_span other_half(byte_span bytes, char* work) const;
  /// The chunks inside a shard that have elements of the array.
  chunk_grid inner_chunks(const chunk_box& shard) const {
    return {rank, size, shard.shape, inner_};
  }

  bool holds_shards_;
  index_list inner_{};       // the extents of what the codecs take
  index_t bound_ = 0;        // the most bytes of that at any step of its encoding
  index_t codec_bytes_ = 0;  // at the start of `work`; a shard's buffers follow
  std::mutex lock_;
  std::set<std::string> verified_;  // the shards whose index has passed its checksum
};

}  // namespace strata::inline STRATA_ABI::detail
