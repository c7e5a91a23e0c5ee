// Executors that run the real back ends with limits low enough for small loops to reach every path,
// and note which paths they took. Without nvcc, the GPU's threads are played one by one on the CPU.
#pragma once

#include <doctest/doctest.h>

#include <set>
#include <strata/plan/gpu/reduce.hpp>
#include <strata/plan/gpu/stencil.hpp>
#include <strata/plan/gpu/subarrays.hpp>
#include <strata/strata.hpp>
#include <string>

#include "layouts.hpp"
#ifndef __CUDACC__
#include "play.hpp"
#endif

namespace property {

namespace sd = strata::detail;
using paths = std::set<std::string>;

inline void note_snapshots(const sd::prepared_loop& j, paths& seen) {
  if (j.any_aliased) seen.insert("snapshot");
}

struct cpu_probe : sd::executor_base {
  using space = strata::host;
  paths* seen;
  std::uint64_t variation;
};

template <int Rank, class Function, class... Slots>
void execute(const cpu_probe& on, const sd::prepared_loop& j, const Function& f,
             const Slots&... slots) {
  note_snapshots(j, *on.seen);
  const sd::alias_copies copies(j.call, j.l, j.any_aliased, sd::host_copier);
  sd::simplify(j.l);
  sd::cpu_tuning tuning;
  if (on.variation / 3 % 2 == 0)
    tuning = {.panel_length = 64, .panel_run = 128, .flat_panel_bytes = 1024};
  if (on.variation / 6 % 2 == 0) tuning.streaming_bytes = tuning.streaming_row = 1;
  const auto set = static_cast<sd::isa>(on.variation % (static_cast<int>(sd::best_isa()) + 1));
  const int threads = on.variation / 12 % 4 == 0 ? 3 : 1;
  const sd::cpu_plan plan =
      sd::run_on_cpu(sd::make_body(sd::cpu_form<false>(f), slots...), j.l, threads, set, tuning);
  const char* const names[] = {"strided", "dense", "streaming"};
  on.seen->insert(names[static_cast<int>(plan.path)]);
  if (plan.gathers) on.seen->insert(plan.transposes ? "transposed" : "gathered");
  const sd::track* lead = sd::lead_of(j.l);
  if (plan.gathers && lead->is_written() && lead->stride[0] < 0) on.seen->insert("reversed output");
}

template <class Folder, class How, class Function, class... Slots>
void fold_with_probe(const Folder& folder, const How& how, const sd::prepared_loop& j,
                     const Function& f, const Slots&... slots) {
  note_snapshots(j, *how.on.seen);
  if constexpr (std::is_same_v<Function, sd::no_function>) {
    sd::fold_accumulators(folder, j, how.reducer, how.target());
  } else {
    sd::fold_job(folder, j, how.reducer, how.target(), f, slots...);
  }
}

struct probing_cpu_folder : sd::cpu_folder<false> {
  template <class Reducer, class Body>
  sd::cpu_reduce_plan plan(const Reducer& r, const Body&, sd::loop& l) const {
    const sd::cpu_reduce_tuning small{.accumulator_bytes = 1024, .chain = 8, .least_task = 256};
    const auto p = sd::plan_cpu_reduce(l, sizeof r.identity,
                                       on.variation / 2 % 2 == 0 ? small : sd::cpu_reduce_tuning{});
    on.seen->insert(sd::is_partial<Body> ? "further pass"
                    : p.direct           ? "direct"
                    : p.turns > 1        ? "lanes"
                                         : "no lanes");
    return p;
  }
  cpu_probe on;
};

template <int Rank, class Reducer, bool Keeps, class... Arguments>
void execute(const sd::reducing<cpu_probe, Reducer, Keeps>& how, const sd::prepared_loop& j,
             const Arguments&... arguments) {
  const probing_cpu_folder folder{{how.on.variation % 2 == 0 ? 3 : 1}, how.on};
  fold_with_probe(folder, how, j, arguments...);
}

struct gpu_probe : sd::executor_base {
  using space = strata::device;
  static constexpr bool on_gpu = true;
  paths* seen;
  std::uint64_t variation;
};

template <int Tracks>
void note_plan(const sd::loop& l, const sd::gpu_plan& plan, const sd::kernel_params<Tracks>& launch,
               paths& seen) {
  const char* const names[] = {"aligned", "rows",  "tiles",       "general",
                               "bricks",  "calls", "staged calls"};
  seen.insert(names[static_cast<int>(plan.path)]);
  if (plan.path != sd::gpu_path::transpose) return;
  if (launch.grid.least_phase != launch.grid.most_phase) seen.insert("ragged tiles");
  for (int k = 0; k < l.track_count; ++k) {
    const sd::shared_layout& staged = launch.tracks[k].patch;
    if (staged.origin >= 0 && staged.run_steps > 1) seen.insert("channel tiles");
    if (staged.origin >= 0 && l.tracks[k].is_written()) seen.insert("staged outputs");
  }
}

#ifdef __CUDACC__
template <int Rank>
inline constexpr const sd::copier& device_snapshots = sd::gpu_copier<Rank>;
#else
template <int Rank>
inline constexpr const sd::copier& device_snapshots = sd::host_copier;
#endif

/// Stands for `gpu_folder`, and runs foreach too.
template <int Rank>
struct probing_folder {
  static constexpr bool ordered = false;
  static constexpr const sd::copier& copies = device_snapshots<Rank>;
  template <class Reducer, class Body>
  using variants = sd::reduce_variants<Reducer, Body, Rank, true>;

