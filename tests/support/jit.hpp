// What the tests of run-time kernels share.
#pragma once

#include <strata/jit.hpp>

#include "../../src/jit/compiler.hpp"
#include "tiered.hpp"

using st::jit::compile_error;
using st::jit::elementwise;

/// Keeps the tests out of the user's cache, and starts them on an empty one.
inline const struct own_cache {
  own_cache() { setenv("STRATA_CACHE_DIR", mkdtemp(path.data()), 1); }  // NOLINT(concurrency-*)
  own_cache(const own_cache&) = delete;
  ~own_cache() { fs::remove_all(path); }

  std::string path = fs::temp_directory_path() / "strata-test-XXXXXX";
} test_cache;

template <class Work>
index_t compilations_in(const Work& work) {
  const index_t before = st::detail::compilations();
  work();
  return st::detail::compilations() - before;
}
