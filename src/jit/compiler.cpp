// Compiles through the caches: builds the key of a source, looks in memory and then on disk, and
// checks that no header has changed.
#include <algorithm>
#include <mutex>

#include "disk_cache.hpp"
#include "files.hpp"
#include "includes.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

atomic_count compilation_count;

/// The cache key: all that the code depends on, except header files. Each field starts with its
/// length, so that different fields cannot run together into the same key.
std::string key_for(const compiler& with, const source_unit& unit) {
  std::string key = "1";  // the format of keys and entries
  const auto add = [&](char role, const std::string& field) {
    key.append(1, role).append(std::to_string(field.size())).append(":").append(field);
  };
  add('c', with.identity(unit));
  add('p', digest_of(unit.prelude));
  add('n', unit.name);
  add('t', unit.text);
  add('e', unit.expression);
  for (const auto& [name, text] : unit.options.headers) {
    add('h', name);
    add('t', text);
  }
  for (const auto& dir : unit.options.include_dirs) add('i', dir);
  for (const std::string& flag : unit.options.flags) add('f', flag);
  // Flags may hold relative paths.
  if (!unit.options.flags.empty()) add('w', std::filesystem::current_path());
  return key;
}

bool are_unchanged(const file_digests& files) {
  return std::ranges::all_of(files,
                             [](const auto& f) { return digest_of_file(f.first) == f.second; });
}

class memory_cache {
 public:
  std::shared_ptr<const compiled_code> find(const std::string& key) {
    const std::scoped_lock hold(lock_);
    const auto found = entries_.find(key);
    return found != entries_.end() ? found->second : nullptr;
  }
  std::shared_ptr<const compiled_code> keep(const std::string& key, compiled_code a) {
    const std::scoped_lock hold(lock_);
    return entries_[key] = std::make_shared<const compiled_code>(std::move(a));
  }

  void clear() {
    const std::scoped_lock hold(lock_);
    entries_.clear();
  }

 private:
  std::mutex lock_;
  std::map<std::string, std::shared_ptr<const compiled_code>> entries_;
};

}  // namespace

std::shared_ptr<const compiled_code> compile_cached(const compiler& with, const source_unit& unit) {
  const std::string key = key_for(with, unit);
  auto& memory = per_process<memory_cache>();
  if (auto known = memory.find(key); known && are_unchanged(known->files)) return known;
  if (auto stored = read_entry(key); stored && are_unchanged(stored->files))
    return memory.keep(key, std::move(*stored));

  const included_files before = find_includes(unit, with.system_dirs());
  compilation_count.add(1);
  compiled_code made = with.compile(unit);
  // Cache nothing unless all headers are known, and none was edited during the compilation.
  if (!(before.is_complete || made.lists_its_files) || !are_unchanged(before.files))
    return std::make_shared<const compiled_code>(std::move(made));
  made.files.insert(before.files.begin(), before.files.end());
  write_entry(key, made);
  return memory.keep(key, std::move(made));
}

jit::options normalized_options(const char* call, jit::options options) {
  for (auto header = options.headers.begin(); header != options.headers.end(); ++header) {
    const std::filesystem::path name = header->first;
    const bool is_reserved = name == "preamble" || name == "parameters" || name == "body";
    if (!name.has_filename() || name.is_absolute() || name != name.lexically_normal() ||
        *name.begin() == ".." || name == "." || is_reserved) {
      throw_compile_error(call, "a header cannot be called \"" + header->first + "\"");
    }
    if (std::any_of(options.headers.begin(), header,
                    [&](const auto& h) { return h.first == name; }))
      throw_compile_error(call, "two headers are called \"" + header->first + "\"");
  }
  for (std::filesystem::path& dir : options.include_dirs)
    dir = std::filesystem::absolute(dir.empty() ? "." : dir);
  options.headers.emplace_back("preamble", std::exchange(options.preamble, {}) + "\n");
  return options;
}

std::string without_directory(const std::string& directory, std::string log) {
  for (std::size_t at = 0; (at = log.find(directory, at)) != std::string::npos;)
    log.erase(at, directory.size());
  return log;
}

void throw_compile_error(const char* call, const std::string& cause) {
  throw jit::compile_error(call + (": " + cause));
}

void forget_compiled_code() { per_process<memory_cache>().clear(); }

index_t compilations() { return compilation_count.get(); }

}  // namespace strata::inline STRATA_ABI::detail
