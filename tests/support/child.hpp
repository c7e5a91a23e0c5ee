// Runs part of a test in the child of a fork.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

/// Whether `work` returns true in a child. One that throws, crashes or hangs gives false.
template <class Work>
bool holds_in_child(const Work& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    try {
      _exit(work() ? 0 : 1);
    } catch (...) {
      _exit(2);
    }
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}
