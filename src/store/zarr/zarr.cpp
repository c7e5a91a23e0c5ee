// The store for a Zarr array: it decodes and encodes chunks, and leaves the files to zarr_files.
// Its axes are in the order in which chunks are stored, so a transpose codec or Fortran order moves
// no element.
#include <future>
#include <set>

#include "create.hpp"
#include "directory.hpp"
#include "files.hpp"
#include "shard.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

namespace fs = std::filesystem;

class zarr_store : public store {
 public:
  zarr_store(const file_name& name, const fs::path& root, zarr_metadata metadata, file_use use)
      : files(
            {name, root, metadata.has_prefix && metadata.separator == '/'},
            [this](index_t number) { return key_of(whole(number)); }, use),
        name_(name),
        metadata_(std::move(metadata)) {
    const bool writes = use != file_use::reading;
    describe(metadata_.type, metadata_.shape);
    attributes = std::move(metadata_.attributes);
    cf = metadata_.cf;
    for (int k = 0; k < rank; ++k) {
      order[metadata_.axes[k]] = k;
      extent[k] = metadata_.shape[metadata_.axes[k]];
      chunk[k] = metadata_.chunks[metadata_.axes[k]];
    }
    if (writes && metadata_.shard)
      name.refuse("has shards, which are only read; open it with const elements");
    bound_ = chunk_bytes();
    // Each codec writes to the half of `work` that its input is not in. A checksum needs no buffer
    // of its own, unless it comes first.
    int buffers = writes && metadata_.swapped ? 1 : 0;
    for (const byte_codec& c : metadata_.codecs) {
      with_path_in_errors(name, "", [&] { check_available(c, writes); });
      bound_ = encoded_bound(bound_);
      if (c.kind != byte_codec::crc32c || buffers == 0) ++buffers;
    }
    work_bytes = lesser(buffers, 2) * bound_;
  }

  index_t read(const chunk_box& box, char* to, char* work) override {
    const std::unique_ptr<input_file> in = files.open_chunk(box.chunk);
    const auto decode_chunk = [&]() -> index_t {
      const std::optional<byte_range> range =
          metadata_.shard ? find_in_shard(*in, box) : byte_range{0, in->size()};
      if (!range) return -1;
      read_chunk(*in, *range, byte_span(to, chunk_bytes()), work);
      return range->size;
    };
    const index_t moved =
        in ? with_path_in_errors(name_, "chunk " + key_of(box) + ": ", decode_chunk) : -1;
    files.check_read(box.chunk, in.get());
    if (moved < 0) repeat_element(to, metadata_.fill.data(), size, product(chunk, rank));
    return greater<index_t>(moved, 0);
  }

  index_t write(const chunk_box& box, char* from, char* work) override {
    const byte_span bytes =
        with_path_in_errors(name_, "cannot write chunk " + key_of(box) + ": ",
                            [&] { return encoded(box, byte_span(from, chunk_bytes()), work); });
    files.write_chunk(box.chunk, bytes);
    return std::ssize(bytes);
  }

  void commit() override {
    // This needs a new thread: at exit, this thread's thread_local compressor is already destroyed.
    if (lacks_zero_chunks_) {
      std::async(std::launch::async, [this, labels = innermost_label] {
        const inherited_labels as_caller(labels);
        write_zero_chunks();
      }).get();
    }
    files.commit();
  }
  void publish() override { files.publish(); }
  void remove_hidden_files() override { files.remove_hidden_files(); }
  fs::path draft_path() const override { return files.draft_path(); }

  /// A created array must start as zeros, but in version 2 its fill value is not 0. After this
  /// call, chunks without a file read as zeros, and the first commit writes a file for each.
  void start_as_zeros() {
    metadata_.fill = {};
    lacks_zero_chunks_ = true;
  }

  zarr_files files;

 private:
  /// `verified_` is emptied at this size, so that it does not grow with the array.
  static constexpr std::size_t most_verified = 1024;

