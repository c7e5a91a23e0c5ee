// A new file or directory under a hidden name, and putting it in place in one step.
#pragma once

#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Refuses a path at which there is anything, even a broken link.
void refuse_existing(const file_name& name);

/// The path of a hidden entry beside `path`, named after it and `purpose`.
std::filesystem::path hidden_beside(const std::filesystem::path& path, const std::string& purpose);

/// Puts the directory `fresh` at `target`, and what was there, if anything, at `fresh`.
///
/// Network file systems cannot do this in one step. There the old directory is first moved aside,
/// and after a kill at that moment `undo_cut_swap` brings it back.
void swap_directories(const file_name& name, const std::filesystem::path& fresh,
                      const std::filesystem::path& target);
void undo_cut_swap(const file_name& name, const std::filesystem::path& target);
/// Removes an old directory that a kill left aside after the new one was in place.
void remove_swap_leftover(const std::filesystem::path& target);

/// A hidden directory beside a target, in which what is to replace the target is made. It is
/// removed with what it holds, which after `publish` is whatever was replaced.
class draft : non_copyable {
 public:
  draft(const file_name& target, bool may_replace);
  ~draft();

  /// Where the file or directory is to be made.
  std::filesystem::path path() const { return directory_ / "new"; }
  const std::filesystem::path& target() const { return target_; }
  bool may_replace() const { return may_replace_; }

  /// Puts it at the target, with the permissions of what was there. The caller then syncs the
  /// target's directory.
  void publish() const;

 private:
  file_name name_;
  std::filesystem::path target_, directory_;
  bool may_replace_;
};

}  // namespace strata::inline STRATA_ABI::detail
