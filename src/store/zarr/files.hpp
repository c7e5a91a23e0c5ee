// The files of one open Zarr array: where each chunk's latest bytes are, when changes become part
// of the array, and whether someone else has changed it.
#pragma once

#include <mutex>
#include <shared_mutex>

#include "../atomic_publish.hpp"
#include "../tree_update.hpp"
#include "codecs.hpp"

namespace strata::inline STRATA_ABI::detail {

/// zarr.json or .zarray. Locks lie on it, and each commit gives it a new time.
std::filesystem::path metadata_file_in(const std::filesystem::path& directory);

/// Any threads may use different chunks at once. Members throw io_error.
class zarr_files : non_copyable {
 public:
  /// `key_of` gives a chunk's path under the root.
  zarr_files(tree_layout tree, tree_update::key_function key_of, file_use use);

  // One of these follows.

  /// For an array that is in its place. Returns false if its metadata is no longer `as_read`.
  bool open_existing(const file_version& as_read, bool is_shared);
  /// For a new array, whose chunks go straight to their places. `own` is null if another process
  /// is to publish it.
  void open_draft(std::unique_ptr<draft> own, writer_lock on_replaced);

  /// Null if the chunk has no file.
  std::unique_ptr<input_file> open_chunk(index_t number);
  /// Throws if what was just read from that file may belong to another version of the array.
  void check_read(index_t number, const input_file* in);

  void write_chunk(index_t number, byte_span bytes);
  bool was_written(index_t number);

  // These are as for `store`.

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
  std::unique_ptr<draft> draft_;

  mutable std::shared_mutex commit_lock_;  // reads and writes share it; a commit has it alone
  std::mutex bookkeeping_lock_;            // guards what follows, between commits
  std::optional<tree_update> update_;
  unsynced_directories unsynced_{tree_.name};
  chunk_set written_;
};

}  // namespace strata::inline STRATA_ABI::detail
