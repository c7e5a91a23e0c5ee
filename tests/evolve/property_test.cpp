// evolve on arrays in memory against plain loops, on every way to run a pass.
#include "trial.hpp"

namespace evolving {

using property::seen;

template <class Kernel>
inline constexpr bool is_march = false;
template <class Scheme, class Shape>
inline constexpr bool is_march<sd::march_kernel<Scheme, Shape>> = true;

/// What the planners are told, so that small arrays are cut in several ways.
inline index_t multiprocessors = 1;

struct noting_launcher : property::noting_launcher {
  template <class Kernel>
  void launch_cooperative(const char* call, unsigned blocks, index_t shared_bytes,
                          const typename Kernel::params& params) const {
    if constexpr (is_march<Kernel>) {
      seen->insert("march");
    } else {
      seen->insert(params.grids[0].blocks.box.shape == params.pass.target.shape ? "blocks"
                                                                                : "edge blocks");
    }
    property::noting_launcher::launch_cooperative<Kernel>(call, blocks, shared_bytes, params);
  }

  // The march kernel is right for any function, if slow for some. So it is tried with all.
  template <class>
  static sd::thread_needs needs_of(const char*) {
    return {128, 0};
  }
  static sd::gpu_size size_of_gpu(const char* call) {
    return {multiprocessors, property::noting_launcher::size_of_gpu(call).shared_bytes};
  }
};

/// The limits of evolve's planners, some of them lowered.
inline sd::evolve_tuning random_limits(dice& d) {
  sd::evolve_tuning limits;
  if (d.chance(70)) limits.cpu_block_bytes = d.one_of({4 << 10, 16 << 10, 64 << 10});
  if (d.chance(30)) limits.gpu_block_bytes = d.one_of({4 << 10, 16 << 10});
  if (d.chance(75)) limits.least_marching_cells = 1;
  if (d.chance(50)) limits.stagewise_bytes = d.one_of({2 << 10, 16 << 10});
  limits.is_stagewise = d.chance(15);
  return limits;
}

struct limited_cpu : sd::executor_base {
  struct backend_type : sd::cpu_backend<false> {
    const sd::evolve_tuning* evolve_limits;
  };
  template <int>
  backend_type backend() const {
    return {{threads}, limits};
  }

  const sd::evolve_tuning* limits;
  int threads;
};

struct limited_gpu : sd::executor_base {
  static constexpr bool on_gpu = true;
  template <int Rank>
  struct backend_type : sd::gpu_backend<Rank, noting_launcher> {
    const sd::evolve_tuning* evolve_limits;
  };
  template <int Rank>
  backend_type<Rank> backend() const {
    return {{}, limits};
  }

  const sd::evolve_tuning* limits;
};

template <int Depth, class Space, class Executor, class Trial>
bool agrees(const Executor& on, const Trial& given, const Trial& wanted) {
  const property::placed<typename Trial::type, Trial::rank, Space> u(given.u);
  const property::placed<std::uint16_t, Trial::rank, Space> v(given.v);
  const property::placed<word, Trial::rank, Space> c(given.c);
  given.template run<Depth>(on, u.view, v.view, c.view.as_const());
  return u.equals(wanted.u) && v.equals(wanted.v) && c.equals(wanted.c);
}

template <class Trial, int Depth = 0>
void try_in_memory(int count, const property::paths& wanted_paths) {
  property::paths taken;
  seen = &taken;
  for (int seed = 0; seed != count; ++seed) {
    CAPTURE(seed);
    dice d(seed);
    const Trial given(d, random_extents(d, Trial::rank), Trial::rank == 3 ? 9 : 21);
    Trial wanted = given;
    wanted.run_plainly();
    const sd::evolve_tuning limits = random_limits(d);
    multiprocessors = Trial::rank == 3 ? d.between(1, 4) : 1;
#ifndef __CUDACC__
    REQUIRE(agrees<Depth, st::host>(limited_cpu{{}, &limits, 1 + seed % 3}, given, wanted));
#endif
    if (property::probes_gpu())
      REQUIRE(agrees<Depth, st::device>(limited_gpu{{}, &limits}, given, wanted));
  }
  seen = nullptr;
  for (const std::string& path : wanted_paths) CHECK_MESSAGE(taken.contains(path), path);
}

}  // namespace evolving

using namespace evolving;

TEST_CASE("evolve: one axis" * doctest::skip(!property::probes_gpu())) {
  try_in_memory<trial<word, 1, true, edges::maps>>(40 * seeds, {"blocks", "general"});
  try_in_memory<trial<std::uint8_t, 1, false, edges::none>, 5>(20 * seeds, {"blocks"});
}

TEST_CASE("evolve: two axes" * doctest::skip(!property::probes_gpu())) {
  try_in_memory<trial<word, 2, false, edges::none>>(16 * seeds, {"march", "blocks", "stencil"});
  try_in_memory<trial<word, 2, true, edges::maps>>(24 * seeds, {"march", "edge blocks", "stencil"});
  try_in_memory<trial<std::uint64_t, 2, true, edges::constants>, 3>(12 * seeds,
                                                                    {"march", "blocks"});
}

TEST_CASE("evolve: three axes" * doctest::skip(!property::probes_gpu())) {
  try_in_memory<trial<std::uint8_t, 3, false, edges::maps>>(16 * seeds, {"march", "edge blocks"});
  try_in_memory<trial<word, 3, true, edges::mixed>>(16 * seeds, {"march", "stencil"});
}
