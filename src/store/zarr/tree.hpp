// The metadata files of a Zarr store, which is a directory or a zip archive of one.
#pragma once

#include "../zip/archive.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A *node* is Zarr's word for an array or a group. Here, a node or a file is named by its path
/// under the store's root. Members throw io_error.
class zarr_tree : public file_name {
 public:
  explicit zarr_tree(const file_name& root);

  bool has(const std::filesystem::path& file) const;
  /// Empty if there is no such file. A file may have at most 16 MiB.
  std::string text_of(const std::filesystem::path& file) const;
  /// The files and folders in a folder.
  std::vector<std::string> entries_in(const std::filesystem::path& folder) const;

  bool is_node(const std::filesystem::path& folder) const {
    return has(folder / "zarr.json") || has(folder / ".zgroup") || has(folder / ".zarray");
  }
  /// The nodes in a group, in order.
  std::vector<std::string> members_of(const std::filesystem::path& group) const;
  /// For messages.
  file_name name_of(const std::filesystem::path& node) const {
    return {call(), node.empty() ? path() : path() / node};
  }

  bool is_zipped() const { return archive_ != nullptr; }
  /// A file of a zipped store, or null if there is no such file.
  std::unique_ptr<byte_source> open_zipped(const std::filesystem::path& file) const {
    return archive_->open(prefix_ + file.string());
  }

 private:
  std::shared_ptr<zip_archive> archive_;
  std::string prefix_;  // of the archive's members, if it holds the store's directory itself
};

}  // namespace strata::inline STRATA_ABI::detail
