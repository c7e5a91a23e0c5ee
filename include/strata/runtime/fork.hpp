// Noticing a fork. The child has only the thread that called `fork`, so whatever relies on other
// threads, or on locks that they held, is of no use there.
#pragma once

#include <pthread.h>

#include "../core/config.hpp"

namespace strata::inline STRATA_ABI::detail {

/// How many forks lie between this process and the first one that called this function.
inline int fork_count() {
  static int count = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

/// Remembers the process in which an object was made.
class process_stamp {
 public:
  /// Whether this process is a child of that one, and so has only a copy of the object.
  bool is_inherited() const { return forks_ != fork_count(); }

 private:
  int forks_ = fork_count();
};

}  // namespace strata::inline STRATA_ABI::detail
