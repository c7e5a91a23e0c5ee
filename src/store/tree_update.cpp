// Commits pending chunk files by a rename or a swap of directories; tree_update.hpp has the method.
#include "tree_update.hpp"

#include "atomic_publish.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

namespace fs = std::filesystem;

/// The twin is kept if it has more files than this for each changed chunk. A smaller one is cheap
/// to build again.
constexpr index_t files_worth_keeping_a_twin = 4;

/// During a swap, this symbolic link in the root names the folder, so `repair_tree` can find it.
constexpr const char* swap_note = ".strata-swap";

/// `root / key`, without the trailing slash that an empty key would give.
fs::path under(const fs::path& root, const fs::path& key) {
  return key.empty() ? root : root / key;
}

/// The folder that the swap note names, if there is a note and it points into the tree.
std::optional<fs::path> noted_folder(const tree_layout& tree) {
  std::error_code absent;
  const fs::path folder = fs::read_symlink(tree.root / swap_note, absent);
  if (absent || !folder.is_relative() || std::ranges::count(folder, "..") > 0) return std::nullopt;
  return tree.root / folder;
}

/// Gives the directory `to` the owner, group and permissions of `from`, as far as we may.
void copy_permissions(const fs::path& from, const fs::path& to) {
  struct stat status{};
  if (::stat(from.c_str(), &status) != 0) return;
  // Only root may give a directory away, and only a member may give it to a group.
  if (::chown(to.c_str(), status.st_uid, status.st_gid) != 0)
    std::ignore = ::chown(to.c_str(), static_cast<uid_t>(-1), status.st_gid);
  ::chmod(to.c_str(), status.st_mode & 07777);
}

/// Makes a hard link, or else a copy: some file systems have no hard links, and Linux refuses links
/// to another user's files.
void link_or_copy(const file_name& name, const fs::path& from, const fs::path& to) {
  if (::link(from.c_str(), to.c_str()) == 0) return;
  name.check(errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS || errno == EMLINK);
  fs::copy_file(from, to);
  fs::last_write_time(to, fs::last_write_time(from));
  file(name, to, O_RDONLY).sync();
}

/// Calls `work`, and turns the errors of std::filesystem into io_error.
template <class Work>
void with_filesystem_errors(const file_name& name, const Work& work) {
  try {
    work();
  } catch (const fs::filesystem_error& cause) {
    name.refuse(cause.path1().string() + ": " + cause.code().message());
  }
}

}  // namespace

void unsynced_directories::add_parents(const fs::path& root, fs::path key) {
  while (!key.empty()) paths_.insert(under(root, key = key.parent_path()));
  if (paths_.size() >= 1024) sync();  // so that the set does not grow with the array
}

void unsynced_directories::sync() {
  for (const fs::path& directory : paths_) {
    if (path_exists(directory)) sync_directory(name_, directory);
  }
  paths_.clear();
}

fs::path tree_layout::work_directory() const {
  return has_chunk_folder ? root / ".strata-update" : hidden_beside(root, "update");
}

void repair_tree(const tree_layout& tree) {
  if (const auto folder = noted_folder(tree)) undo_interrupted_swap(tree.name, *folder);
}

void remove_abandoned_work(const tree_layout& tree) {
  if (const auto folder = noted_folder(tree)) remove_swap_leftover(*folder);
  std::error_code ignored;
  fs::remove(tree.root / swap_note, ignored);
  remove_swap_leftover(tree.root);
  fs::remove_all(tree.work_directory(), ignored);
}

tree_update::tree_update(tree_layout tree, key_function key_of, bool has_other_writers)
    : tree_(std::move(tree)), key_of_(std::move(key_of)), has_other_writers_(has_other_writers) {}

tree_update::~tree_update() {
  if (work_.empty()) return;
  rescue_foreign_files();
  std::error_code ignored;
  fs::remove_all(work_, ignored);
  ::rmdir(work_.parent_path().c_str());  // unless other writers still use it
}

fs::path tree_update::begin_chunk(index_t number) {
  while (work_.empty()) {
    const fs::path common = tree_.work_directory();
    if (::mkdir(common.c_str(), 0777) == 0) {
      copy_permissions(tree_.root, common);
    } else {
      tree_.name.check(errno == EEXIST);
    }
    std::string pattern = common / "XXXXXX";
    if (::mkdtemp(pattern.data()) != nullptr) work_ = pattern;
    // Another writer may just have removed the common directory.
    tree_.name.check(!work_.empty() || (errno == ENOENT && has_other_writers_));
    started_at_ = file_version::at(work_).modified;
  }
  pending_.erase(number);
  return pending_path(number);
}

fs::path tree_update::latest(index_t number) const {
  return pending_.contains(number) ? pending_path(number) : tree_.root / key_of_(number);
}

void tree_update::commit() {
  if (!in_twin_.empty() && may_twin_be_stale()) {
    rescue_foreign_files();
    drop_twin();
  }
  bool keeps_twin = !in_twin_.empty();
  with_filesystem_errors(tree_.name, [&] {
    if (pending_.size() == 1) {
      pending_.for_each([&](index_t number) {
        const fs::path key = key_of_(number);
        fs::create_directories((tree_.root / key).parent_path());
        sync();  // so that noting the directories cannot fail after the rename
        fs::rename(pending_path(number), tree_.root / key);
        unsynced_.add_parents(tree_.root, key);
      });
      return;
    }
    const fs::path folder = deepest_common_folder();
    try {
      if (!is_in_twin(folder)) {
        const bool is_large = build_twin(folder) > files_worth_keeping_a_twin * pending_.size();
        keeps_twin = keeps_twin || (is_large && !has_other_writers_);
      }
      pending_.for_each([&](index_t n) { link_into_twin(pending_path(n), key_of_(n)); });
      swap_with_twin(folder);
    } catch (...) {
      drop_twin();
      throw;
    }
  });
  const chunk_set committed = std::exchange(pending_, {});
  committed.for_each([&](index_t number) { ::unlink(pending_path(number).c_str()); });
  if (in_twin_.empty()) return;
  // Remove the old files only once the swap is durable. Otherwise a power cut could bring back the
  // old folder with some of its files missing.
  try {
    sync();
  } catch (const io_error&) {
    in_twin_.clear();
    throw;
  }
  keeps_twin ? update_twin(committed) : drop_twin();
}

