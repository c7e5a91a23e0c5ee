#include "files.hpp"

#include <fcntl.h>
#include <omp.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <stdexcept>

namespace bench {

namespace fs = std::filesystem;

scratch_directory::scratch_directory() {
  const char* const given = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe)
  std::string pattern = fs::path(given != nullptr ? given : "/var/tmp") / "strata-bench-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  path = pattern;
}

scratch_directory::~scratch_directory() {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

void forget_pages(const fs::path& path) {
  const int file = open(path.c_str(), O_RDONLY);
  const bool forgot = file >= 0 && posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0;
  close(file);
  if (!forgot) throw std::runtime_error("cannot drop the pages of " + path.string());
}

void read_file(const fs::path& path, bool in_parallel) {
  constexpr index_t piece = 8 << 20;
  const auto size = static_cast<index_t>(fs::file_size(path));
  const int file = open(path.c_str(), O_RDONLY);
  index_t got = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : got) \
    num_threads(in_parallel ? omp_get_max_threads() + 2 : 1)
  for (index_t offset = 0; offset < size; offset += piece) {
    thread_local std::vector<char> buffer(piece);
    got += pread(file, buffer.data(), piece, offset);
  }
  close(file);
  if (got != size) throw std::runtime_error("cannot read " + path.string());
}

contender decompressing(const fs::path& directory) {
  const auto frames = std::make_shared<std::vector<std::string>>();
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    std::string& frame = frames->emplace_back(entry.file_size(), '\0');
    std::ifstream(entry.path(), std::ios::binary).read(frame.data(), std::ssize(frame));
  }
  return {"decompressing alone", [frames] {
            unsigned failures = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : failures)
            for (const std::string& frame : *frames) {
              thread_local std::vector<char> buffer;
              buffer.resize(ZSTD_getFrameContentSize(frame.data(), frame.size()));
              failures += ZSTD_isError(
                  ZSTD_decompress(buffer.data(), buffer.size(), frame.data(), frame.size()));
            }
            if (failures > 0) throw std::runtime_error("zstd cannot decompress a chunk");
          }};
}

double update_through_file(const fs::path& directory, index_t pieces) {
  constexpr index_t piece = 1 << 20;
  constexpr index_t count = piece / sizeof(float);
  const int file = open(directory.c_str(), O_TMPFILE | O_RDWR, 0600);
  index_t moved = 0;
  double sum = 0;
  for (int pass = 0; pass < 3; ++pass) {
#pragma omp parallel for schedule(dynamic) reduction(+ : moved, sum)
    for (index_t k = 0; k < pieces; ++k) {
      thread_local std::vector<float> buffer(count);
      float* const values = buffer.data();
      if (pass == 0) std::ranges::fill(buffer, 0.0F);
      if (pass > 0) moved += pread(file, values, piece, k * piece);
      if (pass < 2) {
        for (index_t i = 0; i < count; ++i) values[i] += 1;
        moved += pwrite(file, values, piece, k * piece);
      } else {
#pragma omp simd reduction(+ : sum)
        for (index_t i = 0; i < count; ++i) sum += values[i];
      }
    }
  }
  close(file);
  if (moved != 4 * pieces * piece) throw std::runtime_error("cannot use " + directory.string());
  return sum / double(pieces * count);
}

}  // namespace bench
