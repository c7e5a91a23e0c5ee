// A new file or directory under a hidden name, until it is complete.
#pragma once

#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Makes the names in a directory durable.
void sync_directory(const file_name& name, const std::filesystem::path& directory);

/// A path without links or a trailing slash, which does not depend on the working directory.
std::filesystem::path resolved(const file_name& name);

/// Refuses a path at which there is anything, even a broken link.
void refuse_existing(const file_name& name);

/// A hidden directory beside a target, in which what is to replace the target is made. It is
/// removed with what it holds, which after `publish` is whatever was replaced.
class draft : immobile {
 public:
  explicit draft(const file_name& target);
  ~draft();

  /// Where the file or directory is to be made.
  std::filesystem::path path() const { return directory_ / "new"; }
  const std::filesystem::path& target() const { return target_; }

  /// Puts it at the target in one step, with the permissions of what was there.
  void publish(bool may_replace) const;

 private:
  file_name name_;
  std::filesystem::path target_, directory_;
};

}  // namespace strata::inline STRATA_ABI::detail
