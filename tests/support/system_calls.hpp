// Replaces system calls in a test program, which includes this once.
//
// Four variables change what the system calls do:
//   KILL_AT=n     kills the process before its nth rename or sync
//   NO_EXCHANGE   makes the file system refuse flags to rename, as NFS does
//   NO_LINKS      makes it refuse hard links
//   SHOW_SYNCS    prints the path of each file or directory that is synced
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <iostream>

// NOLINTBEGIN(concurrency-mt-unsafe, misc-definitions-in-headers): the environment is only read
namespace {

void count_step() {
  static const char* const kill_at = std::getenv("KILL_AT");
  static std::atomic<int> steps = 0;
  if (kill_at != nullptr && ++steps == std::stoi(kill_at)) std::raise(SIGKILL);
}

int refuse_with(int cause) {
  errno = cause;
  return -1;
}

}  // namespace

extern "C" {
int renameat2(int from_folder, const char* from, int to_folder, const char* to,
              unsigned flags) noexcept {
  if (flags != 0 && std::getenv("NO_EXCHANGE") != nullptr) return refuse_with(EINVAL);
  count_step();
  return static_cast<int>(syscall(SYS_renameat2, from_folder, from, to_folder, to, flags));
}
int rename(const char* from, const char* to) noexcept {
  return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}
int link(const char* from, const char* to) noexcept {
  if (std::getenv("NO_LINKS") != nullptr) return refuse_with(EPERM);
  return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}
/// A kill loses nothing that the system has, so the sync itself is only announced.
int fsync(int descriptor) {
  count_step();
  if (std::getenv("SHOW_SYNCS") != nullptr)
    std::cout
        << std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor)).string()
        << '\n';
  return 0;
}
}

// NOLINTEND(concurrency-mt-unsafe, misc-definitions-in-headers)
