// Executors that run the real back ends with limits low enough for small loops to reach every path,
// and note which paths they took. Without nvcc, the GPU's threads are played one by one on the CPU.
#pragma once

#include <doctest/doctest.h>

#include <set>
#include <strata/gpu/variants.hpp>
#include <strata/plan/gpu_plan.hpp>
#include <strata/strata.hpp>
#include <string>

namespace property {

namespace sd = strata::detail;
using paths = std::set<std::string>;

inline void note_snapshots(const sd::job& j, paths& seen) {
  if (j.any_aliased) seen.insert("snapshot");
}

struct cpu_probe : sd::executor_base {
  using space = strata::host;
  paths* seen;
  std::uint64_t variation;
};

template <int Rank, class Function, class... Slots>
void execute(const cpu_probe& on, const sd::job& j, const Function& f, const Slots&... slots) {
  note_snapshots(j, *on.seen);
  const sd::snapshots copies(j.call, j.l, j.any_aliased, sd::host_snapshots);
  sd::simplify(j.l);
  sd::cpu_tuning tuning;
  if (on.variation / 3 % 2 == 0)
    tuning = {.tile_length = 64, .tile_run = 128, .flat_tile_bytes = 1024};
  if (on.variation / 6 % 2 == 0) tuning.streaming_bytes = tuning.streaming_row = 1;
  const auto set = static_cast<sd::isa>(on.variation % (static_cast<int>(sd::best_isa()) + 1));
  const int threads = on.variation / 12 % 4 == 0 ? 3 : 1;
  const sd::cpu_plan plan =
      sd::run_on_cpu(sd::make_body(sd::cpu_form<false>(f), slots...), j.l, threads, set, tuning);
  const char* const names[] = {"strided", "dense", "streaming"};
  on.seen->insert(names[static_cast<int>(plan.path)]);
  if (plan.stages) on.seen->insert(plan.transposes ? "transposed" : "gathered");
}

struct gpu_probe : sd::executor_base {
  using space = strata::device;
  static constexpr bool on_gpu = true;
  paths* seen;
  std::uint64_t variation;
};

template <int Tracks>
void note_plan(const sd::loop& l, const sd::gpu_plan& plan, const sd::gpu_launch<Tracks>& launch,
               paths& seen) {
  const char* const names[] = {"aligned", "rows", "tiles", "general"};
  seen.insert(names[static_cast<int>(plan.path)]);
  if (plan.path != sd::gpu_path::tiles) return;
  if (launch.grid.least_phase != launch.grid.most_phase) seen.insert("ragged tiles");
  for (int k = 0; k < l.track_count; ++k) {
    const sd::staging& staged = launch.tracks[k].tile;
    if (staged.origin >= 0 && staged.run_steps > 1) seen.insert("channel tiles");
    if (staged.origin >= 0 && l.tracks[k].is_written()) seen.insert("staged outputs");
  }
}

#ifndef __CUDACC__
template <class V, class Body, int Tracks>
void play_block(const Body& b, const sd::gpu_plan& plan, const sd::gpu_launch<Tracks>& launch,
                unsigned block) {
  const auto each_thread = [](const auto& work) {
    for (unsigned thread = sd::block_threads; thread-- > 0;) work(thread);
  };
  using enum sd::pack_kind;
  const sd::rows_launch<V::rank, Tracks> brief(launch);
  if constexpr (V::pack > 1) {
    if (plan.path == sd::gpu_path::aligned) {
      each_thread(
          [&](unsigned t) { sd::run_rows<V::rank, V::pack, 1, whole>(b, brief, block, t); });
    } else if (plan.path == sd::gpu_path::rows) {
      each_thread(
          [&](unsigned t) { sd::run_rows<V::rank, V::pack, 1, masked>(b, brief, block, t); });
    }
  }
  if constexpr (V::tiles) {
    if (plan.path == sd::gpu_path::tiles) {
      strata::array<char, 1> shared({plan.shared_bytes}, 1);
      using tile = sd::tile<Body, V::rank, V::pack>;
      each_thread([&](unsigned t) { tile(launch, shared.data(), block, t).stage(); });
      each_thread([&](unsigned t) { tile(launch, shared.data(), block, t).compute(b); });
      each_thread([&](unsigned t) { tile(launch, shared.data(), block, t).flush(); });
    }
  }
  if (plan.path == sd::gpu_path::general) {
    each_thread([&](unsigned t) {
      sd::run_rows<V::rank, 1, V::general_count, masked>(b, brief, block, t);
    });
  }
}
#endif

template <int Rank, class Function, class... Slots>
void execute(const gpu_probe& on, const sd::job& j, const Function& f, const Slots&... slots) {
  note_snapshots(j, *on.seen);
#ifdef __CUDACC__
  const sd::snapshots copies(j.call, j.l, j.any_aliased, sd::gpu_snapshots<Rank>);
#else
  const sd::snapshots copies(j.call, j.l, j.any_aliased, sd::host_snapshots);
#endif
  sd::simplify(j.l);
  sd::gpu_tuning tuning;
  if (on.variation % 8 == 0) tuning.offset_limit = 20000;
  if (on.variation / 8 % 2 == 0) tuning.tile_bytes = 4096;
  if (sd::axis_to_split(j.l, tuning.offset_limit) >= 0) on.seen->insert("split");

  const auto b = sd::make_body(sd::device_form(f), slots...);
  using body = std::remove_const_t<decltype(b)>;
  using v = sd::variants<body, Rank>;
  sd::for_each_piece(j.l, tuning, [&] {
    sd::gpu_launch<body::track_capacity> launch{};
    const auto plan = sd::plan_gpu(j.l, sd::kernels_of<v>, tuning, launch.grid, launch.tracks);
    note_plan(j.l, plan, launch, *on.seen);
#ifndef __CUDACC__
    for (unsigned block = plan.blocks; block-- > 0;) play_block<v>(b, plan, launch, block);
#endif
  });
#ifdef __CUDACC__
  sd::run_on_gpu<Rank>(j.call, b, j.l, tuning);
#endif
}

}  // namespace property
