// The types of the option fields that hold a size in bytes or a list of extents. They accept any
// integer type, which a designated initializer would otherwise reject as narrowing.
#pragma once

#include <optional>
#include <vector>

#include "../core/slice.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A number of bytes, or none.
struct byte_count : std::optional<index_t> {
  byte_count() = default;
  template <integer I>
  byte_count(I bytes) : std::optional<index_t>(saturated(bytes)) {}
};

/// One extent for each axis, or none.
struct extent_list {
  extent_list() = default;
  template <integer... I>
  extent_list(I... given) : extents{saturated(given)...} {}
  template <int N>
  extent_list(const shape<N>& given) : extents(given.begin(), given.end()) {}
  template <integer I>
  extent_list(const std::vector<I>& given) : extents(given.begin(), given.end()) {}

  tuple_text text() const { return {extents.data(), static_cast<int>(extents.size())}; }

  std::vector<index_t> extents;
};

}  // namespace strata::inline STRATA_ABI::detail
