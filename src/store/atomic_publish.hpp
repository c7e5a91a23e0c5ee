// Builds a new array under a hidden name (a *draft*), and then renames it to its real name in one
// step (*publishes* it). So readers see the old array or the new one, never a mix.
#pragma once

#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Throws io_error if there is anything at the path, even a broken symbolic link.
void refuse_existing(const file_name& name);

/// Throws io_error unless the path is free or has a regular file that we may write.
void check_replaceable_file(const file_name& at, const std::filesystem::path& real);

/// The path ".strata-<purpose>-<file name>" in the same directory as `path`.
std::filesystem::path hidden_beside(const std::filesystem::path& path, const std::string& purpose);

/// Moves the directory `fresh` to `target`, and the old `target`, if there is one, to `fresh`.
///
/// Network file systems cannot exchange two directories in one step. There the old directory is
/// first moved aside, so a process that is killed at that moment leaves nothing at `target`.
void swap_directories(const file_name& name, const std::filesystem::path& fresh,
                      const std::filesystem::path& target);
/// If such a kill left nothing at `target`, moves the old directory back.
void undo_interrupted_swap(const file_name& name, const std::filesystem::path& target);
/// If the kill came after the new directory was in place, removes the old directory.
void remove_swap_leftover(const std::filesystem::path& target);

/// A hidden directory beside `target`, which holds a draft. The destructor removes the directory
/// with its contents: the draft, or after `publish` the directory that the draft replaced.
class draft_directory : non_copyable {
 public:
  draft_directory(const file_name& target, bool may_replace);
  ~draft_directory();

  /// The path at which the caller makes the draft, as a file or a directory.
  std::filesystem::path path() const { return directory_ / "new"; }
  const std::filesystem::path& target() const { return target_; }
  bool may_replace() const { return may_replace_; }

  /// Renames the draft to the target, and gives it the permissions of what it replaces. The caller
  /// must then sync the target's parent directory.
  void publish() const;

 private:
  file_name name_;
  std::filesystem::path target_, directory_;
  bool may_replace_;
};

}  // namespace strata::inline STRATA_ABI::detail
