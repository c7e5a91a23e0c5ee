// Finds the headers that a source may include, without a compiler.
#pragma once

#include "compiler.hpp"

namespace strata::inline STRATA_ABI::detail {

struct included_files {
  file_digests files;
  bool is_complete = true;  // false if a macro names a header of the user's
};

/// The directories that flags add to the search for headers, made absolute.
std::vector<std::filesystem::path> search_dirs_in(const std::vector<std::string>& flags);

/// Follows every #include, whatever condition it is under. It notes the places where a header was
/// not found too, since a new file there would hide the old.
included_files find_includes(const source_unit& unit,
                             const std::vector<std::filesystem::path>& system_dirs);

}  // namespace strata::inline STRATA_ABI::detail
