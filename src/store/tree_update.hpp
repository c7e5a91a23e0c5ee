// Changes many chunk files of a directory tree in one step, as any reader of the tree sees it.
//
// New chunks are first *staged* in a hidden work directory. A commit of one chunk is a rename. For
// more, it takes the deepest directory that holds them all, and makes a *twin* of it from hard
// links: to the staged chunks, and to the present files for the rest. It then swaps the two. A twin
// that took long to make is kept up to date for the next commit, so that a long series of commits
// takes time in proportion to the chunks that change.
#pragma once

#include <chrono>
#include <set>

#include "chunk_set.hpp"
#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Directories whose names have changed and are not yet durable.
class unsynced_directories {
 public:
  explicit unsynced_directories(file_name name) : name_(std::move(name)) {}

  /// Notes every directory from `root` down to the one that holds `root / key`.
  void add_parents(const std::filesystem::path& root, std::filesystem::path key);
  void sync();

 private:
  file_name name_;
  std::set<std::filesystem::path> paths_;
};

/// Where the files of a tree lie, and where its work directory may.
struct tree_layout {
  file_name name;  // for errors
  std::filesystem::path root;
  /// Whether all chunks lie in one folder of the root. Then the root is never swapped, and so can
  /// hold the work directory. Otherwise that lies beside the root.
  bool has_chunk_folder;

  std::filesystem::path work_directory() const;
};

/// Undoes the swap of a folder that a kill cut in two. No commit may be under way.
void repair_tree(const tree_layout& tree);
/// Removes what killed writers left. There may be no other writer.
void remove_abandoned_work(const tree_layout& tree);

/// One thread at a time may use it. What is not committed is dropped with it.
class tree_update : non_copyable {
 public:
  using key_function = std::function<std::string(index_t)>;

  /// `key_of` gives a chunk's path under the root. With other writers, no twin is kept.
  tree_update(tree_layout tree, key_function key_of, bool has_other_writers);
  ~tree_update();

  /// Where to write a chunk. It counts as staged from `finish_staging` on.
  std::filesystem::path begin_staging(index_t number);
  void finish_staging(index_t number) { staged_.insert(number); }

  /// The file with the latest elements of a chunk, which need not exist.
  std::filesystem::path latest(index_t number) const;

  bool has_staged() const { return staged_.size() > 0; }

  /// Puts all staged chunks in place, or throws io_error and keeps them staged.
  void commit();
  /// Makes the last commit durable.
  void sync() { unsynced_.sync(); }

 private:
  std::filesystem::path staged_path(index_t number) const { return work_ / std::to_string(number); }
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
  std::filesystem::path work_;  // this writer's own; empty until a chunk is staged
  index_t started_at_ = 0;      // when that was made, by the file system's clock
  chunk_set staged_;
  std::set<std::filesystem::path> in_twin_;  // the folders whose twins are complete
  std::set<std::string> mirrored_folders_;   // those, and all folders in them
  index_t twin_updated_at_ = 0;              // by the file system's clock
  std::chrono::steady_clock::time_point last_commit_;
  unsynced_directories unsynced_{tree_.name}, unsynced_in_twin_{tree_.name};
};

}  // namespace strata::inline STRATA_ABI::detail
