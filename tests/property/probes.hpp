// Executors that run the real back ends with limits low enough for small loops to reach every path,
// and note which paths they took. Without nvcc, play.hpp takes the place of CUDA's launch.
#pragma once

#include <doctest/doctest.h>

#include <set>
#include <strata/strata.hpp>
#include <string>

#include "layouts.hpp"
#ifndef __CUDACC__
#include "play.hpp"
#endif

namespace property {

namespace sd = strata::detail;
using paths = std::set<std::string>;

/// Where the back ends below note their paths. It is global because Strata makes a back end of its
/// own for the copies of aliased inputs.
inline paths* seen = nullptr;

inline void note_aliases(const sd::loop& l) {
  for (const sd::track& t : l) {
    if (t.aliased) seen->insert("alias copy");
  }
}

struct noting_cpu_backend : sd::cpu_backend<false> {
  template <class Body>
  bool run(const char*, const Body& b, sd::loop& l) const {
    note_aliases(l);
    sd::cpu_tuning tuning;
    if (variation / 3 % 2 == 0)
      tuning = {.panel_length = 64,
                .panel_run = 128,
                .flat_panel_bytes = 1024,
                .cached_bytes = 0,
                .reversed_row_bytes = 256};
    if (variation / 6 % 2 == 0) tuning.streaming_bytes = tuning.streaming_row = 1;
    const auto set = static_cast<sd::isa>(variation % (static_cast<int>(sd::best_isa()) + 1));
    const sd::cpu_plan plan = sd::run_on_cpu(b, l, variation / 12 % 4 == 0 ? 3 : 1, set, tuning);
    const char* const names[] = {"strided", "dense", "streaming"};
    seen->insert(names[static_cast<int>(plan.path)]);
    if (plan.gathers) seen->insert(plan.transposes ? "transposed" : "gathered");
    const sd::track* lead = sd::lead_track(l);
    if (plan.gathers && lead->is_written() && lead->stride[0] < 0) seen->insert("reversed output");
    return true;
  }

  template <bool, class Reducer, class Body>
  sd::cpu_reduce_plan plan_reduction(const Reducer& r, const Body&, sd::loop& l) const {
    const sd::cpu_reduce_tuning small{.accumulator_bytes = 1024, .chain = 8, .least_task = 256};
    const auto p = sd::plan_cpu_reduce(l, sizeof r.identity,
                                       variation / 2 % 2 == 0 ? small : sd::cpu_reduce_tuning{});
    seen->insert(sd::is_partial<Body> ? "further pass"
                 : p.direct           ? "direct"
                 : p.turns > 1        ? "turns"
                                      : "no turns");
    return p;
  }

  std::uint64_t variation;
};

struct cpu_probe : sd::executor_base {
  template <int>
  noting_cpu_backend backend() const {
    return {{variation % 2 == 0 ? 3 : 1}, variation};
  }

  std::uint64_t variation;
};

#ifdef __CUDACC__
using real_launcher = sd::cuda_launcher;
#else
using real_launcher = playing_launcher;
#endif

struct noting_launcher : real_launcher {
  template <sd::gpu_path Path, int Rank, class Body, class Params, class... Inputs>
  void launch(const char* call, const sd::launch_size& size, const Body& b, const Params& params,
              const Inputs&... inputs) const {
    const char* const names[] = {
        "aligned",          "rows",      "transpose",        "general",
        "stencil",          "subarrays", "shared subarrays", "aligned pencils",
        "unaligned pencils"};
    seen->insert(names[static_cast<int>(Path)]);
    if (Path == sd::gpu_path::aligned && params.grid.length == 0)
      seen->insert("flat");  // only plan_flat leaves that out
    if constexpr (Path == sd::gpu_path::transpose) {
      if (params.grid.least_phase != params.grid.most_phase) seen->insert("ragged patches");
      note_shared_tracks(b, params);
    }
    if constexpr (sd::takes_bricks(Path)) {
      if (params.grid.bands.bricks != 0) seen->insert("bands");
    }
    real_launcher::launch<Path, Rank>(call, size, b, params, inputs...);
  }

