// Behaviour that shows only in a whole process. With no argument it uses a global device array and
// returns. "unclaimed" leaves a callback's exception behind, and "fork" lets a child exit while
// work is queued. With any other it indexes out of range in a function on the gpu executor.
#define STRATA_CHECKS
#include <sys/wait.h>

#include <future>
#include <iostream>
#include <strata/strata.hpp>

namespace st = strata;

st::array<int, 1, st::device> global;

bool is_child = false;

/// A child cannot free what its parent's threads own.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the sanitizer's name
extern "C" int __lsan_is_turned_off() { return is_child ? 1 : 0; }

/// Returns the status of a child that inherits a failed callback and a blocked one.
int fork_and_exit() {
  const st::stream s;
  std::promise<void> started;
  std::promise<void> gate;
  s.then([] { throw st::io_error("for the parent"); });
  s.then([&] {
    started.set_value();
    gate.get_future().wait();
  });
  started.get_future().wait();
  is_child = fork() == 0;
  if (is_child) {
    alarm(60);
    return 0;
  }
  int status = -1;
  wait(&status);
  gate.set_value();
  try {
    s.sync();
  } catch (const st::io_error&) {
    return status == 0 ? 0 : 4;
  }
  return 5;
}

int main(int argc, char** argv) try {
  global = st::array<int, 1, st::device>({4});
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "fork") return fork_and_exit();
  if (mode == "unclaimed") {
    st::stream().then([] { throw st::io_error("the disk is full"); });
    return 0;
  }
  const auto v = global.view();
  const st::label scope("sevens");
  const st::stream s;
  st::foreach(s, st::box(st::shape{3 + argc}), STRATA_FN((st::index_t i) { v(i) = 7; }));
  st::sync();
  std::cout << (st::has_gpu() ? "gpu " : "cpu ") << global << '\n';
  return 0;
} catch (const st::error& e) {
  std::cout << e.what() << '\n';
  return 3;
}
