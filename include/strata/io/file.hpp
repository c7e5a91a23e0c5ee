// Reading a file, and replacing one so that a failure leaves the old.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>
#include <system_error>

#include "../core/error.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A path whose errors name it and the call.
class file_name {
 public:
  file_name(const char* call, std::filesystem::path path) : call_(call), path_(std::move(path)) {}

  const char* call() const { return call_; }
  const std::filesystem::path& path() const { return path_; }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw io_error(call_ + (": " + path_.string()) + ": " + cause);
  }

  /// For a system call, which has set errno if it failed.
  void check(bool succeeded) const {
    if (!succeeded) refuse(std::generic_category().message(errno));
  }

 private:
  const char* call_;
  std::filesystem::path path_;
};

/// What tells one state of a file from another: replacing or rewriting the file changes it.
struct file_version {
  file_version() = default;
  explicit file_version(const struct stat& status)
      : device(status.st_dev),
        inode(status.st_ino),
        size(status.st_size),
        modified(status.st_mtim.tv_sec * index_t{1'000'000'000} + status.st_mtim.tv_nsec) {}

  /// That of what is now at a path, or the default one if nothing is there.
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

/// An open file. Any threads may read and write it at once.
class file : public file_name {
 public:
  file(const file&) = delete;
  file& operator=(const file&) = delete;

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

  /// Refuses a file that has lost its name, since what is written to it is lost.
  void check_linked() const {
    struct stat status{};
    check(::fstat(descriptor_, &status) == 0);
    if (status.st_nlink == 0) refuse("was deleted or replaced while it was open");
  }

  void resize(index_t bytes) const { check(::ftruncate(descriptor_, bytes) == 0); }
  void sync() const { check(::fsync(descriptor_) == 0); }

 protected:
  using file_name::file_name;
  ~file() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  void check_regular(const struct stat& status) const {
    if (S_ISDIR(status.st_mode)) refuse("is a directory");
    if (!S_ISREG(status.st_mode)) refuse("is not a regular file");
  }

  int descriptor_ = -1;
};

class input_file : public file {
 public:
  input_file(const char* call, const std::filesystem::path& path, bool updates = false)
      : file(call, path) {
    // O_NONBLOCK lets a pipe be refused, where opening it would wait for a writer.
    descriptor_ = ::open(path.c_str(), (updates ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK);
    struct stat status{};
    check(descriptor_ >= 0 && ::fstat(descriptor_, &status) == 0);
    check_regular(status);
    size_ = status.st_size;
  }

  index_t size() const { return size_; }

 private:
  index_t size_ = 0;
};

/// Writes beside the target, which `commit` replaces in one step. Links and permissions are kept.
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

  void commit() {
    sync();
    check(::rename(temporary_.c_str(), target_.c_str()) == 0);
    temporary_.clear();
  }

 private:
  std::filesystem::path target_, temporary_;
  index_t size_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail
