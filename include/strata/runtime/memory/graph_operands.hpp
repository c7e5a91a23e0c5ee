// Notices when an array that a graph uses is freed, so that the graph can refuse to launch.
#pragma once

#include "raw_alloc.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The addresses of one graph's operands. All watches are in one list, which `note_freed` searches.
class operand_watch : non_copyable {
 public:
  operand_watch() {
    const posix_mutex::guard guard(lock_);
    next_ = first_;
    first_ = this;
    count_.add(1);
  }

  ~operand_watch() {
    const posix_mutex::guard guard(lock_);
    operand_watch** link = &first_;
    while (*link != this) link = &(*link)->next_;
    *link = next_;
    count_.add(-1);
  }

  /// Watches the array that has an element at this address.
  STRATA_RARE void add(const char* call, index_t address) {
    const posix_mutex::guard guard(lock_);
    for (const operand& known : operands_) {
      if (known.address == address) return;
    }
    operands_.add({call, address});
  }

  /// The name of a call whose operand has been freed, or null.
  const char* broken_call() const { return __atomic_load_n(&broken_call_, __ATOMIC_RELAXED); }

  static void note_freed(const raw_allocation& freed) {
    if (count_.get() > 0) break_watches_of(freed);
  }

 private:
  friend class fork_handlers;

  struct operand {
    const char* call;
    index_t address;
  };

  STRATA_RARE static void break_watches_of(const raw_allocation& freed) {
    const auto start = reinterpret_cast<index_t>(freed.data);
    const posix_mutex::guard guard(lock_);
    for (operand_watch* watch = first_; watch != nullptr; watch = watch->next_) {
      for (const operand& o : watch->operands_) {
        if (o.address >= start && o.address - start < freed.bytes)
          __atomic_store_n(&watch->broken_call_, o.call, __ATOMIC_RELAXED);
      }
    }
  }

  static inline posix_mutex lock_;
  static inline atomic_count count_;
  static inline operand_watch* first_ = nullptr;
  operand_watch* next_;
  small_vector<operand> operands_;
  const char* broken_call_ = nullptr;
};

}  // namespace strata::inline STRATA_ABI::detail
