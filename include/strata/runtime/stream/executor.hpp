// The executors st::gpu, st::cpu and st::serial, which say where a call runs.
#pragma once

#include <type_traits>

#include "../../core/error.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

struct executor_base {
  static constexpr bool on_gpu = false;
  static constexpr bool ordered = false;
};

template <class E>
concept executor = __is_base_of(executor_base, E);

struct stream_state;

/// The type of `st::gpu`, and the base of `st::stream`. Unlike a stream, it can be copied.
class gpu_executor : public executor_base {
 public:
  static constexpr bool on_gpu = true;

  constexpr gpu_executor() = default;
  constexpr explicit gpu_executor(stream_state* s, bool is_gone = false)
      : stream_(s), is_gone_(is_gone) {}

  friend stream_state* state_of(const gpu_executor& on) {
    if (on.is_gone_) fail<error>("stream: it was moved from");
    return on.stream_;
  }

 private:
  stream_state* stream_ = nullptr;
  bool is_gone_ = false;
};

/// The type that stands for an executor inside a call, where it must be copyable.
template <class E>
using plain_executor = std::conditional_t<std::is_base_of_v<gpu_executor, E>, gpu_executor, E>;

struct cpu_executor : executor_base {
  int thread_count = 0;  // 0: as many as the loop's size is worth

  /// Uses `count` threads however small the loop. Throws index_error unless it is from 1 to 4096.
  constexpr cpu_executor threads(index_t count) const {
    constexpr index_t most = 4096;  // OpenMP ends the process if it cannot start a team
    if (count < 1 || count > most) {
      fail<index_error>("cpu.threads: the count is ", count, ", but must be from 1 to ", most);
    }
    return {{}, static_cast<int>(count)};
  }
};

struct serial_executor : executor_base {
  static constexpr bool ordered = true;
};

}  // namespace detail

/// Kernels on CUDA's default stream; all CPU cores where there is no GPU.
inline constexpr detail::gpu_executor gpu{};
/// All CPU cores, or with `cpu.threads(n)` that many threads.
inline constexpr detail::cpu_executor cpu{};
/// The calling thread, in C order.
inline constexpr detail::serial_executor serial{};

}  // namespace strata::inline STRATA_ABI
