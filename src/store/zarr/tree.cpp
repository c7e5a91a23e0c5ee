// Finds and reads the metadata files of a Zarr store, in a directory or in a zip archive.
#include "tree.hpp"

#include <set>

#include "directory.hpp"

namespace strata::inline STRATA_ABI::detail {

namespace fs = std::filesystem;

zarr_tree::zarr_tree(const file_name& root) : file_name(root) {
  struct stat status{};
  check(::stat(path().c_str(), &status) == 0);
  if (S_ISDIR(status.st_mode)) {
    check(::access(path().c_str(), X_OK) == 0);
    return;
  }
  if (!S_ISREG(status.st_mode) || !is_zip_archive(input_file(call(), path())))
    refuse("is not a directory or a zip archive, as a Zarr store is");
  archive_ = std::make_shared<zip_archive>(root);
  // `zip -r` puts the store's directory into the archive, with all those above it.
  for (std::vector<std::string> inside; !is_node(""); prefix_ += inside[0] + '/') {
    inside = entries_in("");
    std::erase_if(
        inside, [](const std::string& name) { return name == "__MACOSX" || name == ".DS_Store"; });
    if (inside.size() != 1) refuse("is a zip archive, but not one of a Zarr store");
  }
}

bool zarr_tree::has(const fs::path& file) const {
  return archive_ ? archive_->members().contains(prefix_ + file.string())
                  : path_exists(path() / file);
}

std::string zarr_tree::text_of(const fs::path& file) const {
  if (!archive_) return read_metadata_text(*this, path() / file);
  const std::unique_ptr<byte_source> in = open_zipped(file);
  return in ? read_metadata_text(name_of(file), *in) : "";
}

std::vector<std::string> zarr_tree::entries_in(const fs::path& folder) const {
  std::set<std::string> names;
  if (archive_) {
    const std::string start = prefix_ + (folder / "").string();
    const auto& members = archive_->members();
    for (auto at = members.lower_bound(start); at != members.end() && at->first.starts_with(start);
         ++at)
      names.insert(
          at->first.substr(start.size(), at->first.find('/', start.size()) - start.size()));
  } else {
    std::error_code problem;
    for (fs::directory_iterator at(path() / folder, problem), end; !problem && at != end;
         at.increment(problem))
      names.insert(at->path().filename());
    if (problem) name_of(folder).refuse("cannot be listed: " + problem.message());
  }
  return {names.begin(), names.end()};
}

std::vector<std::string> zarr_tree::members_of(const fs::path& group) const {
  std::vector<std::string> names = entries_in(group);
  std::erase_if(names, [&](const std::string& name) {
    return name.empty() || name == "." || name == ".." || is_hidden_work(name) ||
           !is_node(group / name);
  });
  return names;
}

}  // namespace strata::inline STRATA_ABI::detail
