// Replaces many chunk files of a directory tree, such as a Zarr array, so that readers see all of
// the changes or none.
//
// A new chunk is first written to a hidden work directory, where it is *pending*. Committing one
// chunk is a rename. To commit more, take the deepest folder that holds them all, and build a
// *twin* of it from hard links: to the pending chunks, and to the present files for the rest. Then
// swap the folder and its twin. A large twin is kept up to date for the next commit, so that a long
// series of commits takes time in proportion to the chunks that change.
//
// A *key* is a path relative to the root of the tree, such as "c/0/1".
#pragma once

#include <chrono>
#include <set>

#include "chunk_set.hpp"
#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Collects the directories whose entries have changed, so that each is synced only once.
class unsynced_directories {
 public:
  explicit unsynced_directories(file_name name) : name_(std::move(name)) {}

  /// Adds every directory from `root` down to the parent of `root / key`.
  void add_parents(const std::filesystem::path& root, std::filesystem::path key);
  void sync();

 private:
  file_name name_;
  std::set<std::filesystem::path> paths_;
};

/// The root of a tree, and the place of its work directory.
struct tree_layout {
  file_name name;  // for errors
  std::filesystem::path root;
  /// Whether all chunks lie in one folder of the root, such as Zarr 3's "c". Then the root is never
  /// swapped, so the work directory can be inside it. Otherwise that directory is beside the root.
  bool has_chunk_folder;

  std::filesystem::path work_directory() const;
};

/// Restores a folder if a writer was killed halfway through swapping it. No commit may be running.
void repair_tree(const tree_layout& tree);
/// Removes the hidden files of writers that were killed. The caller must be the only writer.
void remove_abandoned_work(const tree_layout& tree);

/// One writer's pending chunks, which the destructor discards. It is not thread-safe.
class tree_update : non_copyable {
 public:
  using key_function = std::function<std::string(index_t)>;

  /// `key_of` gives the key of a chunk number. With other writers, no twin is kept.
  tree_update(tree_layout tree, key_function key_of, bool has_other_writers);
  ~tree_update();

  /// Returns the path to write a chunk to. Once `finish_chunk` is called, the chunk is pending.
  std::filesystem::path begin_chunk(index_t number);
  void finish_chunk(index_t number) { pending_.insert(number); }

  /// The path of a chunk's pending file, or else of its file in the tree, which need not exist.
  std::filesystem::path latest(index_t number) const;

  bool has_pending() const { return pending_.size() > 0; }

  /// Puts all pending chunks in place, or throws io_error and keeps them pending.
  void commit();
  /// Makes the last commit durable.
  void sync() { unsynced_.sync(); }

 private:
  std::filesystem::path pending_path(index_t number) const {
    return work_ / std::to_string(number);
  }
  std::filesystem::path twin() const { return work_ / "twin"; }

  std::filesystem::path deepest_common_folder() const;
  bool may_twin_be_stale() const;
  bool is_in_twin(std::filesystem::path key) const;
  index_t build_twin(const std::filesystem::path& folder);
  void link_into_twin(const std::filesystem::path& source, const std::filesystem::path& key);
  void swap_with_twin(const std::filesystem::path& folder);
  void update_twin(const chunk_set& committed) noexcept;
  void rescue_foreign_files() const;
  void drop_twin() noexcept;

  tree_layout tree_;
  key_function key_of_;
  bool has_other_writers_;
  std::filesystem::path work_;  // this writer's work directory; empty until the first chunk
  index_t started_at_ = 0;      // when `work_` was made, by the file system's clock
  chunk_set pending_;
  std::set<std::filesystem::path> in_twin_;  // the folders whose twins are complete
  std::set<std::string> mirrored_folders_;   // those folders, and all folders in them
  index_t twin_updated_at_ = 0;              // by the file system's clock
  std::chrono::steady_clock::time_point last_commit_;
  unsynced_directories unsynced_{tree_.name}, unsynced_in_twin_{tree_.name};
};

}  // namespace strata::inline STRATA_ABI::detail
