// The CPU cases as a C++ compiler builds them, with no -march.
#include <fstream>

#include "cases/cases.hpp"
#include "harness/cpu_backend.hpp"

#ifndef STRATA_NO_LIBRARY
#include "cases/jit.hpp"
#endif

namespace bench {
namespace {

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "unknown";
}

}  // namespace

void run_cpu_cases(const options& given, report& out) {
  out.machine["cpu"] = processor_name();
  out.machine["threads"] = std::to_string(omp_get_max_threads());
  out.machine["compiler"] = __VERSION__;
  cpu_backend<struct from_cxx> backend{given, out};
  run_cases<float>(backend, "");
#ifndef STRATA_NO_LIBRARY
  jit_cases<decltype(backend)>{
      {backend, "", twist::none}, wall_seconds, [](const auto& p) { return count_wrong_on_cpu(p); }}
      .all();
#endif

  if (given.sweep) run_sweep(backend);
}

}  // namespace bench
