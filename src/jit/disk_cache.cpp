// Reads, writes and evicts the files of the disk cache. A file holds a digest of the rest of it, a
// newline, and CBOR of [key, code, symbol, files].
#include "disk_cache.hpp"

#include <charconv>
#include <nlohmann/json.hpp>

#include "files.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

constexpr std::string_view entry_prefix = "strata-jit-";

std::filesystem::path cache_directory() {
  if (const std::string own = environment("STRATA_CACHE_DIR"); !own.empty()) return own;
  if (const std::string xdg = environment("XDG_CACHE_HOME"); xdg.starts_with('/'))
    return xdg + "/strata";
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.cache/strata";
}

index_t cache_size() {
  const std::string text = environment("STRATA_CACHE_BYTES");
  index_t bytes = 256 << 20;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), bytes);
  if (!text.empty() && (problem != std::errc() || *end != '\0' || bytes < 0))
    throw error("STRATA_CACHE_BYTES is \"" + text + "\", but must be a number of bytes");
  return bytes;
}

std::filesystem::path entry_path(const std::string& key) {
  const std::filesystem::path directory = cache_directory();
  return directory.empty() ? "" : directory / (std::string(entry_prefix) + digest_of(key));
}

/// An entry that is open for reading. It holds code that will be run, so it is refused if another
/// user could have written it.
class stored_entry : public input_file {
 public:
  explicit stored_entry(const std::filesystem::path& path) : input_file("jit", path) {
    struct stat status{};
    check(::fstat(descriptor_, &status) == 0);
    if (status.st_uid != ::geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
      refuse("is not private");
  }

  void mark_used() const { ::futimens(descriptor_, nullptr); }
};

/// An entry that is written under a temporary name until `commit`. That name has the entries'
/// prefix too, so a file left by a crash is evicted in time.
class new_entry : public file {
 public:
  explicit new_entry(const std::filesystem::path& target) : file("jit", target) {
    descriptor_ = ::mkostemp(temporary_name_.data(), O_CLOEXEC);  // only the user can read it
    check(descriptor_ >= 0);
  }
  new_entry(const new_entry&) = delete;
  new_entry& operator=(const new_entry&) = delete;
  ~new_entry() {
    if (!temporary_name_.empty()) ::unlink(temporary_name_.c_str());
  }

  void commit() {
    check(::rename(temporary_name_.c_str(), path().c_str()) == 0);
    temporary_name_.clear();
  }

 private:
  std::string temporary_name_ = path().string() + ".XXXXXX";
};

void make_private_directories(const std::filesystem::path& directory) {
  if (::mkdir(directory.c_str(), 0700) == 0 || errno != ENOENT || !directory.has_parent_path())
    return;
  make_private_directories(directory.parent_path());
  ::mkdir(directory.c_str(), 0700);
}

void trim_cache(const std::filesystem::path& directory, index_t capacity) {
  std::multimap<std::pair<index_t, index_t>, std::pair<std::filesystem::path, index_t>,
                std::greater<>>
      by_age;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    struct stat status{};
    if (entry.path().filename().string().starts_with(entry_prefix) &&
        ::lstat(entry.path().c_str(), &status) == 0 && status.st_uid == ::geteuid()) {
      by_age.insert({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, {entry, status.st_size}});
    }
  }
  for (const auto& [time, entry] : by_age) {
    capacity -= entry.second;
    if (capacity < 0) ::unlink(entry.first.c_str());
  }
}

}  // namespace

std::optional<compiled_code> read_entry(const std::string& key) try {
  const stored_entry in(entry_path(key));
  const std::string text = read_text(in);
  const std::string_view rest = std::string_view(text).substr(text.find('\n') + 1);
  if (!text.starts_with(digest_of(rest) + "\n")) return std::nullopt;
  const auto fields = nlohmann::json::from_cbor(rest);
  if (fields.at(0) != key) return std::nullopt;
  in.mark_used();
  return compiled_code{fields.at(1), fields.at(2), fields.at(3)};
} catch (const io_error&) {
  return std::nullopt;
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

void write_entry(const std::string& key, const compiled_code& a) {
  const index_t capacity = cache_size();
  const std::filesystem::path path = entry_path(key);
  if (path.empty()) return;
  std::string text;
  nlohmann::json::to_cbor(nlohmann::json::array({key, a.code, a.symbol, a.files}), text);
  text.insert(0, digest_of(text) + "\n");
  if (std::ssize(text) > capacity) return;
  try {
    make_private_directories(path.parent_path());
    new_entry out(path);
    out.write(text.data(), 0, std::ssize(text));
    out.commit();
    trim_cache(path.parent_path(), capacity);
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the code is still good
  }
}

}  // namespace strata::inline STRATA_ABI::detail
