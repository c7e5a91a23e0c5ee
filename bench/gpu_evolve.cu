// The cases of evolve on the GPU, against a copy and against hand-written kernels.
#include "cases/evolve.hpp"
#include "harness/gpu_backend.hpp"
#include "peers/cuda_grid.hpp"

#ifndef STRATA_NO_LIBRARY
#include <strata/tiered.hpp>
#endif

namespace bench {
namespace {

template <class Step>
__global__ void step_kernel(Step step, st::shape<3> n) {
  const thread_cell cell;
  if (cell.is_inside(n.values)) step(cell.i, cell.j, cell.k);
}

struct gpu_runner : gpu_backend {
  static constexpr const char* baseline = "copy";

  template <class Step>
  static void for_cells(st::shape<3> n, const Step& step) {
    step_kernel<<<cell_grid(n.values), cell_block()>>>(step, n);
    check(cudaGetLastError());
  }

  void measure(const std::string& name, contenders all, double bytes, const char* against) {
    const std::size_t copied = from.size() * sizeof(float);
    const auto copy = [&] {
      check(cudaMemcpyAsync(to.data(), from.data(), copied, cudaMemcpyDeviceToDevice));
    };
    all.insert(all.begin() + 1, {"copy", copy});
    race_steps(out, given, name, "gpu", all, gpu_seconds, bytes, 2.0 * double(copied), against);
  }
};

#ifndef STRATA_NO_LIBRARY
/// Four times the device budget, held in the pinned tier. The result is checked against the same
/// steps on the card, so this needs twice the array's size there.
void tiered_heat(gpu_runner& runner) {
  if (!runner.given.wants("evolve_tiered")) return;
  const index_t steps = 256;
  const index_t side = runner.given.quick ? 11584 : 46336;
  const index_t budget = side * side;
  const st::cache cache({.device = budget, .pinned = 9 * budget, .host = 0});
  const auto stage = st::stage<1>(heat_stage<float, 2>{});
  const auto u = cache.temporary<float, 2, st::device>({side, side});
  {
    st::array<float, 2, st::device> wanted(u.shape(), st::uninitialized);
    st::foreach(wanted.reshaped(st::shape{wanted.size()}), st::indices, randomise<float>{1});
    st::copy(u, wanted);
    st::evolve(steps, wanted, stage);
    st::evolve(steps, u, stage);
    check_steps("evolve_tiered", st::to<st::device>(u), wanted);
  }
  runner.measure("evolve_tiered", {{"Strata", [&] { st::evolve(steps, u, stage); }}},
                 8.0 * double(u.size()) * steps, "copy");
}
#endif

}  // namespace

void run_gpu_evolve_cases(const options& given, report& out) {
  if (!st::has_gpu()) return;
  gpu_runner runner{{given, out}};
  st::foreach(st::discard(runner.from), st::indices, randomise<float>{0});
  run_evolve_cases(runner);
#ifndef STRATA_NO_LIBRARY
  tiered_heat(runner);
#endif
}

}  // namespace bench
