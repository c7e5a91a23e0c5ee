// Finds the headers that a source may include, without running a compiler. The caches use them to
// tell whether compiled code is out of date.
#pragma once

#include "compiler.hpp"

namespace strata::inline STRATA_ABI::detail {

struct included_files {
  file_digests files;
  bool is_complete = true;  // false if the user's code has an #include whose name is a macro
};

/// The directories that flags add to the search for headers, made absolute.
std::vector<std::filesystem::path> search_dirs_in(const std::vector<std::string>& flags);

/// Follows every #include, even under a false #if. It also notes the places where a header was
/// looked for and not found, since a new file there could hide the one that was used.
included_files find_includes(const source_unit& unit,
                             const std::vector<std::filesystem::path>& system_dirs);

}  // namespace strata::inline STRATA_ABI::detail