  // Pencils are right for any function, if slow for some. So they are tried with all.
  template <sd::gpu_path, int, class>
  static int pencil_registers(const char*) {
    return 128;
  }
  template <class, class>
  static int pencil_reduction_registers(const char*) {
    seen->insert("pencil reduction");
    return 128;
  }

  template <class Function, class... Slots, class Params>
  static void note_shared_tracks(const sd::body<Function, Slots...>&, const Params& params) {
    const auto note = [&](int track, bool is_written) {
      const sd::shared_layout& layout = params.tracks[track].patch;
      if (layout.origin >= 0 && layout.run_steps > 1) seen->insert("channel patches");
      if (layout.origin >= 0 && is_written) seen->insert("shared outputs");
    };
    ((sd::is_element<Slots> ? note(Slots::track, sd::is_written<Slots>) : void()), ...);
  }
};

template <int Rank>
struct noting_gpu_backend : sd::gpu_backend<Rank, noting_launcher> {
  using real = sd::gpu_backend<Rank, noting_launcher>;

  int axis_to_halve(const sd::loop& l) const {
    const int axis = real::axis_to_halve(l);
    if (axis >= 0) seen->insert("split");
    return axis;
  }

  template <class Body>
  bool run(const char* call, const Body& b, sd::loop& l) const {
    note_aliases(l);
    axis_to_halve(l);
    return real::run(call, b, l);
  }

  template <bool KeepsAxes, class Reducer, class Body>
  sd::gpu_reduce_plan plan_reduction(const Reducer& r, const Body& b, sd::loop& l) const {
    const auto p = real::template plan_reduction<KeepsAxes>(r, b, l);
    using v = sd::reduce_variants<Reducer, Body, Rank, KeepsAxes>;
    seen->insert(sd::is_partial<Body> ? "further pass"
                 : v::in_bricks       ? "bricks"
                 : p.across           ? (p.whole ? "whole across" : "masked across")
                                      : (p.whole ? "whole along" : "masked along"));
    if (p.grid.term_is_result) seen->insert("spread");
    if (p.pack < (p.across ? v::pack_across : v::pack_along)) seen->insert("narrow");
    return p;
  }
};

/// The limits of the GPU's planners, some of them lowered.
struct gpu_limits {
  explicit gpu_limits(std::uint64_t variation) {
    if (variation % 8 == 0) loops.offset_limit = 20000;
    if (variation / 8 % 2 == 0) loops.patch_bytes = 4096;
    if (variation / 16 % 2 == 0) loops.scratch_blocks = 2;
    if (variation / 32 % 2 == 0) reductions.enough_blocks = loops.enough_threads = 1;
    if (variation / 64 % 4 != 0) {
      loops.least_pencil_blocks = 0;
      loops.staged_blocks = 1;
      loops.least_covered = 0;
    }
    if (variation / 256 % 2 == 0) loops.unbanded_bytes = loops.band_bytes = 1;
  }

  sd::gpu_tuning loops;
  sd::gpu_reduce_tuning reductions;
};

struct gpu_probe : sd::executor_base {
  static constexpr bool on_gpu = true;

  template <int Rank>
  noting_gpu_backend<Rank> backend() const {
    return {{{}, &limits->loops, &limits->reductions}};
  }

  const gpu_limits* limits;
};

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
    seen = &cpu_seen;
    REQUIRE(agrees(cpu_probe{{}, d.bits()}, strata::host{}));
    seen = &gpu_seen;
    const gpu_limits limits(d.bits());
    if (probes_gpu()) REQUIRE(agrees(gpu_probe{{}, &limits}, strata::device{}));
    seen = nullptr;
    if (seed % 8 == 0) REQUIRE(agrees(strata::serial, strata::host{}));
    if (seed % 8 == 1) REQUIRE(agrees(strata::cpu, strata::host{}));
    if (seed % 8 == 2) REQUIRE(agrees(strata::gpu, strata::device{}));
  }
  for (const std::string& path : on_cpu) CHECK_MESSAGE(cpu_seen.contains(path), path);
  if (!probes_gpu()) return;
  for (const std::string& path : on_gpu) CHECK_MESSAGE(gpu_seen.contains(path), path);
}

}  // namespace property
