// The tiered cases on the CPU.
#include "cases/tiered.hpp"

namespace bench {

void run_cpu_tiered_cases(const options& given, report& out) {
  tiered_workbench<st::host> cases{given, out, "cpu"};
  cases.disk();
  cases.zstd();
  cases.spill("tiered_spill_small", 8);
  cases.spill("tiered_spill_large", 80);
}

}  // namespace bench
