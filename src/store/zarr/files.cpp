// Reads, writes and commits the chunk files of an open Zarr array, and detects other writers.
#include "files.hpp"

#include "directory.hpp"
#include "group.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

namespace fs = std::filesystem;

index_t nanoseconds_now() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  return nanoseconds_in(now);
}

/// How far a file server's clock is ahead of ours, in nanoseconds. It creates a file to find out,
/// and returns 0 if it may not.
index_t clock_lead_in(const fs::path& directory) {
  std::string pattern = directory / ".strata-XXXXXX";
  const int descriptor = ::mkostemp(pattern.data(), O_CLOEXEC);
  if (descriptor < 0) return 0;
  ::close(descriptor);
  const index_t lead = file_version::at(pattern).modified - nanoseconds_now();
  ::unlink(pattern.c_str());
  constexpr index_t longest_tick = 10'000'000;
  return lead > 0 ? lead + longest_tick : 0;
}

}  // namespace

zarr_files::zarr_files(tree_layout tree, tree_update::key_function key_of, file_use use)
    : tree_(std::move(tree)),
      key_of_(std::move(key_of)),
      use_(use),
      metadata_(metadata_file_in(tree_.root)) {}

bool zarr_files::open_existing(const file_version& as_read, bool is_shared) {
  is_shared_ = is_shared;
  lock_ = {tree_.name, metadata_, use_};
  lock_file metadata(tree_.name, metadata_, O_RDONLY);
  metadata.lock(lock_file::shared, lock_byte::commit);
  version_ = metadata.version();
  if (!version_.is_same_file(as_read)) return false;
  repair_tree(tree_);
  opened_at_ = greater(nanoseconds_now(), nanoseconds_in(metadata.status().st_ctim));
  had_chunk_folder_ = path_exists(tree_.root / "c");
  if (use_ == file_use::reading) return true;

  tree_.name.check(::access(tree_.root.c_str(), W_OK) == 0);
  if (::access(tree_.work_directory().parent_path().c_str(), W_OK) != 0)
    tree_.name.refuse("can be updated in one step only if the directory above it is writable");
  if (!is_shared_) remove_abandoned_work(tree_);
  update_.emplace(tree_, key_of_, is_shared_);
  return true;
}

void zarr_files::open_draft(std::unique_ptr<draft_directory> own, writer_lock on_replaced) {
  is_draft_ = true;
  draft_ = std::move(own);
  lock_on_replaced_ = std::move(on_replaced);
  version_ = file_version::at(metadata_);
  if (draft_) lock_ = {tree_.name, metadata_, use_};
}

/// Throws io_error if the array was replaced, or if another Strata writer has committed to it.
void zarr_files::check_metadata() const {
  file_version now = file_version::at(metadata_);
  if (is_shared_ || is_draft_) now.modified = version_.modified;
  version_.check_unchanged(tree_.name, now);
}

std::unique_ptr<input_file> zarr_files::open_chunk(index_t number) {
  const std::shared_lock beside_others(commit_lock_);
  check_metadata();
  // Wait for other writers' commits. While one swaps a folder, the chunks in it may seem absent.
  std::optional<lock_file> others;
  if (is_shared_)
    others.emplace(tree_.name, metadata_, O_RDONLY).lock(lock_file::shared, lock_byte::commit);
  std::unique_lock hold(bookkeeping_lock_);
  const fs::path path = update_ ? update_->latest(number) : tree_.root / key_of_(number);
  hold.unlock();
  if (is_shared_) repair_tree(tree_);
  if (!path_exists(path) && errno == ENOENT) return nullptr;
  return std::make_unique<input_file>(tree_.name.call(), path);
}

void zarr_files::check_read(index_t number, const input_file* in) {
  const std::shared_lock beside_others(commit_lock_);
  check_metadata();
  if (is_shared_ || is_draft_ || was_written(number)) return;
  if (in != nullptr) return check_not_modified(in->status(), opened_at_);
  // Other programs delete the file of a chunk that holds only the fill value. So for an absent
  // chunk, check the time of the nearest folder that exists.
  struct stat status{};
  fs::path folder = fs::path(key_of_(number)).parent_path();
  while (::stat((tree_.root / folder).c_str(), &status) != 0 && !folder.empty())
    folder = folder.parent_path();
  if (folder.empty() && tree_.has_chunk_folder && !had_chunk_folder_) return;
  check_not_modified(status, greater(opened_at_, committed_at_));
}

/// Throws io_error if a chunk's file or folder was modified after `since`. Other programs leave the
/// metadata alone when they write chunks, so only these times show their changes.
void zarr_files::check_not_modified(const struct stat& status, index_t since) {
  const index_t modified = nanoseconds_in(status.st_mtim);
  const bool is_dated_ahead = modified > nanoseconds_in(status.st_ctim);
  if (modified <= since || is_dated_ahead) return;
  std::call_once(clock_is_known_, [&] { clock_lead_ = clock_lead_in(tree_.root.parent_path()); });
  if (modified > since + clock_lead_)
    tree_.name.refuse("was changed by another writer while it was open");
}

