// The stores for a Zarr array in a directory, which leaves its files to zarr_files, and for one in
// a zip archive.
#include <future>

#include "chunk_store.hpp"
#include "directory.hpp"
#include "files.hpp"
#include "metadata/create.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

namespace fs = std::filesystem;

class zarr_store : public zarr_chunk_store {
 public:
  zarr_store(const file_name& name, const fs::path& root, zarr_metadata metadata, file_use use)
      : zarr_chunk_store(name, std::move(metadata), use != file_use::reading),
        files(
            {name, root, metadata_.has_prefix && metadata_.separator == '/'},
            [this](index_t number) { return key_of(whole(number)); }, use) {}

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
  std::unique_ptr<byte_source> open_chunk(const chunk_box& box) override {
    return files.open_chunk(box.chunk);
  }
  void check_read(const chunk_box& box, const byte_source* in) override {
    files.check_read(box.chunk, static_cast<const input_file*>(in));
  }
  void write_chunk(const chunk_box& box, byte_span bytes) override {
    files.write_chunk(box.chunk, bytes);
  }

  void write_zero_chunks() {
    std::vector<char> room;
    byte_span zeros;
    for (index_t number = 0; number < chunk_count(); ++number) {
      if (files.was_written(number)) continue;
      if (room.empty()) {
        room.resize(chunk_bytes() + work_bytes);
        zeros = file_for(whole(number), room.data(), room.data() + chunk_bytes());
      }
      files.write_chunk(number, zeros);
    }
    lacks_zero_chunks_ = false;
  }

  std::atomic<bool> lacks_zero_chunks_ = false;
};

class zipped_zarr_store : public zarr_chunk_store {
 public:
  zipped_zarr_store(const zarr_tree& tree, zarr_array found)
      : zarr_chunk_store(tree.name_of(found.node), std::move(found.metadata), false),
        tree_(tree),
        node_(std::move(found.node)) {}

 private:
  std::unique_ptr<byte_source> open_chunk(const chunk_box& box) override {
    return tree_.open_zipped(node_ / key_of(box));
  }

  zarr_tree tree_;
  fs::path node_;
};

/// A store for the draft in the directory `hidden`, whose metadata is already written.
std::unique_ptr<zarr_store> draft_store(const file_name& at, const fs::path& hidden, file_use use) {
  zarr_array found = find_zarr_array(zarr_tree({at.call(), hidden}), {.decode_cf = false});
  return std::make_unique<zarr_store>(at, hidden, std::move(found.metadata), use);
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
    const zarr_tree tree(request);
    zarr_array found = find_zarr_array(tree, request.options);
    open_request own = request;
    static_cast<file_name&>(own) = tree.name_of(found.node);
    own.check_shape(found.metadata.type, found.metadata.shape);
    if (tree.is_zipped()) {
      if (request.writes)
        request.refuse("is a zip archive, which is only read; open it with const elements");
      return std::make_unique<zipped_zarr_store>(tree, std::move(found));
    }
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
  make_missing_groups(at);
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