/// Whether another program may have added, replaced or removed a file since the last commit.
bool tree_update::may_twin_be_stale() const {
  // Skip the check if there are many folders and the last commit was a moment ago, since it would
  // take longer than the commits. `rescue_foreign_files` makes up for what this misses.
  const auto count = std::ssize(mirrored_folders_);
  const auto pause = std::chrono::steady_clock::now() - last_commit_;
  if (count > 256 + pending_.size() && pause < count * std::chrono::microseconds(10)) return false;
  return std::ranges::any_of(mirrored_folders_, [&](const std::string& folder) {
    return file_version::at(under(tree_.root, folder)).modified > twin_updated_at_;
  });
}

/// The deepest folder that holds all pending chunks, relative to the root.
fs::path tree_update::deepest_common_folder() const {
  std::optional<std::string> common;
  pending_.for_each([&](index_t number) {
    const std::string key = key_of_(number);
    if (!common) common = key;
    common->erase(std::ranges::mismatch(*common, key).in1, common->end());
  });
  const std::string start = common.value_or("");
  const std::size_t slash = start.rfind('/');
  return slash == std::string::npos ? "" : start.substr(0, slash);
}

bool tree_update::is_in_twin(fs::path key) const {
  while (!key.empty() && !in_twin_.contains(key)) key = key.parent_path();
  return in_twin_.contains(key);
}

/// Builds the twin of a folder from its present files, and returns the number of its entries.
index_t tree_update::build_twin(const fs::path& folder) {
  const fs::path present = under(tree_.root, folder);
  const auto add_folder = [&](const fs::path& key) {
    if (fs::is_symlink(under(tree_.root, key)))
      tree_.name.refuse(key.string() + " is a link to a folder, so it cannot change in one step");
    fs::create_directories(under(twin(), key));
    copy_permissions(under(tree_.root, key), under(twin(), key));
    unsynced_in_twin_.add_parents(twin(), key / "entry");
    mirrored_folders_.insert(key);
  };
  fs::remove_all(under(twin(), folder));
  add_folder(folder);
  index_t files = 0;
  if (fs::exists(present)) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(present)) {
      const fs::path key = entry.path().lexically_relative(tree_.root);
      entry.is_directory() ? add_folder(key) : link_or_copy(tree_.name, entry.path(), twin() / key);
      ++files;
    }
  }
  in_twin_.insert(folder);
  return files;
}

void tree_update::link_into_twin(const fs::path& source, const fs::path& key) {
  const fs::path target = twin() / key;
  if (!fs::remove(target)) fs::create_directories(target.parent_path());
  link_or_copy(tree_.name, source, target);
  unsynced_in_twin_.add_parents(twin(), key);
}

void tree_update::swap_with_twin(const fs::path& folder) {
  const fs::path present = under(tree_.root, folder);
  const fs::path note = tree_.root / swap_note;
  fs::create_directories(present.parent_path());
  unsynced_in_twin_.sync();
  sync();
  if (!folder.empty()) {
    fs::remove(note);
    std::ignore = ::symlink(folder.c_str(), note.c_str());  // not every file system has links
  }
  swap_directories(tree_.name, under(twin(), folder), present);
  ::unlink(note.c_str());
  folder.empty() ? unsynced_.add_parents(present.parent_path(), present.filename())
                 : unsynced_.add_parents(tree_.root, folder);
}

/// After a swap the twin is the old folder. Linking the committed chunks into it makes it current.
void tree_update::update_twin(const chunk_set& committed) noexcept {
  try {
    committed.for_each([&](index_t number) {
      const fs::path key = key_of_(number);
      if (!is_in_twin(key)) return;
      link_into_twin(tree_.root / key, key);
      mirrored_folders_.insert(key.parent_path());
    });
    tree_.name.check(::utimensat(AT_FDCWD, work_.c_str(), nullptr, 0) == 0);
    twin_updated_at_ = file_version::at(work_).modified;
    last_commit_ = std::chrono::steady_clock::now();
  } catch (const std::exception&) {
    drop_twin();  // the commit itself is done, and the next one makes a new twin
  }
}

/// Another program may write a file at a moment that `may_twin_be_stale` misses, and a later swap
/// then moves that file into the twin. This function moves such files back into the tree.
void tree_update::rescue_foreign_files() const try {
  if (in_twin_.empty() || !fs::exists(tree_.root)) return;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(twin())) {
    if (entry.is_directory() || entry.hard_link_count() > 1) continue;
    const fs::path place = tree_.root / entry.path().lexically_relative(twin());
    const index_t newest = greater(started_at_, file_version::at(place).modified);
    if (file_version::at(entry).modified <= newest) continue;
    fs::create_directories(place.parent_path());
    fs::rename(entry.path(), place);
  }
} catch (const fs::filesystem_error&) {  // NOLINT(bugprone-empty-catch): the tree has gone
}

void tree_update::drop_twin() noexcept {
  in_twin_.clear();
  mirrored_folders_.clear();
  std::error_code ignored;
  fs::remove_all(twin(), ignored);
}

}  // namespace strata::inline STRATA_ABI::detail
