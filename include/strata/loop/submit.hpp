// The one place that picks a back end. `execute` has an overload for each kind of executor.
#pragma once

#include "../cpu/launch.hpp"
#include "../runtime/stream/window_errors.hpp"

#include "alias_copies.hpp"
#include "host_device_fn.hpp"
#include "prepared_loop.hpp"

#ifdef __CUDACC__
#include "../gpu/kernel_table.hpp"
#endif

namespace strata::inline STRATA_ABI::detail {

STRATA_RARE void take_on_host(const char*, const element_copy& mover, loop& l) {
  run_in_order(body_of(mover), l);
}

inline constexpr copier host_copier{
    memory_kind::host,
    [](const char*, char* to, const char* from, index_t bytes) { copy_on_host(to, from, bytes); },
    take_on_host};

/// The scope of a job, with its managed operands on their way.
struct loop_scope : call_scope {
  template <class Executor>
  loop_scope(const Executor& on, const prepared_loop& j) : call_scope(j.call, on, &j.l) {
    if (j.prefetch != nullptr) j.prefetch(j.l, Executor::on_gpu);
  }
};

template <int Rank, class Function, class... Slots>
bool execute(serial_executor on, const prepared_loop& j, const Function& function,
             const Slots&... slots) {
  const loop_scope scope(on, j);
  const alias_copies copies(j.call, j.l, j.any_aliased, host_copier);
  merge_axes(j.l);
  return run_in_order(make_body(cpu_form<false>(function), slots...), j.l);
}

template <class Body>
void execute_on_cpu([[maybe_unused]] const prepared_loop& j, [[maybe_unused]] const Body& b,
                    [[maybe_unused]] int threads) {
#ifndef __CUDA_ARCH__  // nvcc's device pass would instantiate all this, only to drop it
  const alias_copies copies(j.call, j.l, j.any_aliased, host_copier);
  simplify(j.l);
  run_on_cpu(b, j.l, threads);
#endif
}

template <int Rank, class Function, class... Slots>
void execute(cpu_executor on, const prepared_loop& j, const Function& function,
             const Slots&... slots) {
  const loop_scope scope(on, j);
  execute_on_cpu(j, make_body(cpu_form<false>(function), slots...), on.thread_count);
}

/// The work of a loop for the GPU, on that many CPU threads.
struct loop_in_place_of_gpu {
  int threads;

  template <class Function, class... Slots>
  void operator()(const prepared_loop& j, const Function& function, const Slots&... slots) const {
    execute_on_cpu(j, make_body(cpu_form<true>(function), slots...), threads);
  }
};

inline namespace STRATA_BUILD {

/// Whether this file can run functions on the `gpu` executor.
#if defined(STRATA_CUDA) && !defined(__CUDACC__)
inline constexpr bool has_kernels = false;
#else
inline constexpr bool has_kernels = true;
#endif

#ifdef __CUDACC__
template <int Rank>
STRATA_RARE void take_on_gpu(const char* call, const element_copy& mover, loop& l) {
  run_on_gpu<Rank>(call, body_of(mover), l);
}

template <int Rank>
inline constexpr copier gpu_copier{memory_kind::device, queue_copy, take_on_gpu<Rank>};

/// An argument as a kernel on the current queue takes it.
template <class Slot>
decltype(auto) for_kernel([[maybe_unused]] const char* call, const Slot& slot) {
  if constexpr (is_window<Slot>) {
    Slot reporting = slot;
    reporting.prepare_for_kernel(window_errors::of(call, this_thread.current));
    return reporting;
  } else {
    return slot;
  }
}
#endif

template <int Rank, class Function, class... Slots>
void execute(gpu_executor on, const prepared_loop& j, const Function& function,
             const Slots&... slots) {
  loop_scope scope(on, j);
#ifdef __CUDACC__
  if (gpu_in_use()) {
    const alias_copies copies(j.call, j.l, j.any_aliased, gpu_copier<Rank>);
    simplify(j.l);
    run_on_gpu<Rank>(j.call, make_body(device_form(function), for_kernel(j.call, slots)...), j.l);
    return scope.finish(j.waits, checks_enabled);
  }
#endif
  stand_in(j, loop_in_place_of_gpu{0}, host_form(function), slots...);
  scope.finish(j.waits, false);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail
