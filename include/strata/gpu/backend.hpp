// The GPU back end: it plans each piece of a loop, and hands the kernel's parameters to a launcher.
// A C++ compiler can build it, so that run-time kernels and the tests use the same code as nvcc.
#pragma once

#include "../plan/gpu/elementwise.hpp"
#include "../plan/gpu/pencil.hpp"
#include "../plan/gpu/reduce.hpp"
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
  template <gpu_path Path, class Reducer, class Body>
  using brick_reduction = stencil_reduce_thread<Reducer, Body, brick_kernel<Path, Body, Rank>>;
  template <gpu_path>
  struct path_tag {};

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
  gpu_reduce_plan plan_reduction(const Reducer&, [[maybe_unused]] const Body& b, loop& l) const {
    using v = reduction<Reducer, Body, KeepsAxes>;
    if constexpr (v::in_bricks) {
      kernel_params<Body::track_capacity> params;
      with_brick_reduction<Reducer>(b, l, params, [](auto*) {});
      gpu_reduce_plan plan{};
      plan.splits = plan.blocks = params.grid.items;
      return plan;
    } else {
      return plan_gpu_reduce(l, reduce_kernels_of<v>, *reduce_tuning);
    }
  }

  template <bool KeepsAxes, class Reducer, class Body>
  void reduce(const char* call, const Reducer& r, const Body& b, const loop& l,
              const gpu_reduce_plan& plan, const reduce_target& target) const {
    using v = reduction<Reducer, Body, KeepsAxes>;
    const auto launching = [&](const auto& params) {
      return [&]<class Thread>(Thread*) {
        launcher.template launch_reduction<Thread>(call, {plan.blocks, v::threads}, params);
      };
    };
    if constexpr (v::in_bricks) {
      stencil_reduce_params<Reducer, Body> params{r, b, {}, result_track(l).start, target};
      with_brick_reduction<Reducer>(b, l, params.bricks, launching(params));
    } else {
      kernel_params<Body::tracks + 1> all;
      describe_reduction(l, plan, all.grid, all.tracks);
      const reduce_params<Reducer, Body, v::rank> params{
          r, b, elementwise_params<v::rank, Body::tracks + 1>(all), plan.grid, target};
      with_reduce_kernel<v, Reducer, Body>(plan.across, plan.pack, plan.whole, launching(params));
    }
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

  /// Plans the fastest kernel with bricks that serves a loop, and passes its `path_tag` to `use`.
  /// `registers_of` answers as the launcher's `pencil_registers` does.
  template <bool Reduces, class Body, class RegistersOf, class Use>
  void with_bricks(const Body& b, const loop& l, kernel_params<Body::track_capacity>& params,
                   [[maybe_unused]] const RegistersOf& registers_of, const Use& use) const {
    using v = variants<Body, Rank>;
    const stencil_facts<Body> facts(b, l);
    [[maybe_unused]] const auto fits = [&](const pencil_shape& shape, int registers) {
      return registers > 0 && plan_pencils(l, facts.untyped(), {shape, registers, Reduces}, *tuning,
                                           params.grid, params.tracks);
    };
    if constexpr (v::has_aligned_pencils) {
      constexpr path_tag<gpu_path::aligned_pencils> path;
      if (fits(v::aligned_pencil, registers_of(path))) return use(path);
    }
    if constexpr (v::has_unaligned_pencils) {
      constexpr path_tag<gpu_path::unaligned_pencils> path;
      if (fits(v::unaligned_pencil, registers_of(path))) return use(path);
    }
    plan_stencil(l, facts.untyped(), *tuning, params.grid, params.tracks);
    use(path_tag<gpu_path::stencil>{});
  }

  template <class Body>
  void run_stencil(const char* call, const Body& b, const loop& l) const {
    kernel_params<Body::track_capacity> params;
    with_bricks<false>(
        b, l, params,
        [&]<gpu_path Path>(path_tag<Path>) {
          return Launcher::template pencil_registers<Path, Rank, Body>(call);
        },
        [&]<gpu_path Path>(path_tag<Path>) {
          launcher.template launch<Path, Rank>(call, {params.grid.items, thread_block_size}, b,
                                               params);
        });
  }

  /// Plans a reduction in bricks, and calls `use` with a null pointer to the type of its threads.
  template <class Reducer, class Body, class Use>
  void with_brick_reduction(const Body& b, loop l, kernel_params<Body::track_capacity>& params,
                            const Use& use) const {
    --l.track_count;  // the track of the result stands still
    using plain = brick_reduction<gpu_path::stencil, Reducer, Body>;
    with_bricks<true>(
        b, l, params,
        []<gpu_path Path>(path_tag<Path>) {
          using pencils = brick_reduction<Path, Reducer, Body>;
          return Launcher::template pencil_reduction_registers<pencils, plain>("reduce");
        },
        [&]<gpu_path Path>(path_tag<Path>) {
          use(static_cast<brick_reduction<Path, Reducer, Body>*>(nullptr));
        });
  }

  template <class Body>
  void run_subarrays(const char* call, const Body& b, const loop& l) const {
    kernel_params<Body::track_capacity> params;
    constexpr int copied = subarray_thread<Body, variants<Body, Rank>::rank, true>::copied_count;
    const gpu_plan plan = plan_subarrays(l, copied, *tuning, params.grid, params.tracks);
    const temp_buffer scratch("scratch", memory, plan.scratch_bytes);
    params.grid.scratch = scratch.data();
    const launch_size size{plan.blocks, subarray_threads, plan.shared_bytes};
    if constexpr (copied > 0) {
      if (plan.path == gpu_path::shared_subarrays) {
        return launcher.template launch<gpu_path::shared_subarrays, Rank>(call, size, b, params,
                                                                          plan.inputs);
      }
    }
    launcher.template launch<gpu_path::subarrays, Rank>(call, size, b, params, plan.inputs);
  }
};

}  // namespace strata::inline STRATA_ABI::detail
