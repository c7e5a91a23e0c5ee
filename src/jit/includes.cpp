// Scans source text for #include and __has_include, and follows each through the search
// directories.
#include "includes.hpp"

#include <set>

#include "files.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// The values of a flag with one of these spellings. A value is joined to the flag or is the next
/// argument.
std::vector<std::string> values_of_flag(const std::vector<std::string>& flags,
                                        std::initializer_list<std::string_view> spellings) {
  std::vector<std::string> values;
  for (auto flag = flags.begin(); flag != flags.end(); ++flag) {
    for (const std::string_view name : spellings) {
      if (!flag->starts_with(name)) continue;
      const std::string rest = flag->substr(name.size());
      if (!rest.empty()) values.push_back(rest.substr(rest[0] == '=' ? 1 : 0));
      if (rest.empty() && flag + 1 != flags.end()) values.push_back(flag[1]);
    }
  }
  return values;
}

class include_finder {
  using path = std::filesystem::path;

 public:
  include_finder(const source_unit& unit, const std::vector<path>& system_dirs)
      : dirs_(unit.options.include_dirs) {
    for (path& dir : search_dirs_in(unit.options.flags)) dirs_.push_back(std::move(dir));
    user_dir_count_ = dirs_.size();
    dirs_.insert(dirs_.end(), system_dirs.begin(), system_dirs.end());

    for (const std::string& name :
         values_of_flag(unit.options.flags, {"-include", "--pre-include"}))
      look_for(name, std::filesystem::current_path(), true);
    scan(unit.text, {}, true);
    for (const auto& [name, text] : unit.options.headers) scan(text, {}, true);
  }

  included_files found;

 private:
  static std::string_view without_blanks(std::string_view text) {
    return text.substr(lesser(text.find_first_not_of(" \t(\\\r\n"), text.size()));
  }

  /// `is_users` says that the text is the user's own, and not a system header.
  void scan(std::string_view text, const path& including_dir, bool is_users) {
    constexpr std::string_view word = "include";
    for (std::size_t at = 0; (at = text.find(word, at + 1)) != text.npos;) {
      const std::size_t before = text.find_last_not_of(" \t", at - 1);
      const bool is_directive = before != text.npos && text[before] == '#';
      if (!is_directive && !text.substr(0, at).ends_with("__has_")) continue;
      const std::string_view rest = without_blanks(text.substr(at + word.size()));
      const std::size_t end = rest.find_first_of("\">\n", 1);
      if (end != rest.npos && (rest[0] == '"' || rest[0] == '<')) {
        look_for(std::string(rest.substr(1, end - 1)), rest[0] == '"' ? including_dir : path(),
                 is_users);
      } else if (is_directive && is_users) {
        found.is_complete = false;
      }
    }
  }

  /// Tries every directory, since compilers differ in which they try first.
  void look_for(const std::string& name, const path& including_dir, bool is_users) {
    if (!including_dir.empty()) visit(including_dir / name, is_users);
    for (std::size_t k = 0; k != dirs_.size(); ++k) visit(dirs_[k] / name, k < user_dir_count_);
  }

  void visit(const path& spelled, bool is_users) {
    std::error_code ignored;
    const path file =
        std::filesystem::weakly_canonical(spelled.parent_path(), ignored) / spelled.filename();
    if (!seen_.insert(file).second) return;
    const std::optional<std::string> text = read_if_present(spelled);
    // Record the path as spelled, so that the cache notices if a symbolic link is redirected.
    found.files[spelled] = text ? digest_of(*text) : "";
    if (text) scan(*text, spelled.parent_path(), is_users);
  }

  std::vector<path> dirs_;
  std::size_t user_dir_count_ = 0;
  std::set<path> seen_;
};

}  // namespace

std::vector<std::filesystem::path> search_dirs_in(const std::vector<std::string>& flags) {
  std::vector<std::filesystem::path> dirs;
  for (const std::string& dir :
       values_of_flag(flags, {"-I", "--include-path", "-iquote", "-isystem", "-idirafter"}))
    dirs.push_back(std::filesystem::absolute(dir.empty() ? "." : dir));
  return dirs;
}

included_files find_includes(const source_unit& unit,
                             const std::vector<std::filesystem::path>& system_dirs) {
  return include_finder(unit, system_dirs).found;
}

}  // namespace strata::inline STRATA_ABI::detail
