// Plays the GPU's threads one by one on the CPU, last first, with a round for each barrier.
#pragma once

#include <memory>
#include <strata/gpu/reduce.hpp>
#include <strata/plan/gpu/reduce.hpp>
#include <strata/strata.hpp>

namespace property {

namespace sd = strata::detail;

template <class Work>
void each_thread(unsigned count, const Work& work) {
  for (unsigned thread = count; thread-- > 0;) work(thread);
}

template <class V, class Body, int Tracks>
void play_packs(const Body& b, const sd::gpu_plan& plan, const sd::gpu_launch<Tracks>& launch,
                unsigned block) {
  const auto all = [](const auto& work) { each_thread(sd::block_threads, work); };
  using enum sd::pack_kind;
  const sd::rows_launch<V::rank, Tracks> brief(launch);
  if constexpr (V::pack > 1) {
    if (plan.path == sd::gpu_path::aligned) {
      all([&](unsigned t) { sd::run_rows<V::rank, V::pack, 1, whole>(b, brief, block, t); });
    } else if (plan.path == sd::gpu_path::rows) {
      all([&](unsigned t) { sd::run_rows<V::rank, V::pack, 1, masked>(b, brief, block, t); });
    }
  }
  if constexpr (V::tiles) {
    if (plan.path == sd::gpu_path::tiles) {
      strata::array<char, 1> shared({plan.shared_bytes}, 1);
      using tile = sd::tile<Body, V::rank, V::pack>;
      all([&](unsigned t) { tile(launch, shared.data(), block, t).stage(); });
      all([&](unsigned t) { tile(launch, shared.data(), block, t).compute(b); });
      all([&](unsigned t) { tile(launch, shared.data(), block, t).flush(); });
    }
  }
  if (plan.path == sd::gpu_path::general) {
    all([&](unsigned t) {
      sd::run_rows<V::rank, 1, V::general_count, masked>(b, brief, block, t);
    });
  }
}

template <class V, bool Staged, class Body, int Tracks>
void play_calls(const Body& b, const sd::gpu_plan& plan, const sd::gpu_launch<Tracks>& launch,
                unsigned block) {
  const auto all = [](const auto& work) { each_thread(sd::calls_threads, work); };
  strata::array<char, 1> shared({plan.shared_bytes}, 1);
  using calls = sd::calls<Body, V::rank, Staged>;
  for (unsigned first = block * launch.grid.calls; first < launch.grid.items;
       first += plan.blocks * launch.grid.calls) {
    if (Staged) all([&](unsigned t) { calls(launch, shared.data(), block, t).stage(first); });
    all([&](unsigned t) { calls(launch, shared.data(), block, t).compute(b, first, plan.inputs); });
    if (Staged) all([&](unsigned t) { calls(launch, shared.data(), block, t).flush(first); });
  }
}

template <class V, class Body, int Tracks>
void play(const Body& b, const sd::gpu_plan& plan, sd::gpu_launch<Tracks>& launch) {
  strata::array<char, 1> scratch({plan.scratch_bytes}, 1);
  launch.grid.scratch = scratch.data();
  for (unsigned block = plan.blocks; block-- > 0;) {
    if constexpr (Body::has_parts) {
      plan.path == sd::gpu_path::staged_calls ? play_calls<V, true>(b, plan, launch, block)
                                              : play_calls<V, false>(b, plan, launch, block);
    } else if constexpr (V::bricks) {
      each_thread(sd::block_threads,
                  [&](unsigned t) { sd::brick<Body, V::rank>(launch, block, t).run(b); });
    } else {
      play_packs<V>(b, plan, launch, block);
    }
  }
}

template <class V, class Reducer, class Body>
void play_fold(const Reducer& r, const Body& b, const sd::loop& l, const sd::gpu_fold_plan& plan,
               const sd::fold_target& target) {
  sd::gpu_launch<Body::tracks + 1> full{};
  sd::describe_fold(l, plan, full.grid, full.tracks);
  const sd::fold_launch<Reducer, Body, V::rank> launch{
      r, b, sd::rows_launch<V::rank, Body::tracks + 1>(full), plan.grid, target};
  sd::with_fold<V, Reducer, Body>(plan.across, plan.pack, plan.whole, [&]<class Fold>(Fold*) {
    typename Fold::shared_type shared;
    for (unsigned block = plan.blocks; block-- > 0;) {
      const auto all = [&](const auto& work) {
        each_thread(V::threads, [&](unsigned t) { work(Fold(launch, shared, block, t)); });
      };
      all([](const Fold& f) { f.gather(); });
      for (unsigned half = Fold(launch, shared, block, 0).team_size() / 2; half > 0; half /= 2) {
        all([=](const Fold& f) { f.combine(half); });
      }
      all([](const Fold& f) { f.finish(); });
    }
  });
}

}  // namespace property
