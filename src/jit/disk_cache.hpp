// Compiled code on disk, one file for each key. It only saves time, so its own failures are misses.
#pragma once

#include "compiler.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Nothing, unless the entry is whole, is for just that key, and only this user can have written
/// it.
std::optional<artefact> read_entry(const std::string& key);

/// Replaces an entry in one step, and removes the least recently used beyond the cache's size.
/// Throws error if the environment's size is not a number.
void write_entry(const std::string& key, const artefact& a);

}  // namespace strata::inline STRATA_ABI::detail
