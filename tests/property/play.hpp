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
void play_packs(const Body& b, const sd::gpu_plan& plan, const sd::kernel_params<Tracks>& launch,
                unsigned block) {
  const auto all = [](const auto& work) { each_thread(sd::block_threads, work); };
  using enum sd::pack_kind;
  const sd::elementwise_params<V::rank, Tracks> brief(launch);
  if constexpr (V::pack > 1) {
    if (plan.path == sd::gpu_path::aligned) {
      all([&](unsigned t) { sd::run_elementwise<V::rank, V::pack, 1, whole>(b, brief, block, t); });
    } else if (plan.path == sd::gpu_path::rows) {
      all([&](unsigned t) {
        sd::run_elementwise<V::rank, V::pack, 1, masked>(b, brief, block, t);
      });
    }
  }
  if constexpr (V::transposes) {
    if (plan.path == sd::gpu_path::transpose) {
      strata::array<char, 1> shared({plan.shared_bytes}, 1);
      using transpose_thread = sd::transpose_thread<Body, V::rank, V::pack>;
      all([&](unsigned t) { transpose_thread(launch, shared.data(), block, t).load_shared(); });
      all([&](unsigned t) { transpose_thread(launch, shared.data(), block, t).compute(b); });
      all([&](unsigned t) { transpose_thread(launch, shared.data(), block, t).store_shared(); });
    }
  }
  if (plan.path == sd::gpu_path::general) {
    all([&](unsigned t) {
      sd::run_elementwise<V::rank, 1, V::general_count, masked>(b, brief, block, t);
    });
  }
}

template <class V, bool ViaShared, class Body, int Tracks>
void play_calls(const Body& b, const sd::gpu_plan& plan, const sd::kernel_params<Tracks>& launch,
                unsigned block) {
  const auto all = [](const auto& work) { each_thread(sd::subarray_threads, work); };
  strata::array<char, 1> shared({plan.shared_bytes}, 1);
  using subarray_thread = sd::subarray_thread<Body, V::rank, ViaShared>;
  for (unsigned first = block * launch.grid.calls; first < launch.grid.items;
       first += plan.blocks * launch.grid.calls) {
    if (ViaShared)
      all([&](unsigned t) { subarray_thread(launch, shared.data(), block, t).load_shared(first); });
    all([&](unsigned t) {
      subarray_thread(launch, shared.data(), block, t).compute(b, first, plan.inputs);
    });
    if (ViaShared)
      all([&](unsigned t) {
        subarray_thread(launch, shared.data(), block, t).store_shared(first);
      });
  }
}

template <class V, class Body, int Tracks>
void play(const Body& b, const sd::gpu_plan& plan, sd::kernel_params<Tracks>& launch) {
  strata::array<char, 1> scratch({plan.scratch_bytes}, 1);
  launch.grid.scratch = scratch.data();
  for (unsigned block = plan.blocks; block-- > 0;) {
    if constexpr (Body::has_subarrays) {
      plan.path == sd::gpu_path::shared_subarrays ? play_calls<V, true>(b, plan, launch, block)
                                                  : play_calls<V, false>(b, plan, launch, block);
    } else if constexpr (V::is_stencil) {
      each_thread(sd::block_threads,
                  [&](unsigned t) { sd::stencil_thread<Body, V::rank>(launch, block, t).run(b); });
    } else {
      play_packs<V>(b, plan, launch, block);
    }
  }
}

template <class V, class Reducer, class Body>
void play_fold(const Reducer& r, const Body& b, const sd::loop& l, const sd::gpu_reduce_plan& plan,
               const sd::reduce_target& target) {
  sd::kernel_params<Body::tracks + 1> full{};
  sd::describe_reduction(l, plan, full.grid, full.tracks);
  const sd::reduce_params<Reducer, Body, V::rank> launch{
      r, b, sd::elementwise_params<V::rank, Body::tracks + 1>(full), plan.grid, target};
  sd::with_reduce_kernel<V, Reducer, Body>(
      plan.across, plan.pack, plan.whole, [&]<class Thread>(Thread*) {
        typename Thread::shared_type shared;
        for (unsigned block = plan.blocks; block-- > 0;) {
          const auto all = [&](const auto& work) {
            each_thread(V::threads, [&](unsigned t) { work(Thread(launch, shared, block, t)); });
          };
          all([](const Thread& f) { f.gather(); });
          for (unsigned half = Thread(launch, shared, block, 0).team_size() / 2; half > 0;
               half /= 2) {
            all([=](const Thread& f) { f.combine(half); });
          }
          all([](const Thread& f) { f.finish(); });
        }
      });
}

}  // namespace property
