// Lets objects notice that the process has forked. The child has only the thread that called
// `fork`, so an object that relies on other threads, or on locks that they held, is of no use
// there.
#pragma once

#include <pthread.h>

#include "../core/config.hpp"

namespace strata::inline STRATA_ABI::detail {

/// How many forks lie between this process and the one in which the program started.
inline int fork_count() {
  static int count = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

/// Starts the count with the program, which may fork before its first call of Strata.
inline const int forks_at_start = fork_count();

/// Remembers the process in which an object was made.
class process_stamp {
 public:
  /// Whether this process is a child of that one, and so has only a copy of the object.
  bool is_inherited() const { return forks_ != fork_count(); }

 private:
  int forks_ = fork_count();
};

/// This process's one T, which is never destroyed. The child of a fork gets a new one.
template <class T>
T& per_process() {
  struct stamped {
    T object;
    process_stamp stamp;
    stamped* parents;  // keeps the parent's reachable, for leak checkers
  };
  static stamped* current = nullptr;
  stamped* seen = __atomic_load_n(&current, __ATOMIC_ACQUIRE);
  if (seen != nullptr && !seen->stamp.is_inherited()) return seen->object;
  auto* const made = new stamped{{}, {}, seen};
  if (__atomic_compare_exchange_n(&current, &seen, made, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    return made->object;
  delete made;
  return seen->object;
}

}  // namespace strata::inline STRATA_ABI::detail