  void write_zero_chunks() {
    std::vector<char> room;
    byte_span zeros;
    for (index_t number = 0; number < chunk_count(); ++number) {
      if (files.was_written(number)) continue;
      if (room.empty()) {
        room.resize(chunk_bytes() + work_bytes);
        zeros = encoded(whole(number), byte_span(room.data(), chunk_bytes()),
                        room.data() + chunk_bytes());
      }
      files.write_chunk(number, zeros);
    }
    lacks_zero_chunks_ = false;
  }

  /// The path under the root of the file that holds a chunk, such as "c/0/1" or "0.1".
  std::string key_of(const chunk_box& box) const {
    std::string key = metadata_.has_prefix ? "c" : rank == 0 ? "0" : "";
    for (int k = 0; k < rank; ++k) {
      if (!key.empty()) key += metadata_.separator;
      key += std::to_string(box.offset[order[k]] /
                            (metadata_.shard ? metadata_.shard->shape[k] : metadata_.chunks[k]));
    }
    return key;
  }

  std::optional<byte_range> find_in_shard(const input_file& in, const chunk_box& box) {
    const shard_layout& layout =
        metadata_.shard.value();  // NOLINT(bugprone-unchecked-optional-access)
    const shard_index index(in, layout);
    std::unique_lock hold(lock_);
    if (!verified_.contains(in.path())) {
      hold.unlock();
      index.verify();
      hold.lock();
      if (verified_.size() == most_verified) verified_.clear();
      verified_.insert(in.path());
    }
    hold.unlock();
    index_t number = 0;
    for (const int k : layout.axes) {
      const index_t count = layout.shape[k] / metadata_.chunks[k];
      number = number * count + box.offset[order[k]] / metadata_.chunks[k] % count;
    }
    return index.find(number);
  }

  /// The half of `work` that does not hold `bytes`.
  byte_span other_half(byte_span bytes, char* work) const {
    return {bytes.data() == work ? work + bound_ : work, static_cast<std::size_t>(bound_)};
  }

  void read_chunk(const input_file& in, byte_range range, byte_span to, char* work) const {
    const auto refuse_size = [&](index_t bytes) {
      throw io_error(message(bytes < std::ssize(to) ? "is truncated: it " : "", "holds ", bytes,
                             " bytes, but a chunk has ", std::ssize(to))
                         .c_str());
    };
    if (range.size > bound_ && metadata_.codecs.empty()) refuse_size(range.size);
    if (range.size > bound_) {
      throw io_error(message("has ", range.size, " bytes, but the limit for an encoded chunk of ",
                             std::ssize(to), " is ", bound_)
                         .c_str());
    }
    byte_span bytes(metadata_.codecs.empty() ? to.data() : work, range.size);
    in.read(bytes.data(), range.offset, range.size);
    for (auto c = metadata_.codecs.rbegin(); c != metadata_.codecs.rend(); ++c) {
      try {
        bytes = decode(*c, bytes, c + 1 == metadata_.codecs.rend() ? to : other_half(bytes, work));
      } catch (const io_error& cause) {
        throw io_error(std::string("is damaged or truncated: ") + cause.what());
      }
    }
    if (bytes.size() != to.size()) refuse_size(std::ssize(bytes));
    if (bytes.data() != to.data()) std::ranges::copy(bytes, to.begin());
    make_native(type, metadata_.swapped, to.data(), product(chunk, rank));
  }

