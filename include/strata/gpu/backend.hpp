// The GPU back end: it plans each piece of a loop, and hands the kernel's parameters to a launcher.
// A C++ compiler can build it, so that run-time kernels and the tests use the same code as nvcc.
#pragma once

#include "../plan/gpu/elementwise.hpp"
#include "../plan/gpu/reduce.hpp"
#include "../plan/gpu/stencil.hpp"
#include "../plan/gpu/subarrays.hpp"
#include "../runtime/memory/temp_buffer.hpp"
#include "reduce.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Queues loops of at most Rank axes on the current stream. cuda_launcher.hpp shows what a Launcher
/// must do. The tests have one that plays the GPU's threads on the CPU.
template <int Rank, class Launcher>
class gpu_backend {
  template <class Reducer, class Body, bool KeepsAxes>
  using reduction = reduce_variants<Reducer, Body, Rank, KeepsAxes>;

 public:
  static constexpr bool on_gpu = true;
  static constexpr bool ordered = false;
  static constexpr memory_kind memory = memory_kind::device;

  /// Queues a call of a body for each index of a simplified loop. Always returns true.
  template <class Body>
  bool run(const char* call, const Body& b, loop& l) const {
    using v = variants<Body, Rank>;
    if constexpr (!Body::has_subarrays && v::pack > 1) {
      if (is_flat(l, v::pack, *tuning)) {
        const auto params = plan_flat<v::rank, Body::tracks>(l, v::pack);
        const auto blocks = static_cast<unsigned>(divide_up(params.grid.items, thread_block_size));
        launcher.template launch<gpu_path::aligned, Rank>(call, {blocks, thread_block_size}, b,
                                                          params);
        return true;
      }
    }
    for_each_piece(l, *tuning, [&] {
      if constexpr (Body::has_subarrays) {
        run_subarrays(call, b, l);
      } else if constexpr (v::is_stencil) {
        run_stencil(call, b, l);
      } else {
        run_packs(call, b, l);
      }
    });
    return true;
  }

  static void copy_memory(const char* call, char* to, const char* from, index_t bytes) {
    queue_copy(call, to, from, bytes);
  }

  /// The axis to halve before the kernels' 32-bit offsets can serve, or -1 if they already do.
  int axis_to_halve(const loop& l) const { return axis_to_split(l, tuning->offset_limit); }

  /// Plans one pass of a reduction. It may reorder the loop's axes. Without KeepsAxes, there is one
  /// result, and fewer kernels are compiled.
  template <bool KeepsAxes, class Reducer, class Body>
  gpu_reduce_plan plan_reduction(const Reducer&, const Body&, loop& l) const {
    return plan_gpu_reduce(l, reduce_kernels_of<reduction<Reducer, Body, KeepsAxes>>,
                           *reduce_tuning);
  }

  template <bool KeepsAxes, class Reducer, class Body>
  void reduce(const char* call, const Reducer& r, const Body& b, const loop& l,
              const gpu_reduce_plan& plan, const reduce_target& target) const {
    using v = reduction<Reducer, Body, KeepsAxes>;
    kernel_params<Body::tracks + 1> all;
    describe_reduction(l, plan, all.grid, all.tracks);
    const reduce_params<Reducer, Body, v::rank> params{
        r, b, elementwise_params<v::rank, Body::tracks + 1>(all), plan.grid, target};
    with_reduce_kernel<v, Reducer, Body>(
        plan.across, plan.pack, plan.whole, [&]<class Thread>(Thread*) {
          launcher.template launch_reduction<Thread>(call, {plan.blocks, v::threads}, params);
        });
  }

  Launcher launcher{};
  const gpu_tuning* tuning = &default_gpu_tuning;
  const gpu_reduce_tuning* reduce_tuning = &default_gpu_reduce_tuning;

 private:
  template <class Body>
  void run_packs(const char* call, const Body& b, const loop& l) const {
    using v = variants<Body, Rank>;
    kernel_params<Body::track_capacity> all;
    const gpu_plan plan = plan_gpu(l, kernels_of<v>, *tuning, all.grid, all.tracks);
    const launch_size size{plan.blocks, thread_block_size, plan.shared_bytes};
    if constexpr (v::transposes) {
      if (plan.path == gpu_path::transpose)
        return launcher.template launch<gpu_path::transpose, Rank>(call, size, b, all);
    }
    const elementwise_params<v::rank, Body::track_capacity> params(all);
    if constexpr (v::pack > 1) {
      if (plan.path == gpu_path::aligned)
        return launcher.template launch<gpu_path::aligned, Rank>(call, size, b, params);
      if (plan.path == gpu_path::rows)
        return launcher.template launch<gpu_path::rows, Rank>(call, size, b, params);
    }
    launcher.template launch<gpu_path::general, Rank>(call, size, b, params);
  }

  template <class Body>
  void run_stencil(const char* call, const Body& b, const loop& l) const {
    kernel_params<Body::track_capacity> params;
    const gpu_plan plan = plan_stencil(b, l, *tuning, params.grid, params.tracks);
    launcher.template launch<gpu_path::stencil, Rank>(call, {plan.blocks, thread_block_size}, b,
                                                      params);
  }

  template <class Body>
  void run_subarrays(const char* call, const Body& b, const loop& l) const {
    kernel_params<Body::track_capacity> params;
    const gpu_plan plan = plan_subarrays(l, *tuning, params.grid, params.tracks);
    const temp_buffer scratch("scratch", memory, plan.scratch_bytes);
    params.grid.scratch = scratch.data();
    const launch_size size{plan.blocks, subarray_threads, plan.shared_bytes};
    if constexpr (subarray_thread<Body, variants<Body, Rank>::rank, true>::can_use_shared) {
      if (plan.path == gpu_path::shared_subarrays) {
        return launcher.template launch<gpu_path::shared_subarrays, Rank>(call, size, b, params,
                                                                          plan.inputs);
      }
    }
    launcher.template launch<gpu_path::subarrays, Rank>(call, size, b, params, plan.inputs);
  }
};

}  // namespace strata::inline STRATA_ABI::detail
