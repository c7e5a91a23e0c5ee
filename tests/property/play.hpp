// Stands in for CUDA's launch of a kernel. It plays the GPU's threads one by one on the CPU, last
// first, with a round of all threads between each two barriers. The steps are those of
// gpu/kernels.hpp.
#pragma once

#include <strata/gpu/backend.hpp>
#include <strata/runtime/device/features.hpp>
#include <strata/strata.hpp>
#include <vector>

namespace property {

namespace sd = strata::detail;

template <class Work>
void backwards(unsigned count, const Work& work) {
  for (unsigned k = count; k-- > 0;) work(k);
}

/// Plays a thread block of the kernels that gpu/cooperative.hpp describes.
template <class State>
class played_thread_block {
 public:
  played_thread_block(unsigned number, int threads, char* shared)
      : number_(number), shared_(shared), states_(threads) {}

  unsigned number() const { return number_; }
  char* shared_memory() const { return shared_; }
  static void barrier() {}

  template <class Work>
  void each(const Work& work) {
    backwards(states_.size(), [&](int thread) { work(states_[thread], thread_ = thread); });
  }

  template <int Lanes, class T>
  T of_lane(const T& own, int distance) const {
    const int lane = thread_ % Lanes + distance;
    if (lane < 0 || lane >= Lanes) return own;
    const char* const other = reinterpret_cast<const char*>(&own) + distance * long{sizeof(State)};
    return *reinterpret_cast<const T*>(other);
  }

 private:
  unsigned number_;
  char* shared_;
  std::vector<State> states_;
  int thread_ = 0;
};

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

  template <class Kernel>
  void launch_cooperative(const char*, unsigned blocks, strata::index_t shared_bytes,
                          const typename Kernel::params& params) const {
    strata::array<char, 1> memory({shared_bytes});
    backwards(blocks, [&](unsigned number) {
      std::fill_n(memory.data(), shared_bytes, 1);
      played_thread_block<typename Kernel::thread_state> block(number, Kernel::threads,
                                                               memory.data());
      Kernel::run(params, block);
    });
  }

  static sd::gpu_size size_of_gpu(const char*) { return {132, 227 << 10}; }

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
