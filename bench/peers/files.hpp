// Reading, updating and decompressing files without Strata.
#pragma once

#include <filesystem>

#include "../harness/problem.hpp"

namespace bench {

/// A new directory in $TMPDIR or else /var/tmp, which is removed afterwards.
struct scratch_directory {
  scratch_directory();
  scratch_directory(const scratch_directory&) = delete;
  ~scratch_directory();

  std::filesystem::path path;
};

/// Drops a file from the page cache.
void forget_pages(const std::filesystem::path& path);

/// Reads a file into buffers that are reused, on one thread or with several reads in flight.
void read_file(const std::filesystem::path& path, bool in_parallel);

/// Decompresses the zstd files of a directory on all cores, from memory into buffers that are
/// reused.
contender decompressing(const std::filesystem::path& directory);

/// Keeps that many pieces of 1 MiB of floats in a file without a name, adds 1 to them in each of
/// two passes on all cores, and returns their mean from a third.
double update_through_file(const std::filesystem::path& directory, index_t pieces);

}  // namespace bench
