// Advisory file locks, which stop two writers of one array from losing each other's changes. They
// work within one process and between processes.
#pragma once

#include <sys/mman.h>

#include <utility>

#include "../support/ref_ptr.hpp"
#include "file.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The purpose for which a program has opened an array's path.
enum class file_use {
  reading,
  updating,  // changing the array, as its only writer
  sharing,   // changing the array, while other writers change other chunks
  creating,  // cache.create: replacing the array, and then updating the new one
  saving     // save: replacing the array, and no more
};

/// Each kind of lock is a lock on one byte of the file. These bytes lie far beyond the end of any
/// file, because some network file systems refuse to read bytes that are locked.
namespace lock_byte {
inline constexpr index_t updaters = index_t{1} << 62;  // held by writers that change the array
inline constexpr index_t replacers = updaters + 1;     // held by writers that replace the array
inline constexpr index_t commit = updaters + 2;        // held while a commit is under way
inline constexpr index_t unfinished = updaters + 3;    // held while a shared .npy file is updated
inline constexpr index_t first_chunk = updaters + 4;   // one for each chunk of a shared array
}  // namespace lock_byte

/// A file that is opened in order to lock bytes of it. The locks belong to this object rather than
/// to the process, and the system drops them however the process ends.
class lock_file : public file {
 public:
  enum mode : short { shared = F_RDLCK, exclusive = F_WRLCK };

  /// Exclusive locks need `O_RDWR` among the flags.
  lock_file(const file_name& name, const std::filesystem::path& real, int flags)
      : file(name, real, flags) {}

  /// Unlocks first. Just closing would leave the locks with a forked child that has the descriptor.
  ~lock_file() {
    if (descriptor_ >= 0) request(F_OFD_SETLK, F_UNLCK, 0, 0);
  }

  /// Locks `count` bytes from `first` on. Returns false if another holder's lock conflicts.
  bool try_lock(mode wanted, index_t first, index_t count = 1) {
    return succeeds(F_OFD_SETLK, wanted, first, count);
  }

  /// Locks one byte, and waits for the holders of conflicting locks.
  void lock(mode wanted, index_t byte) { succeeds(F_OFD_SETLKW, wanted, byte, 1); }

  bool is_locked_by_another(index_t byte) const {
    struct flock range = range_of(F_WRLCK, byte, 1);
    return ::fcntl(descriptor_, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
  }

  /// False if a request has found that the file system has no locks. Such requests succeed.
  bool has_locks() const { return has_locks_; }

  /// Closes the descriptor, and returns a mapping of the file that keeps the locks alive in its
  /// place. Returns null, and changes nothing, if the file cannot be mapped.
  void* hand_locks_to_mapping() {
    void* const mapping = ::mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, descriptor_, 0);
    if (mapping == MAP_FAILED) return nullptr;
    ::madvise(mapping, 1, MADV_DONTFORK);
    ::close(std::exchange(descriptor_, -1));
    return mapping;
  }

 private:
  static struct flock range_of(short type, index_t first, index_t count) {
    struct flock range{};
    range.l_type = type;
    range.l_whence = SEEK_SET;
    range.l_start = first;
    range.l_len = count;
    return range;
  }

  bool request(int command, short type, index_t first, index_t count) const {
    struct flock range = range_of(type, first, count);
    return ::fcntl(descriptor_, command, &range) == 0;
  }

  bool succeeds(int command, mode wanted, index_t first, index_t count) {
    while (!request(command, wanted, first, count)) {
      if (errno == EINTR) continue;
      if (errno == EAGAIN || errno == EACCES) return false;
      check(errno == ENOLCK || errno == ENOSYS || errno == EOPNOTSUPP || errno == EINVAL);
      has_locks_ = false;
      break;
    }
    return true;
  }

  bool has_locks_ = true;
};

/// The lock that a writer holds for as long as it has an array open: on the .npy file, or on the
/// metadata file of a Zarr array. It needs no file descriptor, so a process can hold thousands.
///
/// Several `sharing` writers may hold it together, and so may several `saving` writers. An
/// `updating` or `creating` writer holds it alone. Copies of a writer_lock share one lock.
class writer_lock {
 public:
  writer_lock() = default;

  /// Throws io_error if another writer holds a conflicting lock. Locks nothing for a reader, or if
  /// there is no file at `real`.
  writer_lock(const file_name& name, const std::filesystem::path& real, file_use use) {
    // If the file is replaced between opening and locking it, try again with the new file.
    while (use != file_use::reading && ::access(real.c_str(), R_OK) == 0) {
      const bool is_exclusive = use == file_use::updating || use == file_use::creating;
      ref_ptr<holder> taken(new holder(name, real, is_exclusive ? O_RDWR : O_RDONLY));
      if (!try_lock(taken->file, use))
        name.refuse("is open for writing elsewhere, and those changes or these would be lost");
      if (use == file_use::sharing && !taken->file.has_locks())
        name.refuse("is on a file system without locks, which {.shared = true} needs");
      if (!taken->file.version().is_same_file(file_version::at(real))) continue;
      taken->mapping = taken->file.hand_locks_to_mapping();
      held_ = std::move(taken);
      return;
    }
  }

 private:
  struct holder : ref_counted {
    holder(const file_name& name, const std::filesystem::path& real, int flags)
        : file(name, real, flags) {}
    ~holder() override {
      if (mapping != nullptr) ::munmap(mapping, 1);
    }

    lock_file file;
    void* mapping = nullptr;
  };

  static bool try_lock(lock_file& f, file_use use) {
    if (use == file_use::updating || use == file_use::creating)
      return f.try_lock(lock_file::exclusive, lock_byte::updaters, 2);
    const bool shares = use == file_use::sharing;
    return f.try_lock(lock_file::shared, shares ? lock_byte::updaters : lock_byte::replacers) &&
           !f.is_locked_by_another(shares ? lock_byte::replacers : lock_byte::updaters);
  }

  ref_ptr<holder> held_;
};

}  // namespace strata::inline STRATA_ABI::detail
