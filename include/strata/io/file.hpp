// Thin wrappers of POSIX files that throw io_error with the path. `replacement_file` writes a file
// so that a failure leaves the old one.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>

#include "../core/error.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A path, and the name of the public call that uses it. Error messages start with both.
class file_name {
 public:
  file_name(const char* call, std::filesystem::path path) : call_(call), path_(std::move(path)) {}

  const char* call() const { return call_; }
  const std::filesystem::path& path() const { return path_; }

  /// Throws io_error with the message "call: path: cause".
  [[noreturn]] void refuse(const std::string& cause) const {
    throw io_error(call_ + (": " + path_.string()) + ": " + cause);
  }

  /// Throws io_error with the text for errno, unless the last system call succeeded.
  void check(bool succeeded) const {
    if (!succeeded) refuse(std::generic_category().message(errno));
  }

 private:
  const char* call_;
  std::filesystem::path path_;
};

/// Calls `work`. Parsers and codecs know no path, so their io_error gives only the cause. This
/// function throws such an error again as "call: path: " + context + cause.
template <class Work>
auto with_path_in_errors(const file_name& name, const std::string& context, const Work& work) {
  try {
    return work();
  } catch (const io_error& cause) {
    if (std::string_view(cause.what()).starts_with(name.call() + std::string(": "))) throw;
    name.refuse(context + cause.what());
  }
}

/// The absolute path of a file, without symbolic links or a trailing slash.
inline std::filesystem::path resolved(const file_name& name) {
  if (name.path().empty()) name.refuse("the path is empty");
  std::error_code problem;
  std::filesystem::path path = std::filesystem::absolute(name.path(), problem);
  if (!problem) path = std::filesystem::weakly_canonical(path, problem);
  if (problem) name.refuse(problem.message());
  return path.has_filename() ? path : path.parent_path();
}

/// Makes the entries of a directory durable, so that a new or renamed file survives a power cut.
inline void sync_directory(const file_name& name, const std::filesystem::path& directory) {
  const int descriptor =
      ::open(directory.empty() ? "." : directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0 && errno == EACCES) return;  // we may not list it, so we cannot sync it
  name.check(descriptor >= 0);
  const int failure = ::fsync(descriptor) == 0 ? 0 : errno;
  ::close(descriptor);
  errno = failure;
  name.check(failure == 0 || failure == EINVAL);  // some file systems do not sync directories
}

