// The options of st::jit for compiling and for launching, and its compile_error.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "../core/error.hpp"
#include "../support/option_values.hpp"

namespace strata::inline STRATA_ABI::detail {

/// One to three extents of a grid or a thread block.
struct launch_extents {
  launch_extents() = default;
  template <integer... I>
    requires(sizeof...(I) >= 1 && sizeof...(I) <= 3)
  launch_extents(I... extents) {
    index_t* const all[] = {&x, &y, &z};
    int k = 0;
    ((*all[k++] = static_cast<index_t>(extents)), ...);
  }

  index_t x = 1, y = 1, z = 1;
};

}  // namespace strata::inline STRATA_ABI::detail

namespace strata::jit {

/// Thrown for text that does not compile or does not match its arguments, and for a missing
/// compiler.
struct compile_error : error {
  using error::error;
};

inline namespace STRATA_ABI STRATA_ABI_TAG {

struct options {
  std::vector<std::pair<std::string, std::string>> headers{};  // the name and text of each
  std::vector<std::filesystem::path> include_dirs{};
  std::vector<std::string> flags{};  // each is one argument of the compiler
  std::string preamble{};            // comes before the rest of the text
};

struct launch_options {
  detail::launch_extents grid{}, block{};
  detail::byte_count shared_bytes{};
};

}  // namespace STRATA_ABI
}  // namespace strata::jit
