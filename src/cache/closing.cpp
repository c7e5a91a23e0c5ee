// The exit handlers that close open arrays and record the program's exit status.
#include "closing.hpp"

#include <atomic>
#include <strata/support/exit_status.hpp>
#include <unordered_set>

namespace strata::inline STRATA_ABI::detail {
namespace {

struct open_writers {
  std::mutex lock;
  std::unordered_set<chunked_array*> arrays;
};

std::atomic<bool> exits_with_failure = false;

/// An exit with a status other than 0 counts as an exception, so it publishes no new array.
void note_status(int status, void*) {
  if (status != 0 && !per_process<exit_state>().status_was_raised) exits_with_failure = true;
}

void close_all(int status, void*) {
  note_status(status, nullptr);
  auto& open = per_process<open_writers>();
  const std::scoped_lock hold(open.lock);
  for (chunked_array* array : open.arrays) {
    array->close(exits_with_failure);
    array->on_disk->remove_hidden_files();
  }
}

}  // namespace

void close_at_exit(chunked_array& array) {
  [[maybe_unused]] static const int registered = ::on_exit(close_all, nullptr);
  auto& open = per_process<open_writers>();
  const std::scoped_lock hold(open.lock);
  open.arrays.insert(&array);
  array.is_closed_at_exit = true;
}

void cancel_close_at_exit(chunked_array& array) {
  if (!array.is_closed_at_exit) return;
  auto& open = per_process<open_writers>();
  const std::scoped_lock hold(open.lock);
  open.arrays.erase(&array);
}

void watch_exit_status() {
  // Handlers cannot be removed, so their number is bounded.
  static std::atomic<index_t> handlers = 0;
  if (++handlers <= 4096) ::on_exit(note_status, nullptr);
}

bool is_exiting_with_failure() { return exits_with_failure; }

void close_before_cuda_ends() {
  [[maybe_unused]] static const int registered = ::on_exit(close_all, nullptr);
}

}  // namespace strata::inline STRATA_ABI::detail
