// Lets one thread at a time call libnetcdf, and keeps the few most recently used files open.
#pragma once

#include <netcdf.h>
#include <pthread.h>

#include <mutex>

#include "hdf5.hpp"

namespace strata_netcdf {

/// A `file_version`, repeated here because that type differs between libstrata's two halves.
struct file_key {
  dev_t device = 0;
  ino_t inode = 0;
  std::int64_t size = 0, modified = 0;

  bool operator==(const file_key&) const = default;
};

struct open_file {
  file_key key;
  int id = -1;                  // libnetcdf's
  hdf5_id hdf5 = -1;            // negative for a classic file, and where HDF5 cannot be reached
  int* close_status = nullptr;  // for a file that is written: gets the first failure to close it
};

/// Holds the process's lock on libnetcdf, which is not thread-safe. A thread may call libnetcdf, or
/// the static members here, only while it holds a session. All arrays share the open files, and any
/// session may close one to make room for another.
class session {
 public:
  session() { begin(); }
  session(const session&) = delete;
  session& operator=(const session&) = delete;
  ~session() { end(); }

  /// Returns the open file and makes it the most recently used, or returns null.
  static const open_file* find(const file_key& key) {
    open_file* const last = files_.data() + count_;
    open_file* const found = std::ranges::find(files_.data(), last, key, &open_file::key);
    if (found == last) return nullptr;
    std::rotate(files_.data(), found, found + 1);
    return files_.data();
  }

  /// Opens a file that `find` did not find, and returns libnetcdf's status. With `close_status`, it
  /// is opened for writing. With `creates`, it is a new netCDF-4 file.
  static int open(const char* path, const file_key& key, int* close_status = nullptr,
                  bool creates = false) {
    // If an older version of the file were still open, HDF5 would reuse its stale metadata.
    close(key.device, key.inode);
    if (count_ == most_open) close(files_[--count_]);
    open_file opened{key, -1, -1, close_status};
    const std::vector<hdf5_id> before = hdf5_files();
    const int status = without_cache([&] {
      return creates ? nc_create(path, NC_NETCDF4 | NC_CLOBBER, &opened.id)
                     : nc_open(path, close_status != nullptr ? NC_WRITE : NC_NOWRITE, &opened.id);
    });
    if (status != NC_NOERR) return status;
    for (const hdf5_id id : hdf5_files()) {
      if (std::ranges::count(before, id) == 0) opened.hdf5 = id;
    }
    files_[count_++] = opened;
    return NC_NOERR;
  }

  /// Closes whichever version of a file is open.
  static void close(dev_t device, ino_t inode) {
    for (int k = 0; k < count_; ++k) {
      if (files_[k].key.device != device || files_[k].key.inode != inode) continue;
      close(files_[k]);
      std::copy(files_.begin() + k + 1, files_.begin() + count_, files_.begin() + k);
      --count_;
      return;
    }
  }

 private:
  /// An open file takes a descriptor and about 1 MB, which no budget counts.
  static constexpr int most_open = 8;

  static void begin() {
    lock_.lock();
    // HDF5 prints errors, even those that libnetcdf expects, unless each thread tells it not to.
    if (hdf5().are_found) hdf5().set_error_printer(0, nullptr, nullptr);
  }

  static void end() {
    // Errors left with a thread keep HDF5 from shutting down at exit.
    if (hdf5().are_found) hdf5().clear_errors(0);
    lock_.unlock();
  }

  static void close(const open_file& file) {
    const int status = nc_close(file.id);
    if (file.close_status != nullptr && *file.close_status == NC_NOERR) *file.close_status = status;
  }

  /// Opens a file without HDF5's chunk cache, since Strata's own cache holds the chunks.
  template <class Open>
  static int without_cache(const Open& open_it) {
    std::size_t bytes = 0;
    std::size_t slots = 0;
    float preemption = 0;
    const bool has_cache =
        nc_initialize() == NC_NOERR && nc_get_chunk_cache(&bytes, &slots, &preemption) == NC_NOERR;
    if (has_cache) nc_set_chunk_cache(1, 1, 1);
    const int status = open_it();
    if (has_cache) nc_set_chunk_cache(bytes, slots, preemption);
    return status;
  }

  /// A child must not inherit the library in mid-call, nor share a file's position and lock with
  /// its parent. So `fork` waits for the session in progress, and closes the files.
  static void before_fork() {
    lock_.lock();
    while (count_ > 0) close(files_[--count_]);
  }
  static void after_fork() { lock_.unlock(); }

  // None of these has a destructor that does anything, so arrays may outlive `main`.
  static inline std::mutex lock_;
  static inline std::array<open_file, most_open> files_;  // the most recently used first
  static inline int count_ = 0;
  [[gnu::used]] static inline const int watches_forks_ =
      pthread_atfork(before_fork, after_fork, after_fork);
};

}  // namespace strata_netcdf