inline index_t nanoseconds_in(const timespec& time) {
  return time.tv_sec * index_t{1'000'000'000} + time.tv_nsec;
}

/// The identity, size and modification time of a file. Replacing or writing the file changes them.
struct file_version {
  file_version() = default;
  explicit file_version(const struct stat& status)
      : device(status.st_dev),
        inode(status.st_ino),
        size(status.st_size),
        modified(nanoseconds_in(status.st_mtim)) {}

  /// The version of the file that is now at `path`, or all zeros if there is none.
  static file_version at(const std::filesystem::path& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? file_version(status) : file_version();
  }

  bool operator==(const file_version&) const = default;
  bool is_same_file(const file_version& other) const {
    return device == other.device && inode == other.inode;
  }

  /// Throws io_error unless `now` is still this version of the file.
  void check_unchanged(const file_name& name, const file_version& now) const {
    if (!is_same_file(now)) name.refuse("was moved, deleted or replaced while it was open");
    if (now != *this) name.refuse("was changed by another writer while it was open");
  }

  dev_t device = 0;
  ino_t inode = 0;
  index_t size = 0;
  index_t modified = 0;  // in nanoseconds
};

/// An open file. Several threads may read and write it at once. Members throw io_error.
class file : public file_name {
 public:
  /// Opens the file at `real` with the flags of open(2). Errors show `name`, the user's path.
  file(const file_name& name, const std::filesystem::path& real, int flags) : file_name(name) {
    // Without O_NONBLOCK, opening a pipe would wait for a writer before we could refuse it.
    descriptor_ = ::open(real.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666);
    check(descriptor_ >= 0);
  }

  file(const file&) = delete;
  file& operator=(const file&) = delete;
  ~file() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  void read(char* to, index_t offset, index_t bytes) const {
    for (index_t done = 0; done < bytes;) {
      const ssize_t got = ::pread(descriptor_, to + done, bytes - done, offset + done);
      if (got == 0) refuse("was truncated while it was read");
      check(got > 0 || errno == EINTR);
      done += greater<index_t>(got, 0);
    }
  }

  void write(const char* from, index_t offset, index_t bytes) const {
    for (index_t done = 0; done < bytes;) {
      const ssize_t put = ::pwrite(descriptor_, from + done, bytes - done, offset + done);
      check(put >= 0 || errno == EINTR);
      done += greater<index_t>(put, 0);
    }
  }

  struct stat status() const {
    struct stat now{};
    check(::fstat(descriptor_, &now) == 0);
    return now;
  }
  file_version version() const { return file_version(status()); }

  void resize(index_t bytes) const { check(::ftruncate(descriptor_, bytes) == 0); }
  void sync() const { check(::fsync(descriptor_) == 0); }

 protected:
  using file_name::file_name;

  void check_regular(const struct stat& status) const {
    if (S_ISDIR(status.st_mode)) refuse("is a directory");
    if (!S_ISREG(status.st_mode)) refuse("is not a regular file");
  }

  int descriptor_ = -1;
};

/// Bytes that can be read at any offset: a file, or a member of an archive. Members throw io_error.
class byte_source {  // NOLINT(cppcoreguidelines-special-member-functions): it has no data to copy
 public:
  virtual ~byte_source() = default;
  virtual index_t size() const = 0;
  virtual void read(char* to, index_t offset, index_t bytes) const = 0;
  /// Throws io_error if the bytes have been written to since they were opened.
  virtual void check_unchanged() const = 0;
};

/// A regular file, open for reading.
class input_file : public file, public byte_source {
 public:
  input_file(const char* call, const std::filesystem::path& path)
      : file({call, path}, path, O_RDONLY) {
    const struct stat at_opening = status();
    check_regular(at_opening);
    opened_ = file_version(at_opening);
  }

  index_t size() const override { return opened_.size; }
  void read(char* to, index_t offset, index_t bytes) const override {
    file::read(to, offset, bytes);
  }
  void check_unchanged() const override { opened_.check_unchanged(*this, version()); }

  const file_version& version_at_opening() const { return opened_; }

 private:
  file_version opened_;
};

/// A new file that is written under a hidden name beside its target. `commit` renames it over the
/// target, and the destructor removes it otherwise. The new file gets the old one's permissions. If
/// the path is a symbolic link, the link stays and the file that it points to is replaced.
class replacement_file : public file {
 public:
  replacement_file(const char* call, const std::filesystem::path& path)
      : file(call, path), target_(path) {
    struct stat old{};
    const bool exists = ::stat(path.c_str(), &old) == 0;
    check(exists || errno == ENOENT);  // refuses a cycle of links too
    if (exists) check_regular(old);
    check(!exists || ::access(path.c_str(), W_OK) == 0);
    for (std::error_code not_a_link;;) {
      const auto next = std::filesystem::read_symlink(target_, not_a_link);
      if (not_a_link) break;
      target_ = target_.parent_path() / next;
    }
    for (int attempt = 0; descriptor_ < 0; ++attempt) {
      temporary_ = target_.parent_path() /
                   (".strata-" + std::to_string(::getpid()) + "-" + std::to_string(attempt));
      descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                           exists ? old.st_mode & 0777 : 0666);
      check(descriptor_ >= 0 || errno == EEXIST);
    }
    if (exists) ::fchmod(descriptor_, old.st_mode & 0777);  // undoes the umask, where modes exist
  }

  replacement_file(const replacement_file&) = delete;
  replacement_file& operator=(const replacement_file&) = delete;
  ~replacement_file() {
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }

  void append(const char* from, index_t bytes) {
    write(from, size_, bytes);
    size_ += bytes;
  }

  /// The hidden name of the new file. It is empty once `commit` has renamed the file.
  const std::filesystem::path& temporary_path() const { return temporary_; }

  /// Renames the new file over the target, and returns when its data and its name are durable.
  void commit() {
    sync();
    check(::rename(temporary_.c_str(), target_.c_str()) == 0);
    temporary_.clear();
    sync_directory(*this, target_.parent_path());
  }

 private:
  std::filesystem::path target_, temporary_;
  index_t size_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail
