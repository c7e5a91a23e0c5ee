// Objects that are never copied, and global objects that are never destroyed.
#pragma once

#include "../core/config.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The base of objects that are neither copied nor moved.
struct non_copyable {
  non_copyable() = default;
  non_copyable(const non_copyable&) = delete;
  non_copyable& operator=(const non_copyable&) = delete;
  ~non_copyable() = default;
};

/// The one T, which is never destroyed, so that users' global objects can rely on it.
template <class T>
T& immortal() {
  static T* const one = new T;
  return *one;
}

}  // namespace strata::inline STRATA_ABI::detail
