// Renames new files and directories into place, and recovers from a swap that was cut off.
#include "atomic_publish.hpp"

namespace strata::inline STRATA_ABI::detail {

namespace fs = std::filesystem;

namespace {

/// Whether there is anything at the path, even a broken symbolic link.
bool is_taken(const fs::path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0;
}

/// Calls renameat2. Returns false if the file system does not support the flag.
bool rename_with_flag(const file_name& name, const fs::path& from, const fs::path& to,
                      unsigned flag) {
  if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flag) == 0) return true;
  name.check(errno == EINVAL || errno == ENOSYS);
  return false;
}

void rename_to_free_path(const file_name& name, const fs::path& from, const fs::path& to) {
  if (!rename_with_flag(name, from, to, RENAME_NOREPLACE))
    name.check(::rename(from.c_str(), to.c_str()) == 0);
}

}  // namespace

void refuse_existing(const file_name& name) {
  if (is_taken(resolved(name))) name.refuse("exists; {.overwrite = true} replaces it");
}

void check_replaceable_file(const file_name& at, const fs::path& real) {
  struct stat old{};
  if (::stat(real.c_str(), &old) != 0) return;
  if (!S_ISREG(old.st_mode)) at.refuse("exists, and is not a regular file");
  at.check(::access(real.c_str(), W_OK) == 0);
}

fs::path hidden_beside(const fs::path& path, const std::string& purpose) {
  std::string name = path.filename();
  if (name.size() > 200) name = std::to_string(std::hash<std::string>()(name));  // 255 is the limit
  return path.parent_path() / (".strata-" + purpose + "-" + name);
}

void swap_directories(const file_name& name, const fs::path& fresh, const fs::path& target) {
  if (!is_taken(target)) return rename_to_free_path(name, fresh, target);
  if (rename_with_flag(name, fresh, target, RENAME_EXCHANGE)) return;
  const fs::path aside = hidden_beside(target, "old");
  remove_swap_leftover(target);
  name.check(::rename(target.c_str(), aside.c_str()) == 0);
  if (::rename(fresh.c_str(), target.c_str()) != 0) {
    const int failure = errno;
    ::rename(aside.c_str(), target.c_str());
    name.refuse(std::generic_category().message(failure));
  }
  if (::rename(aside.c_str(), fresh.c_str()) != 0) remove_swap_leftover(target);
}

void undo_interrupted_swap(const file_name& name, const fs::path& target) {
  const fs::path aside = hidden_beside(target, "old");
  if (is_taken(target) || !is_taken(aside)) return;
  if (::rename(aside.c_str(), target.c_str()) == 0 || is_taken(target)) return;
  name.refuse("an update was cut off, and " + aside.string() + " cannot be renamed back to " +
              target.filename().string() + "; open it once as a user who may write there");
}

void remove_swap_leftover(const fs::path& target) {
  std::error_code ignored;
  if (is_taken(target)) fs::remove_all(hidden_beside(target, "old"), ignored);
}

draft_directory::draft_directory(const file_name& target, bool may_replace)
    : name_(target), target_(resolved(target)), may_replace_(may_replace) {
  std::string pattern = target_.parent_path() / ".strata-XXXXXX";
  name_.check(::mkdtemp(pattern.data()) != nullptr);
  directory_ = pattern;
}

draft_directory::~draft_directory() {
  std::error_code ignored;
  fs::remove_all(directory_, ignored);
}

void draft_directory::publish() const {
  if (!may_replace_ && is_taken(target_))
    name_.refuse("exists, since another program has made it meanwhile");
  struct stat old{};
  if (::stat(target_.c_str(), &old) != 0) return rename_to_free_path(name_, path(), target_);
  ::chmod(path().c_str(), old.st_mode & 07777);
  if (S_ISDIR(old.st_mode)) return swap_directories(name_, path(), target_);
  name_.check(::rename(path().c_str(), target_.c_str()) == 0);
}

}  // namespace strata::inline STRATA_ABI::detail
