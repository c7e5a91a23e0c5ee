#include "draft.hpp"

namespace strata::inline STRATA_ABI::detail {

namespace fs = std::filesystem;

void sync_directory(const file_name& name, const fs::path& directory) {
  const int descriptor = ::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  name.check(descriptor >= 0);
  const int failure = ::fsync(descriptor) == 0 ? 0 : errno;
  ::close(descriptor);
  errno = failure;
  name.check(failure == 0 || failure == EINVAL);  // some file systems have no need
}

fs::path resolved(const file_name& name) {
  if (name.path().empty()) name.refuse("the path is empty");
  std::error_code problem;
  fs::path path = fs::absolute(name.path(), problem);
  if (!problem) path = fs::weakly_canonical(path, problem);
  if (problem) name.refuse(problem.message());
  return path.has_filename() ? path : path.parent_path();
}

void refuse_existing(const file_name& name) {
  struct stat status{};
  if (::lstat(resolved(name).c_str(), &status) == 0)
    name.refuse("exists; {.overwrite = true} replaces an array");
}

draft::draft(const file_name& target) : name_(target), target_(resolved(target)) {
  std::string pattern = target_.parent_path() / ".strata-XXXXXX";
  name_.check(::mkdtemp(pattern.data()) != nullptr);
  directory_ = pattern;
}

draft::~draft() {
  std::error_code ignored;
  fs::remove_all(directory_, ignored);
}

void draft::publish(bool may_replace) const {
  if (!may_replace) refuse_existing(name_);
  struct stat old{};
  const bool exists = ::stat(target_.c_str(), &old) == 0;
  if (exists) ::chmod(path().c_str(), old.st_mode & 07777);
  const auto rename = [&](unsigned flags) {
    return ::renameat2(AT_FDCWD, path().c_str(), AT_FDCWD, target_.c_str(), flags) == 0;
  };
  if (!rename(exists ? RENAME_EXCHANGE : RENAME_NOREPLACE)) {
    // Network file systems take neither flag.
    name_.check(errno == EINVAL || errno == ENOSYS);
    const fs::path aside = directory_ / "old";
    const bool moves_aside = exists && S_ISDIR(old.st_mode);
    name_.check(!moves_aside || ::rename(target_.c_str(), aside.c_str()) == 0);
    if (!rename(0)) {
      const int failure = errno;
      if (moves_aside) ::rename(aside.c_str(), target_.c_str());
      name_.refuse(std::generic_category().message(failure));
    }
  }
  sync_directory(name_, target_.parent_path());
}

}  // namespace strata::inline STRATA_ABI::detail
