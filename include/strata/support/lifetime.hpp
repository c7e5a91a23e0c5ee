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

/// The program's one T. It is never destroyed, so the destructors of users' global objects can
/// still use it.
template <class T>
T& never_destroyed() {
  static T* const one = new T;
  return *one;
}

}  // namespace strata::inline STRATA_ABI::detail
