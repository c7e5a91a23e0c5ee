// The memory that this process can still take.
#pragma once

#include <filesystem>
#include <strata/core/config.hpp>

namespace strata::inline STRATA_ABI::detail {

/// What the tightest of the process's control groups leaves it, or the largest index if none has a
/// limit. Cached files count as free. `root` stands for "/".
index_t left_by_cgroups(const std::filesystem::path& root);

}  // namespace strata::inline STRATA_ABI::detail