  explicit probing_folder(const gpu_probe& on) : seen(*on.seen) {
    if (on.variation % 8 == 0) tuning.offset_limit = 20000;
    if (on.variation / 8 % 2 == 0) tuning.patch_bytes = 4096;
    if (on.variation / 16 % 2 == 0) tuning.scratch_blocks = 2;
    if (on.variation / 32 % 2 == 0) reduce_tuning.enough_blocks = tuning.enough_threads = 1;
  }

  int axis_to_halve(const sd::loop& l) const {
    const int axis = sd::axis_to_split(l, tuning.offset_limit);
    if (axis >= 0) seen.insert("split");
    return axis;
  }

  template <class Reducer, class Body>
  sd::gpu_reduce_plan plan(const Reducer&, const Body&, sd::loop& l) const {
    return sd::plan_gpu_reduce(l, sd::reduce_kernels_of<variants<Reducer, Body>>, reduce_tuning);
  }

  template <class Reducer, class Body>
  void fold(const char*, const Reducer& r, const Body& b, const sd::loop& l,
            const sd::gpu_reduce_plan& p, const sd::reduce_target& target) const {
    seen.insert(sd::is_partial<Body> ? "further pass"
                : p.across           ? (p.whole ? "whole across" : "masked across")
                                     : (p.whole ? "whole along" : "masked along"));
    if (p.grid.spreads) seen.insert("spread");
    using v = variants<Reducer, Body>;
    if (p.pack < (p.across ? v::pack_across : v::pack_along)) seen.insert("narrow");
#ifdef __CUDACC__
    sd::reduce_on_gpu<variants<Reducer, Body>>("probe", r, b, l, p, target);
#else
    play_fold<variants<Reducer, Body>>(r, b, l, p, target);
#endif
  }

  template <class Body>
  void run(const char*, const Body& b, sd::loop& l) const {
    using v = sd::variants<Body, Rank>;
    axis_to_halve(l);
    sd::for_each_piece(l, tuning, [&] {
      sd::kernel_params<Body::track_capacity> launch{};
      const auto p = Body::has_subarrays ? sd::plan_subarrays(l, tuning, launch.grid, launch.tracks)
                     : v::is_stencil
                         ? sd::plan_stencil(b, l, tuning, launch.grid, launch.tracks)
                         : sd::plan_gpu(l, sd::kernels_of<v>, tuning, launch.grid, launch.tracks);
      note_plan(l, p, launch, seen);
#ifndef __CUDACC__
      play<v>(b, p, launch);
#endif
    });
#ifdef __CUDACC__
    sd::run_on_gpu<Rank>("probe", b, l, tuning);
#endif
  }

  paths& seen;
  sd::gpu_tuning tuning;
  sd::gpu_reduce_tuning reduce_tuning;
};

template <int Rank, class Function, class... Slots>
void execute(const gpu_probe& on, const sd::prepared_loop& j, const Function& f,
             const Slots&... slots) {
  note_snapshots(j, *on.seen);
  const sd::alias_copies copies(j.call, j.l, j.any_aliased, device_snapshots<Rank>);
  sd::simplify(j.l);
#ifdef __CUDACC__
  const auto body = sd::make_body(sd::device_form(f), sd::for_kernel(j.call, slots)...);
#else
  const auto body = sd::make_body(sd::device_form(f), slots...);
#endif
  probing_folder<Rank>(on).run(j.call, body, j.l);
}

template <int Rank, class Reducer, bool Keeps, class... Arguments>
void execute(const sd::reducing<gpu_probe, Reducer, Keeps>& how, const sd::prepared_loop& j,
             const Arguments&... arguments) {
  fold_with_probe(probing_folder<Rank>(how.on), how, j, arguments...);
}

/// Whether a gpu_probe can run: under nvcc it needs a GPU.
inline bool probes_gpu() {
#ifdef __CUDACC__
  return strata::has_gpu();
#else
  return true;
#endif
}

/// For each seed, `make(dice)` gives a trial `agrees(executor, space)`, which is run on every back
/// end. Checks that the probes took all the paths named.
template <class Make>
void probe_everywhere(int count, const paths& on_cpu, const paths& on_gpu, const Make& make) {
  paths cpu_seen;
  paths gpu_seen;
  for (int seed = 0; seed < count; ++seed) {
    CAPTURE(seed);
    dice d(seed);
    const auto agrees = make(d);
    REQUIRE(agrees(cpu_probe{{}, &cpu_seen, d.bits()}, strata::host{}));
    if (probes_gpu()) REQUIRE(agrees(gpu_probe{{}, &gpu_seen, d.bits()}, strata::device{}));
    if (seed % 8 == 0) REQUIRE(agrees(strata::serial, strata::host{}));
    if (seed % 8 == 1) REQUIRE(agrees(strata::cpu, strata::host{}));
    if (seed % 8 == 2) REQUIRE(agrees(strata::gpu, strata::device{}));
  }
  for (const std::string& path : on_cpu) CHECK_MESSAGE(cpu_seen.contains(path), path);
  if (!probes_gpu()) return;
  for (const std::string& path : on_gpu) CHECK_MESSAGE(gpu_seen.contains(path), path);
}

}  // namespace property
