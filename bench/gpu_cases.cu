// The GPU cases.
#include "cases/cases.hpp"
#include "cases/runtime.hpp"

#ifndef STRATA_NO_LIBRARY
#include "cases/jit.hpp"
#endif

namespace bench {

void run_gpu_cases(const options& given, report& out) {
  if (!st::has_gpu()) return;
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0));
  out.machine["gpu"] = properties.name;
  out.machine["cuda"] =
      std::to_string(CUDART_VERSION / 1000) + "." + std::to_string(CUDART_VERSION % 1000 / 10);
  gpu_backend backend{given, out};
  st::foreach(st::discard(backend.from), st::indices, randomise<float>{0});
  run_cases<float>(backend, "");
  runtime_cases{{backend, "", twist::none}}.all();
  run_nvector_case(given, out);
#ifndef STRATA_NO_LIBRARY
  jit_cases<decltype(backend)>{
      {backend, "", twist::none}, gpu_seconds, [](const auto& p) { return count_wrong_on_gpu(p); }}
      .all();
#endif

  if (given.sweep) run_sweep(backend);
}

}  // namespace bench
