#include "closing.hpp"

#include <strata/runtime/exit_status.hpp>
#include <unordered_set>

namespace strata::inline STRATA_ABI::detail {
namespace {

struct open_writers {
  std::mutex lock;
  std::unordered_set<chunked*> arrays;
};

/// An exit with another status than 0 is like an exception: it publishes no new array.
void close_all(int status, void*) {
  const bool is_failing = status != 0 && !per_process<exit_state>().status_was_raised;
  auto& open = per_process<open_writers>();
  const std::scoped_lock hold(open.lock);
  for (chunked* array : open.arrays) {
    array->close(is_failing);
    array->on_disk->remove_hidden_files();
  }
}

}  // namespace

void close_at_exit(chunked& array) {
  [[maybe_unused]] static const int registered = ::on_exit(close_all, nullptr);
  auto& open = per_process<open_writers>();
  const std::scoped_lock hold(open.lock);
  open.arrays.insert(&array);
  array.is_closed_at_exit = true;
}

void forget_at_exit(chunked& array) {
  if (!array.is_closed_at_exit) return;
  auto& open = per_process<open_writers>();
  const std::scoped_lock hold(open.lock);
  open.arrays.erase(&array);
}

void close_before_cuda_ends() {
  [[maybe_unused]] static const int registered = ::on_exit(close_all, nullptr);
}

}  // namespace strata::inline STRATA_ABI::detail
