// The cache of compiled code on disk, with one file for each key. It only saves time, so any
// failure to read or write counts as a miss.
#pragma once

#include "compiler.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The entry for a key, if it is intact, holds exactly that key, and can only have been written by
/// this user.
std::optional<compiled_code> read_entry(const std::string& key);

/// Replaces an entry atomically, and removes the least recently used entries that exceed the
/// cache's size. Throws error if STRATA_CACHE_BYTES is not a number.
void write_entry(const std::string& key, const compiled_code& a);

}  // namespace strata::inline STRATA_ABI::detail
