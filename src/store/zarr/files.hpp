// The file handling of one open Zarr array: finding each chunk's latest file, committing changes,
// and detecting changes by other programs. zarr.cpp does the encoding and decoding.
#pragma once

#include <mutex>
#include <shared_mutex>

#include "../atomic_publish.hpp"
#include "../codecs/codecs.hpp"
#include "../tree_update.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Several threads may use different chunks at once. Members throw io_error.
class zarr_files : non_copyable {
 public:
  /// `key_of` gives a chunk's path under the root.
  zarr_files(tree_layout tree, tree_update::key_function key_of, file_use use);

  // Call one of these two before any other member.

  /// Opens a published array. Returns false if its metadata file is no longer the version
  /// `as_read`, and the caller must then start again.
  bool open_existing(const file_version& as_read, bool is_shared);
  /// Opens a draft. Nobody reads it yet, so its chunks are written in place. `own` is null if
  /// another process will publish it. `on_replaced` locks the array that the draft will replace.
  void open_draft(std::unique_ptr<draft_directory> own, writer_lock on_replaced);

  /// Opens the latest file of a chunk. Returns null if the chunk has no file.
  std::unique_ptr<input_file> open_chunk(index_t number);
  /// Call this after reading a chunk from `in`, or with null for an absent chunk. Throws io_error
  /// if another writer may have changed the chunk since the array was opened.
  void check_read(index_t number, const input_file* in);

  /// Writes an encoded chunk durably. Outside a draft, the chunk is pending until the next commit.
  void write_chunk(index_t number, byte_span bytes);
  bool was_written(index_t number);

  // These four have the contracts that store.hpp gives.

  void commit();
  void publish();
  void remove_hidden_files();
  std::filesystem::path draft_path() const;

 private:
  void check_metadata() const;
  void stamp_metadata(const file& metadata);
  void check_not_modified(const struct stat& status, index_t since);
  void publish_draft();

  tree_layout tree_;
  const tree_update::key_function key_of_;
  const file_use use_;
  bool is_shared_ = false, is_draft_ = false;
  std::filesystem::path metadata_;
  file_version version_;                      // of the metadata
  bool had_chunk_folder_ = false;             // at opening
  index_t opened_at_ = 0, committed_at_ = 0;  // in nanoseconds
  index_t clock_lead_ = 0;                    // of the file system's clock over ours
  std::once_flag clock_is_known_;
  writer_lock lock_, lock_on_replaced_;
  std::unique_ptr<draft_directory> draft_;

  mutable std::shared_mutex commit_lock_;  // reads and writes share it; a commit has it alone
  std::mutex bookkeeping_lock_;            // guards what follows, between commits
  std::optional<tree_update> update_;      // empty for a reader and for a draft
  unsynced_directories unsynced_{tree_.name};
  chunk_set written_;
};

}  // namespace strata::inline STRATA_ABI::detail
