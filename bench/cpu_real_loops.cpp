// The real loops on the CPU, as a C++ compiler builds them, with no -march.
#include "cases/real_loops.hpp"
#include "harness/cpu_backend.hpp"

namespace bench {

void run_cpu_real_loops(const options& given, report& out) {
  cpu_backend<struct from_cxx> backend{given, out};
  run_real_loops(backend);
}

}  // namespace bench