  /// Encodes the chunk in `bytes`, and returns the result. Elements beyond the array's edge first
  /// get the fill value, which a program that later enlarges the array expects there.
  byte_span encoded(const chunk_box& box, byte_span bytes, char* work) const {
    index_t end = 0;
    const auto fill_to = [&](index_t start, index_t, index_t length) {
      repeat_element(bytes.data() + end * size, metadata_.fill.data(), size, start - end);
      end = start + length;
    };
    for_each_run(rank, box.shape, chunk, chunk, fill_to);
    fill_to(product(chunk, rank), 0, 0);
    char* const own = bytes.data();
    if (metadata_.swapped) {
      bytes = {work, std::ranges::copy(bytes, work).out};
      swap_bytes(type, work, product(chunk, rank));
    }
    for (const byte_codec& c : metadata_.codecs) {
      const bool in_place = c.kind == byte_codec::crc32c && bytes.data() != own;
      bytes =
          encode(c, bytes, in_place ? byte_span(bytes.data(), bound_) : other_half(bytes, work));
    }
    return bytes;
  }

  file_name name_;
  zarr_metadata metadata_;
  index_t bound_ = 0;  // the most bytes of a chunk at any step of its encoding
  std::atomic<bool> lacks_zero_chunks_ = false;
  std::mutex lock_;
  std::set<fs::path> verified_;  // the shards whose index has passed its checksum
};

/// A store for the draft in the directory `hidden`, whose metadata is already written.
std::unique_ptr<zarr_store> draft_store(const file_name& at, const fs::path& hidden, file_use use) {
  const load_options as_stored{.decode_cf = false};
  const open_request there{{at.call(), hidden}, {}, 0, true, as_stored, 0};
  return std::make_unique<zarr_store>(at, hidden, find_zarr_array(there).metadata, use);
}

}  // namespace

fs::path array_path(const open_request& request) {
  fs::path path = resolved(request);
  std::error_code unknown;
  if (!fs::is_directory(path, unknown)) return path;
  return resolved({request.call(), path / fs::path(request.options.variable).relative_path()});
}

fs::path locked_file_of(const fs::path& array) {
  std::error_code unknown;
  return fs::is_directory(array, unknown) ? metadata_file_in(array) : array;
}

store_ptr open_zarr(const open_request& request) {
  // Try again if the array is replaced between reading its metadata and locking it.
  for (;;) {
    const fs::path root = array_path(request);
    const file_version as_read = file_version::at(metadata_file_in(root));
    zarr_array found = find_zarr_array(request);
    open_request own = request;
    static_cast<file_name&>(own) = found.name;
    own.check_shape(found.metadata.type, found.metadata.shape);
    auto result = std::make_unique<zarr_store>(own, root, std::move(found.metadata), request.use());
    result->is_shared = request.options.shared;
    if (result->files.open_existing(as_read, request.options.shared)) return result;
  }
}

store_ptr join_zarr(const file_name& at, const fs::path& hidden) {
  if (!path_exists(hidden)) at.refuse("is not on a file system that all ranks share");
  auto result = draft_store(at, hidden, file_use::saving);
  result->files.open_draft(nullptr, {});
  return result;
}

store_ptr create_zarr(const file_name& at, dtype type, const chunk_grid& like,
                      const create_options& options, file_use use) {
  const std::size_t names = options.dimension_names.size();
  if (names != 0 && std::cmp_not_equal(names, like.rank)) {
    fail<shape_error>(at.call(), ": there are ", std::ssize(options.dimension_names),
                      " dimension names for ", like.rank, " axes");
  }
  undo_interrupted_swap(at, resolved(at));
  options.overwrite ? check_replaceable(at) : refuse_existing(at);
  writer_lock replaced(at, metadata_file_in(at.path()), use);
  auto hidden = std::make_unique<draft_directory>(at, options.overwrite);
  at.check(::mkdir(hidden->path().c_str(), 0777) == 0);
  write_new_metadata(at, hidden->path(), type, like, options);
  auto result = draft_store(at, hidden->path(), use);
  if (use == file_use::creating && metadata_file_in(hidden->path()).filename() == ".zarray")
    result->start_as_zeros();
  result->files.open_draft(std::move(hidden), std::move(replaced));
  return result;
}

}  // namespace strata::inline STRATA_ABI::detail
