// The CPU cases as nvcc builds them.
#include "cases/cases.hpp"
#include "harness/cpu_backend.hpp"

namespace bench {

struct from_nvcc;

void run_cpu_cases_from_nvcc(const options& given, report& out) {
  cpu_backend<from_nvcc> backend{given, out};
  run_cases<float>(backend, "/nvcc");
}

}  // namespace bench
