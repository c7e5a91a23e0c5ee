// Stands in for CUDA's launch of a kernel. It plays the GPU's threads one by one on the CPU, last
// first, with a round of all threads between each two barriers. The steps are those of
// gpu/kernels.hpp.
#pragma once

#include <strata/gpu/backend.hpp>
#include <strata/strata.hpp>

namespace property {

namespace sd = strata::detail;

template <class Work>
void backwards(unsigned count, const Work& work) {
  for (unsigned k = count; k-- > 0;) work(k);
}

/// A launcher for `gpu_backend`, in place of `cuda_launcher`.
struct playing_launcher {
  template <sd::gpu_path Path, int Rank, class Body, class Params, class... Inputs>
  void launch(const char*, const sd::launch_size& size, const Body& b, const Params& params,
              const Inputs&... inputs) const {
    using v = sd::variants<Body, Rank>;
    using enum sd::gpu_path;
    strata::array<char, 1> memory({size.shared_bytes});
    backwards(size.blocks, [&](unsigned block) {
      [[maybe_unused]] char* const shared = memory.data();
      std::fill_n(shared, size.shared_bytes, 1);
      const auto all = [&](const auto& work) { backwards(size.threads, work); };
      if constexpr (Path == aligned || Path == rows || Path == general) {
        constexpr int pack = Path == general ? 1 : v::pack;
        constexpr int count = Path == general ? v::general_count : 1;
        constexpr auto kind = Path == aligned ? sd::pack_kind::whole : sd::pack_kind::masked;
        all([&](unsigned t) {
          sd::run_elementwise<v::rank, pack, count, kind>(b, params, block, t);
        });
      } else if constexpr (Path == transpose) {
        using thread = sd::transpose_thread<Body, v::rank, v::pack>;
        all([&](unsigned t) { thread(params, shared, block, t).load_shared(); });
        all([&](unsigned t) { thread(params, shared, block, t).compute(b); });
        all([&](unsigned t) { thread(params, shared, block, t).store_shared(); });
      } else if constexpr (sd::takes_bricks(Path)) {
        using thread = typename sd::brick_kernel<Path, Body, Rank>::thread;
        all([&](unsigned t) { thread(params, block, t).run(b); });
      } else {
        constexpr bool via_shared = Path == shared_subarrays;
        using thread = sd::subarray_thread<Body, v::rank, via_shared>;
        const unsigned calls = params.grid.calls;
        for (unsigned first = block * calls; first < params.grid.items;
             first += size.blocks * calls) {
          if (via_shared)
            all([&](unsigned t) { thread(params, shared, block, t).load_shared(first); });
          all([&](unsigned t) { thread(params, shared, block, t).compute(b, first, inputs...); });
          if (via_shared)
            all([&](unsigned t) { thread(params, shared, block, t).store_shared(first); });
        }
      }
    });
  }

  template <class Thread, class Params>
  void launch_reduction(const char*, const sd::launch_size& size, const Params& params) const {
    typename Thread::shared_type shared;
    backwards(size.blocks, [&](unsigned block) {
      const auto all = [&](const auto& work) {
        backwards(size.threads, [&](unsigned t) { work(Thread(params, shared, block, t)); });
      };
      all([](const Thread& thread) { thread.accumulate(); });
      for (unsigned half = Thread(params, shared, block, 0).team_size() / 2; half > 0; half /= 2) {
        all([=](const Thread& thread) { thread.combine(half); });
      }
      all([](const Thread& thread) { thread.finish(); });
    });
  }
};

}  // namespace property
