// Records the paths at which this process has arrays and blocks open, so that a second writer can
// be refused. Also checks that a path's suffix suits the format that is written to it.
#pragma once

#include <map>

#include "../support/fork.hpp"
#include "file_lock.hpp"

namespace strata::inline STRATA_ABI::detail {

/// One entry in the process's record of open paths, which lasts as long as this object. Unlike a
/// `writer_lock`, it also covers readers, paths with no file yet, and file systems without locks.
class open_path {
 public:
  open_path() = default;

  /// Throws io_error if the path is in use in a way that would lose someone's data.
  open_path(const file_name& name, file_use use) {
    const std::filesystem::path path = resolved(name);
    auto& all = per_process<record>();
    const posix_mutex::guard guard(all.lock);
    for (auto [at, end] = all.uses.equal_range(path); use != file_use::reading && at != end; ++at) {
      if (const char* const cause = conflict(at->second, use)) name.refuse(cause);
    }
    entry_ = all.uses.emplace(path, use);
    record_ = &all;
  }

  open_path(open_path&& other) noexcept { *this = std::move(other); }
  open_path& operator=(open_path&& other) noexcept {
    std::swap(record_, other.record_);
    std::swap(entry_, other.entry_);
    return *this;
  }
  ~open_path() {
    if (record_ == nullptr) return;
    const posix_mutex::guard guard(record_->lock);
    record_->uses.erase(entry_);
  }

  /// The resolved path, or an empty one for a default-constructed object.
  std::filesystem::path path() const { return record_ != nullptr ? entry_->first : ""; }
  file_use use() const { return record_ != nullptr ? entry_->second : file_use::reading; }

 private:
  struct record {
    posix_mutex lock;
    std::multimap<std::filesystem::path, file_use> uses;
  };

  /// Why the use `wanted` cannot start during the use `present`, or null if it can.
  static const char* conflict(file_use present, file_use wanted) {
    if (present == wanted && (wanted == file_use::sharing || wanted == file_use::saving))
      return nullptr;
    if (wanted == file_use::creating || wanted == file_use::saving)
      return "is open as an array or block, or by a writer, which would be lost; drop that, or use "
             "another path";
    if (present == file_use::reading) return nullptr;
    return "is already open for writing, and those changes or these would be lost; use a copy of "
           "that array, or open both with {.shared = true}";
  }

  record* record_ = nullptr;
  decltype(record::uses)::iterator entry_;
};

/// The suffix of a path in lower case, whether or not a slash ends the path.
inline std::string suffix_of(const std::filesystem::path& path) {
  std::string suffix = (path.has_filename() ? path : path.parent_path()).extension();
  for (char& c : suffix) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return suffix;
}

/// Throws io_error if the path has the suffix of another format. `own` is the suffix of the format
/// that the caller writes.
inline void check_suffix(const file_name& name, const std::string& own) {
  const std::string suffix = suffix_of(name.path());
  for (const char* other : {".nc", ".nc4", ".cdf", ".h5", ".hdf5", ".npz", ".zip"}) {
    if (suffix == other)
      name.refuse(suffix +
                  " files are not written by this call; write a Zarr array or a .npy file, or "
                  "netCDF with st::dataset_writer");
  }
  if (suffix != own && (suffix == ".npy" || suffix == ".zarr"))
    name.refuse("ends in " + suffix + ", but this call writes the " + own + " format");
}

}  // namespace strata::inline STRATA_ABI::detail