bool zarr_files::was_written(index_t number) {
  const std::scoped_lock hold(bookkeeping_lock_);
  return written_.contains(number);
}

void zarr_files::write_chunk(index_t number, byte_span bytes) {
  const std::shared_lock beside_others(commit_lock_);
  check_metadata();
  const std::string key = key_of_(number);
  const fs::path place = tree_.root / key;
  const file_name name(tree_.name.call(),
                       tree_.name.path().string() + ": cannot write chunk " + key);
  struct stat old{};
  const bool exists = ::stat(place.c_str(), &old) == 0;
  name.check(!exists || ::access(place.c_str(), W_OK) == 0);
  if (exists && !is_shared_ && !is_draft_ && !was_written(number))
    check_not_modified(old, opened_at_);

  std::unique_lock hold(bookkeeping_lock_);
  const fs::path path = update_ ? update_->begin_chunk(number) : place;
  hold.unlock();
  std::error_code problem;
  if (is_draft_ && !exists) fs::create_directories(path.parent_path(), problem);
  if (problem) name.refuse(problem.message());
  const file out(name, path, O_WRONLY | O_CREAT | O_TRUNC);
  if (exists) ::chmod(path.c_str(), old.st_mode & 0777);
  out.write(bytes.data(), 0, std::ssize(bytes));
  out.sync();
  hold.lock();
  written_.insert(number);
  update_ ? update_->finish_chunk(number) : unsynced_.add_parents(tree_.root, key);
}

/// Gives the metadata file a new time, which tells the array's readers that it is changing.
void zarr_files::stamp_metadata(const file& metadata) {
  // An explicit time is sure to differ however coarse the clock is, but only the file's owner may
  // set one. Other users set the current time.
  const index_t time = greater(nanoseconds_now(), metadata.version().modified + 1);
  const timespec times[] = {{0, UTIME_OMIT}, {time / 1'000'000'000, time % 1'000'000'000}};
  tree_.name.check(::utimensat(AT_FDCWD, metadata_.c_str(), times, 0) == 0 ||
                   ::utimensat(AT_FDCWD, metadata_.c_str(), nullptr, 0) == 0);
  version_ = metadata.version();
}

void zarr_files::commit() {
  const std::unique_lock alone(commit_lock_);
  if (is_draft_ && use_ == file_use::creating) publish_draft();
  unsynced_.sync();
  if (!update_) return;
  if (update_->has_pending()) {
    check_metadata();
    lock_file metadata(tree_.name, metadata_, O_RDWR);
    metadata.lock(lock_file::exclusive, lock_byte::commit);
    repair_tree(tree_);
    stamp_metadata(metadata);
    try {
      update_->commit();
    } catch (...) {
      committed_at_ = nanoseconds_now();  // it may have made folders
      throw;
    }
    committed_at_ = nanoseconds_now();
    // Without hard links, swapping the root has replaced the metadata file by a copy. Lock that.
    if (const file_version now = file_version::at(metadata_); !now.is_same_file(version_)) {
      version_ = now;
      lock_ = {tree_.name, metadata_, use_};
    }
  }
  update_->sync();
}

void zarr_files::publish() {
  const std::unique_lock alone(commit_lock_);
  publish_draft();
}

void zarr_files::publish_draft() {
  unsynced_.sync();
  check_metadata();
  const fs::path target = draft_->target();
  if (draft_->may_replace()) check_replaceable({tree_.name.call(), target});
  lock_on_replaced_ = {};
  // Lock the target again, since another program may have replaced it since the draft was begun.
  lock_on_replaced_ = {tree_.name, metadata_file_in(target), use_};
  stamp_metadata(file(tree_.name, metadata_, O_RDONLY));
  consolidated_groups groups(tree_.name, target, tree_.root);
  draft_->publish();

  tree_.root = target;
  metadata_ = target / metadata_.filename();
  is_draft_ = false;
  opened_at_ = nanoseconds_now();
  update_.emplace(tree_, key_of_, false);
  const std::unique_ptr<draft_directory> replaced = std::move(draft_);
  lock_on_replaced_ = {};
  groups.note_replacement();
  unsynced_.add_parents(target.parent_path(), target.filename());
  unsynced_.sync();
  groups.finish();
  if (use_ == file_use::creating) remove_abandoned_work(tree_);
}

void zarr_files::remove_hidden_files() {
  const std::unique_lock alone(commit_lock_);
  if (draft_) lock_ = {};
  draft_.reset();
  if (update_) update_.emplace(tree_, key_of_, is_shared_);
}

fs::path zarr_files::draft_path() const {
  const std::shared_lock beside_others(commit_lock_);
  return is_draft_ ? tree_.root : fs::path();
}

}  // namespace strata::inline STRATA_ABI::detail
