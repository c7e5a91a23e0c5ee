// Helpers of the run-time compilers: reading whole files, telling whether they have changed, and
// reading environment variables.
#pragma once

#include <zlib.h>

#include <optional>
#include <strata/io/file.hpp>

namespace strata::inline STRATA_ABI::detail {

/// Two unrelated checksums and the size. This detects accidental changes, not deliberate ones.
inline std::string digest_of(std::string_view bytes) {
  return std::to_string(std::hash<std::string_view>()(bytes)) + "-" +
         std::to_string(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size())) +
         "-" + std::to_string(bytes.size());
}

inline constexpr index_t largest_source = 256 << 20;

inline std::string read_text(const input_file& in) {
  if (in.size() > largest_source)
    in.refuse("is larger than the limit of " + std::to_string(largest_source) + " bytes");
  std::string text(in.size(), '\0');
  in.read(text.data(), 0, in.size());
  return text;
}

inline std::optional<std::string> read_if_present(const std::filesystem::path& path) {
  if (::access(path.c_str(), R_OK) != 0) return std::nullopt;
  try {
    return read_text(input_file("jit", path));
  } catch (const io_error&) {
    return std::nullopt;
  }
}

inline std::string digest_of_file(const std::filesystem::path& path) {
  const std::optional<std::string> text = read_if_present(path);
  return text ? digest_of(*text) : "";
}

/// Identifies a build of a program by its path, size and time, since it is too large to digest.
inline std::string file_signature(const std::filesystem::path& program) {
  struct stat status{};
  ::stat(program.c_str(), &status);
  std::error_code ignored;
  return std::filesystem::canonical(program, ignored).string() + " " +
         std::to_string(status.st_size) + " " + std::to_string(status.st_mtim.tv_sec) + "." +
         std::to_string(status.st_mtim.tv_nsec);
}

inline std::string environment(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

}  // namespace strata::inline STRATA_ABI::detail
