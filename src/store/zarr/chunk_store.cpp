// Runs the codecs of a Zarr array on its chunks, and packs chunks into shards.
#include "chunk_store.hpp"

#include "shard.hpp"

namespace strata::inline STRATA_ABI::detail {

zarr_chunk_store::zarr_chunk_store(const file_name& name, zarr_metadata metadata, bool writes)
    : name_(name), metadata_(std::move(metadata)), holds_shards_(writes && metadata_.shard) {
  describe(metadata_.type, metadata_.shape);
  attributes = std::move(metadata_.attributes);
  cf = metadata_.cf;
  const shard_layout shard = metadata_.shard.value_or(shard_layout{});
  for (int k = 0; k < rank; ++k) {
    const int axis = metadata_.axes[k];
    order[axis] = k;
    extent[k] = metadata_.shape[axis];
    inner_[k] = metadata_.chunks[axis];
    chunk[k] = holds_shards_ ? shard.shape[axis] : inner_[k];
  }
  bound_ = bytes_in(inner_);
  // Each codec writes to the half of `work` that its input is not in. A checksum needs no buffer
  // of its own, unless it comes first.
  int buffers = writes && metadata_.swapped ? 1 : 0;
  for (const byte_codec& c : metadata_.codecs) {
    with_path_in_errors(name, "", [&] { check_available(c, writes); });
    bound_ = encoded_bound(c, bound_);
    if (c.kind != byte_codec::crc32c || buffers == 0) ++buffers;
    rounds_values = rounds_values || (writes && c.loses_bits());
  }
  work_bytes = codec_bytes_ = lesser(buffers, 2) * bound_;
  if (!holds_shards_) return;
  if (bytes_in(inner_) > largest_chunk / shard.chunk_count)
    name.refuse("has shards of more than 2 GiB, which are only read; open it with const elements");
  work_bytes += bytes_in(inner_) + shard.chunk_count * bound_ + shard.index_bytes();
}

std::string zarr_chunk_store::key_of(const chunk_box& box) const {
  std::string key = metadata_.has_prefix ? "c" : rank == 0 ? "0" : "";
  for (int k = 0; k < rank; ++k) {
    if (!key.empty()) key += metadata_.separator;
    key += std::to_string(box.offset[order[k]] /
                          (metadata_.shard ? metadata_.shard->shape[k] : metadata_.chunks[k]));
  }
  return key;
}

index_t zarr_chunk_store::read(const chunk_box& box, char* to, char* work) {
  const std::unique_ptr<byte_source> in = open_chunk(box);
  const index_t moved = in ? with_path_in_errors(name_, "chunk " + key_of(box) + ": ",
                                                 [&] { return read_file(*in, box, to, work); })
                           : -1;
  check_read(box, in.get());
  if (moved < 0) repeat_element(to, metadata_.fill.data(), size, product(chunk, rank));
  return greater<index_t>(moved, 0);
}

/// Returns the bytes that it has read, or -1 if the chunk is absent from its shard.
index_t zarr_chunk_store::read_file(const byte_source& in, const chunk_box& box, char* to,
                                    char* work) {
  if (!metadata_.shard) {
    decode_from(in, 0, in.size(), to, work);
    return in.size();
  }
  const shard_index index(in, *metadata_.shard);
  if (!holds_shards_) {
    verify_once(in, box);
    const std::optional<byte_range> range = index.find(number_in_shard(box.offset));
    if (range) decode_from(in, range->offset, range->size, to, work);
    return range ? range->size : -1;
  }
  index.verify();
  repeat_element(to, metadata_.fill.data(), size, product(chunk, rank));
  const chunk_grid inside = inner_chunks(box);
  char* const decoded = work + codec_bytes_;
  for (index_t number = 0; number < inside.chunk_count(); ++number) {
    const chunk_box one = inside.whole(number);
    const std::optional<byte_range> range = index.find(number_in_shard(one.offset));
    if (!range) continue;
    decode_from(in, range->offset, range->size, decoded, work);
    copy_box(rank, size, one.shape, to + offset_in_chunk(one.offset) * size, chunk, decoded,
             inner_);
  }
  return in.size();
}

void zarr_chunk_store::verify_once(const byte_source& in, const chunk_box& box) {
  constexpr std::size_t most_verified = 1024;  // so that the set does not grow with the array
  const std::string key = key_of(box);
  std::unique_lock hold(lock_);
  if (verified_.contains(key) || !metadata_.shard) return;
  hold.unlock();
  shard_index(in, *metadata_.shard).verify();
  hold.lock();
  if (verified_.size() == most_verified) verified_.clear();
  verified_.insert(key);
}

/// The entry in its shard's index of the chunk that starts at `offset`.
index_t zarr_chunk_store::number_in_shard(const index_list& offset) const {
  const shard_layout& layout =
      metadata_.shard.value();  // NOLINT(bugprone-unchecked-optional-access)
  index_t number = 0;
  for (const int k : layout.axes) {
    const index_t count = layout.shape[k] / metadata_.chunks[k];
    number = number * count + offset[order[k]] / metadata_.chunks[k] % count;
  }
  return number;
}

/// The half of `work` that does not hold `bytes`.
byte_span zarr_chunk_store::other_half(byte_span bytes, char* work) const {
  return {bytes.data() == work ? work + bound_ : work, static_cast<std::size_t>(bound_)};
}

void zarr_chunk_store::decode_from(const byte_source& in, index_t offset, index_t stored_bytes,
                                   char* elements, char* work) const {
  const byte_span to(elements, bytes_in(inner_));
  const auto refuse_size = [&](index_t bytes) {
    throw io_error(message(bytes < std::ssize(to) ? "is truncated: it " : "", "holds ", bytes,
                           " bytes, but a chunk has ", std::ssize(to))
                       .c_str());
  };
  if (stored_bytes > bound_ && metadata_.codecs.empty()) refuse_size(stored_bytes);
  if (stored_bytes > bound_) {
    throw io_error(message("has ", stored_bytes, " bytes, but the limit for an encoded chunk of ",
                           std::ssize(to), " is ", bound_)
                       .c_str());
  }
  byte_span bytes(metadata_.codecs.empty() ? to.data() : work, stored_bytes);
  in.read(bytes.data(), offset, stored_bytes);
  for (auto c = metadata_.codecs.rbegin(); c != metadata_.codecs.rend(); ++c) {
    try {
      bytes = decode(*c, bytes, c + 1 == metadata_.codecs.rend() ? to : other_half(bytes, work));
    } catch (const io_error& cause) {
      throw io_error(std::string("is damaged or truncated: ") + cause.what());
    }
  }
  if (bytes.size() != to.size()) refuse_size(std::ssize(bytes));
  if (bytes.data() != to.data()) std::ranges::copy(bytes, to.begin());
  make_native(type, metadata_.swapped, to.data(), product(inner_, rank));
}

index_t zarr_chunk_store::write(const chunk_box& box, char* from, char* work) {
  const byte_span bytes = with_path_in_errors(name_, "cannot write chunk " + key_of(box) + ": ",
                                              [&] { return file_for(box, from, work); });
  write_chunk(box, bytes);
  return std::ssize(bytes);
}

byte_span zarr_chunk_store::file_for(const chunk_box& box, char* from, char* work) const {
  // A program that later enlarges the array expects the fill value beyond its edge.
  fill_around(*this, box, from, metadata_.fill.data());
  return holds_shards_ ? encoded_shard(box, from, work)
                       : encoded(byte_span(from, chunk_bytes()), work);
}

byte_span zarr_chunk_store::encoded(byte_span bytes, char* work) const {
  char* const own = bytes.data();
  if (metadata_.swapped) {
    bytes = {work, std::ranges::copy(bytes, work).out};
    swap_bytes(type, work, product(inner_, rank));
  }
  for (const byte_codec& c : metadata_.codecs) {
    const bool in_place = c.kind == byte_codec::crc32c && bytes.data() != own;
    bytes = encode(c, bytes, in_place ? byte_span(bytes.data(), bound_) : other_half(bytes, work));
  }
  return bytes;
}

byte_span zarr_chunk_store::encoded_shard(const chunk_box& box, const char* from,
                                          char* work) const {
  const shard_layout& layout =
      metadata_.shard.value();  // NOLINT(bugprone-unchecked-optional-access)
  const byte_span one_chunk(work + codec_bytes_, bytes_in(inner_));
  shard_builder shard(layout, {one_chunk.data() + one_chunk.size(), work + work_bytes});
  const chunk_grid inside = inner_chunks(box);
  for (index_t number = 0; number < inside.chunk_count(); ++number) {
    const index_list offset = inside.whole(number).offset;
    copy_box(rank, size, inner_, one_chunk.data(), inner_, from + offset_in_chunk(offset) * size,
             chunk);
    shard.add(number_in_shard(offset), encoded(one_chunk, work));
  }
  return shard.finish();
}

}  // namespace strata::inline STRATA_ABI::detail
