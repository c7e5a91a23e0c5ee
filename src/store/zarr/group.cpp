// Edits the consolidated metadata of the groups above a Zarr array; group.hpp has the method.
#include "group.hpp"

#include "metadata/document.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

namespace fs = std::filesystem;

/// The file of a group that holds the consolidated metadata, if it has any.
fs::path consolidated_file_of(const fs::path& group) {
  return group / (is_zarr3_node(group) ? "zarr.json" : ".zmetadata");
}

bool has_group_above(const fs::path& path) {
  return path.has_relative_path() && zarr_group_version(path.parent_path()) != 0;
}

/// The object that maps members' paths to their metadata, or null if there is none.
json* entries_in(json& document) {
  json* holder = &document;
  if (document.contains("consolidated_metadata")) holder = &document["consolidated_metadata"];
  return member(*holder, "metadata").is_object() ? &(*holder)["metadata"] : nullptr;
}

/// Writes and syncs a replacement for a file, so that only the rename in `commit` remains.
std::unique_ptr<replacement_file> prepared(const file_name& name, const fs::path& path,
                                           const std::string& text) {
  auto out = std::make_unique<replacement_file>(name.call(), path);
  out->append(text.data(), std::ssize(text));
  out->sync();
  return out;
}

}  // namespace

bool is_in_xarray_group(const file_name& name, const fs::path& array) {
  if (!has_group_above(array)) return false;
  json document = read_document(name, consolidated_file_of(array.parent_path()));
  const json* const entries = entries_in(document);
  if (entries == nullptr) return is_in_xarray_group(name, array.parent_path());
  int arrays = 0, named = 0;
  for (const auto& [key, value] : entries->items()) {
    arrays += key.ends_with("/.zarray") || member(value, "node_type") == "array" ? 1 : 0;
    const bool has_names = value.contains("_ARRAY_DIMENSIONS") ||
                           value.contains("dimension_names") ||
                           member(value, "shape") == json::array();
    named += has_names ? 1 : 0;
  }
  return arrays > 0 && named >= arrays;
}

/// One group above the array, which is locked for as long as this object lives.
class consolidated_groups::group : non_copyable {
 public:
  group(file_name name, const fs::path& directory)
      : name_(std::move(name)),
        lock_path_(directory / ".strata-lock"),
        path_(consolidated_file_of(directory)) {
    // The group's own files get replaced, so the lock is on a separate file. Each holder removes
    // that file when it is done, so try again if the file that we locked has lost its name.
    while (::access(directory.c_str(), W_OK) == 0) {
      lock_.emplace(name_, lock_path_, O_RDWR | O_CREAT)
          .lock(lock_file::exclusive, lock_byte::commit);
      if (lock_->version().is_same_file(file_version::at(lock_path_))) break;
    }
  }

  ~group() {
    if (lock_) ::unlink(lock_path_.c_str());
  }

  /// Removes the group's consolidated metadata if putting `replacement` at `key` would make it
  /// wrong. Prepares both the old and the updated file, for `restore` and `finish`.
  void withdraw(const std::string& key, const fs::path& replacement) {
    json document = read_document(name_, path_);
    json* const entries = entries_in(document);
    if (entries == nullptr) return;
    const bool is_version_2 = path_.filename() == ".zmetadata";
    const std::string parent = fs::path(key).parent_path();
    if (!parent.empty() && !entries->contains(is_version_2 ? parent + "/.zgroup" : parent)) return;

    const json before = *entries;
    const auto copy_entry = [&](const std::string& entry, const char* file) {
      const json metadata = read_document(name_, replacement / file);
      metadata.is_null() ? void(entries->erase(entry)) : void((*entries)[entry] = metadata);
    };
    if (is_version_2) {
      copy_entry(key + "/.zarray", ".zarray");
      copy_entry(key + "/.zattrs", ".zattrs");
    } else {
      copy_entry(key, "zarr.json");
    }
    if (*entries == before) return;

    auto updated = prepared(name_, path_, document_text(name_, document));
    old_ = prepared(name_, path_, read_metadata_text(name_, path_));
    if (is_version_2) {
      name_.check(::unlink(path_.c_str()) == 0);
      sync_directory(name_, path_.parent_path());
    } else {
      document.erase("consolidated_metadata");
      prepared(name_, path_, document_text(name_, document))->commit();
    }
    new_ = std::move(updated);
  }

  void restore() const {
    if (old_) old_->commit();
  }
  void finish() const {
    if (new_) new_->commit();
  }

 private:
  file_name name_;
  fs::path lock_path_, path_;
  std::optional<lock_file> lock_;
  std::unique_ptr<replacement_file> old_, new_;
};

consolidated_groups::consolidated_groups() = default;

consolidated_groups::consolidated_groups(const file_name& name, const fs::path& target,
                                         const fs::path& replacement)
    : consolidated_groups() {
  for (fs::path at = target; has_group_above(at);) {
    at = at.parent_path();
    groups_.push_back(std::make_unique<group>(name, at));
    groups_.back()->withdraw(target.lexically_relative(at), replacement);
  }
}

consolidated_groups::~consolidated_groups() {
  try {
    for (const auto& each : groups_) {
      if (!is_replaced_) each->restore();
    }
  } catch (const io_error&) {  // NOLINT(bugprone-empty-catch): a group is valid without the copy
  }
}

void consolidated_groups::finish() {
  for (const auto& each : groups_) each->finish();
}

}  // namespace strata::inline STRATA_ABI::detail
