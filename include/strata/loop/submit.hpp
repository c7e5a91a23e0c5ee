// submit: the one place that chooses a back end for a loop, and queues it, runs it or waits for it.
#pragma once

#include "alias_copies.hpp"
#include "short_rows.hpp"
#include "work.hpp"

#ifdef __CUDACC__
#include "../gpu/cuda_launcher.hpp"
#endif

namespace strata::inline STRATA_ABI::detail {

/// The scope of a call that runs a loop. It also starts to move the loop's managed operands.
struct loop_scope : call_scope {
  template <class Executor>
  loop_scope(const Executor& on, const prepared_loop& p) : call_scope(p.call, on, &p.l) {
    if (p.prefetch != nullptr) p.prefetch(p.l, Executor::on_gpu);
  }
};

/// Copies the aliased inputs, simplifies the loop, and lets the work run it on this back end.
template <class Backend, class Work, class Function, class Arguments>
bool run_work([[maybe_unused]] const Backend& backend, [[maybe_unused]] const prepared_loop& p,
              [[maybe_unused]] const Work& work, [[maybe_unused]] const Function& function,
              [[maybe_unused]] const Arguments& slots) {
#ifdef __CUDA_ARCH__
  // nvcc's device pass needs only the kernels. It would spend seconds on the CPU's loops.
  constexpr bool is_compiled = Backend::on_gpu;
#else
  constexpr bool is_compiled = true;
#endif
  if constexpr (is_compiled && Work::takes_loop_as_it_is) {
    return work.run(backend, p, function, slots);
  } else if constexpr (is_compiled) {
    const alias_copies copies(p, Backend::memory, alias_copier<Backend>);
    work.adjust_tracks(p.l);
    Backend::ordered ? merge_axes(p.l) : simplify(p.l);
    if constexpr (Work::joins_rows && !Backend::ordered) {
      joined_rows rows(p, Backend::memory, alias_copier<Backend>);
      do work.run(backend, p, function, slots);
      while (rows.next(p.l));
      return true;
    } else {
      return work.run(backend, p, function, slots);
    }
  } else {
    return true;
  }
}

/// Runs work for the GPU on all CPU cores, in the order of the current stream. If the stream is
/// busy or is recording a graph, the work is saved in it with copies of all that it needs.
template <class Work, class Function, class Arguments>
void run_in_place_of_gpu([[maybe_unused]] const prepared_loop& p, [[maybe_unused]] const Work& work,
                         [[maybe_unused]] const Function& function,
                         [[maybe_unused]] const Arguments& slots) {
#ifndef __CUDA_ARCH__
  using backend = cpu_backend<false, checks_enabled>;
  if (runs_at_once()) return void(run_work(backend{}, p, work, function, slots));
  queue_on_host(make_task([saved = saved_loop(p), work, function, slots] {
    saved_loop::replay copy;
    run_work(backend{}, saved.restored_in(copy), work, function, slots);
  }));
#endif
}

inline namespace STRATA_BUILD {

/// Whether this file can run its own functions on the `gpu` executor. One that a C++ compiler
/// builds for a CUDA program cannot.
#if defined(STRATA_CUDA) && !defined(__CUDACC__)
inline constexpr bool has_kernels = false;
#else
inline constexpr bool has_kernels = true;
#endif

#ifdef __CUDACC__
template <int Rank>
gpu_backend<Rank, cuda_launcher> gpu_backend_for(const compiled_work&) {
  return {};
}
#else
template <int Rank>
void gpu_backend_for() = delete;  // lets the name be parsed as a template
#endif

/// Whether there are kernels for this kind of work.
template <class Work, int Rank>
concept launchable = requires(const Work& work) { gpu_backend_for<Rank>(work); };

/// Does `work` over a loop of at most Rank axes. Returns false if the function ended the loop.
template <int Rank, class Executor, class Work, class Function, class Arguments>
bool submit(const Executor& on, const prepared_loop& p, const Work& work, const Function& function,
            const Arguments& slots) {
  loop_scope scope(on, p);
  if constexpr (requires { on.template backend<Rank>(); }) {
    // The tests' executors bring back ends with low limits, so that small loops take every path.
    return run_work(on.template backend<Rank>(), p, work, function, slots);
  } else if constexpr (Executor::ordered) {
    return run_work(cpu_backend<true>{1}, p, work, function, slots);
  } else if constexpr (!Executor::on_gpu) {
    return run_work(cpu_backend<false>{on.thread_count}, p, work, function, slots);
  } else {
    if constexpr (launchable<Work, Rank>) {
      if (gpu_in_use()) {
        run_work(gpu_backend_for<Rank>(work), p, work, function, slots);
        scope.finish(p.waits, checks_enabled);
        return true;
      }
    }
    run_in_place_of_gpu(p, work, host_form(function), slots);
    scope.finish(p.waits, false);
    return true;
  }
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail
